import threading
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.templatetags import ui
from plans.core.base import sandbox
from plans.core.plan.diff import compare
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.drawing import draw as drawing
from plans.drawing import geometry, layouts
from plans.drawing.draw import draw, sketch
from plans.drawing.merged import folded, merged
from plans.drawing.picture import Picture
from plans.drawing.svg import LOOKS, outline
from plans.models import Step
from tests.support.api import step

HOSTILE = [
    '"><script>alert(1)</script>',
    "a\x00b\x1b[31m",
    "\\N\\l\\",
    "];}{ -> <b>&amp;",
    "\u202egnp.exe",
    "查询订单" * 20,
]


@pytest.fixture(autouse=True)
def no_layout_is_kept():
    layouts._layouts.clear()


def graph(steps):
    return Graph(Document.parse({"goal": "A goal", "steps": steps}))


def link(id):
    return f"?step={id}"


def picture(steps, **states):
    return Picture.of(graph(steps), states, link)


def chain(count):
    return [step(f"s{n}", after=[f"s{n - 1}"] * (n > 0)) for n in range(count)]


def nodes(svg):
    return {node.get("data-step"): node for node in ElementTree.fromstring(svg).iter("a")}


@st.composite
def dags(draw, most=12):
    count = draw(st.integers(1, most))
    parents = [draw(st.sets(st.integers(0, n - 1), max_size=3)) if n else () for n in range(count)]
    return [step(f"s{n}", after=[f"s{parent}" for parent in sorted(each)]) for n, each in enumerate(parents)]


@pytest.mark.parametrize("words", HOSTILE)
def test_hostile_text_stays_text(words):
    steps = [step("查询.a:b", words), {"id": "node", "objective": words}]
    steps.append(step("edge", after=["node", {"step": "查询.a:b", "kind": "resource", "resource": words}]))
    svg = draw(graph(steps), {}, lambda id: f'?step={id}&x="><script>')
    tree = ElementTree.fromstring(svg)
    assert {element.tag for element in tree.iter()} <= {"svg", "g", "a", "rect", "path", "text", "use", "title"}
    assert list(nodes(svg)) == ["查询.a:b", "node", "edge"]
    assert nodes(svg)["node"].get("href") == '?step=node&x="><script>'
    assert "".join(tree.itertext()).isprintable()
    if words.isprintable():
        assert words in "".join(nodes(svg)["node"].itertext())


def test_graphviz_and_the_cache_see_no_text_of_the_plan(monkeypatch):
    sources, run = [], sandbox.run
    monkeypatch.setattr(
        sandbox, "run", lambda function, dot, **limit: sources.append(dot) or run(function, dot, **limit)
    )
    for name in ("secret", "hidden"):
        assert name in draw(graph([step(name, name), step("next", after=[name])]), {}, link)
    assert len(sources) == 1
    assert "secret" not in sources[0] + repr([(key, kept.result()) for key, kept in layouts._layouts.items()])


def test_wide_characters_are_cut_sooner():
    drawn = nodes(draw(graph([step("x" * 20), step("查" * 20)]), {}, link))
    assert [node.find("text").text for node in drawn.values()] == ["x" * 20, "查" * 10 + "…"]


def test_each_kind_of_dependency_and_mark_has_its_class():
    kinds = ["data", "control", "resource", "approval"]
    last = step("z", after=[{"step": kind, "kind": kind} for kind in kinds], checkpoint="look")
    svg = draw(
        graph([*(step(kind, estimate=1 + (kind == "control")) for kind in kinds), last]), {"data": "failed"}, link
    )
    edges = {edge.get("class") for edge in ElementTree.fromstring(svg).find("g").findall("g")}
    assert edges == {"edge data", "edge control critical", "edge resource", "edge approval"}
    assert [mark.get("href") for mark in nodes(svg)["z"].findall("use")] == ["#i-checkpoint", "#i-gate"]
    assert nodes(svg)["data"].get("class") == "node failed"


@pytest.mark.parametrize("state", [*Step.State.values, "blocked"])
def test_a_state_looks_the_same_on_a_node_as_elsewhere(state):
    assert LOOKS[state] == (ui.tone(state), ui.state_icon(state), ui.state_word(state))


@settings(max_examples=25)
@given(dags(), st.booleans())
def test_boxes_never_overlap_and_edges_join_their_boxes(steps, sideways):
    drawn = picture(steps)
    shape = outline(Picture(drawn.boxes, drawn.lines, sideways))
    layout, (width, height) = geometry.compute(shape), shape.size

    def touches(point, corner, slack=0):
        return -slack <= point[0] - corner[0] <= width + slack and -slack <= point[1] - corner[1] <= height + slack

    assert all(abs(a[0] - b[0]) > width or abs(a[1] - b[1]) > height for a, b in combinations(layout.corners, 2))
    for (source, target), (first, *between, last) in zip(shape.edges, layout.routes, strict=True):
        assert touches(first, layout.corners[source])
        assert touches(last, layout.corners[target])
        assert not any(touches(point, corner, -1) for point in between for corner in layout.corners)


def test_a_wide_fan_is_broken_into_rows():
    layout = geometry.compute(outline(picture([step("root"), *(step(f"s{n}", after=["root"]) for n in range(400))])))
    assert len(set(layout.corners)) == 401
    assert layout.size[0] < 3 * layout.size[1]


def test_a_very_large_plan_opens_on_the_steps_that_need_attention():
    found = sketch(picture(chain(2000), s700="failed", s1500="waiting_approval"))
    assert found.partial == "large"
    assert list(nodes(found.svg)) == ["s699", "s700", "s701", "s1499", "s1500", "s1501"]


def test_a_neighbourhood_stands_in_while_the_layout_runs(monkeypatch):
    may_finish = threading.Event()

    def slow(shape):
        assert shape.count < 100 or may_finish.wait(60)
        return geometry.compute(shape)

    monkeypatch.setattr(layouts, "compute", slow)
    monkeypatch.setattr(drawing, "WAIT_SECONDS", 0)
    whole = picture(chain(100))
    first = sketch(whole, "s50")
    assert (first.partial, list(nodes(first.svg))) == ("pending", ["s48", "s49", "s50", "s51", "s52"])
    may_finish.set()
    layouts.layout_of(outline(whole))
    assert len(nodes(sketch(whole, "s50").svg)) == 100


def test_a_neighbourhood_stands_in_when_the_layout_runs_out_of_time(monkeypatch):
    layouts.layout_of(outline(picture(chain(3))))  # so that the limit is not spent on loading Graphviz
    monkeypatch.setattr(geometry, "SECONDS", 0.5)
    monkeypatch.setattr(drawing, "WAIT_SECONDS", None)
    fan = picture([step("root"), *(step(f"s{n}", after=["root"]) for n in range(20_000))])
    found = sketch(fan, "s7", "whole")
    assert (found.partial, list(nodes(found.svg))) == ("failed", ["root", "s7"])


def both(old, new):
    return merged(picture(old), picture(new), compare(graph(old), graph(new)).fates())


def test_long_runs_of_kept_steps_fold_and_the_neighbours_of_a_change_stay():
    short = folded(both(chain(40), [*chain(40), step("new", after=["s20"])]), link)
    assert [box.title for box in short.boxes.values()] == ["s20", "new", "20 steps", "19 steps"]
    assert len(short.lines) == 3


@given(dags(30), st.integers(0, 29))
def test_folding_loses_no_step_and_makes_no_loop(steps, at):
    short = folded(both(steps, [*steps, step("new", after=[steps[at % len(steps)]["id"]])]), link)
    sizes = [int(box.title.split()[0]) if box.state == "folded" else 1 for box in short.boxes.values()]
    shape = outline(short)
    assert sum(sizes) == len(steps) + 1
    assert all(shape.levels[source] < shape.levels[target] for source, target in shape.edges)


def test_versions_that_order_a_pair_both_ways_are_drawn():
    svg = sketch(both([step("a"), step("b", after=["a"])], [step("b"), step("a", after=["b"])])).svg
    assert set(nodes(svg)) == {"a", "b"}
    assert all(f"edge data {classes}" in svg for classes in ("removed", "critical added"))
