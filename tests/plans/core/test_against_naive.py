"""The graph's algorithms against versions that are slow and obviously right."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from plans.core.plan import joins
from plans.core.plan.diff import compare
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph

KINDS = ["data", "control", "approval", "resource"]


@st.composite
def documents(draw):
    steps = []
    for n in range(draw(st.integers(1, 8))):
        sources = draw(st.lists(st.integers(0, n - 1), unique=True, max_size=3)) if n else []
        steps.append(
            {
                "id": f"s{n}",
                "tool": "read",
                "args": {"x": draw(st.sampled_from([1, "${facts.a}", "${facts.b}"]))},
                "depends_on": [{"step": f"s{source}", "kind": draw(st.sampled_from(KINDS))} for source in sources],
                "join": draw(st.sampled_from(["all", "any", "settled"])),
                "assumes": draw(st.sampled_from([[], ["stock"]])),
                "estimate": draw(st.integers(0, 9)),
            }
        )
    return {"goal": "A goal", "facts": {"a": 1, "b": 1}, "assumptions": {"stock": "Yes"}, "steps": steps}


def graph(document):
    return Graph(Document.parse(document))


def grow(document, found, joins_it):
    """Add each step that `joins_it` to `found`, until nothing changes."""
    found = set(found)
    while more := {step["id"] for step in document["steps"] if joins_it(step, found)} - found:
        found |= more
    return found


def sources(step, *kinds):
    return {edge["step"] for edge in step["depends_on"] if edge["kind"] in kinds}


@given(documents())
def test_the_critical_path_is_the_longest_chain(document):
    steps = {step["id"]: step for step in document["steps"]}

    def longest(id):
        return steps[id]["estimate"] + max(map(longest, sources(steps[id], *KINDS)), default=0)

    path = graph(document).critical_path
    assert path.seconds == max(map(longest, steps)) == sum(steps[id]["estimate"] for id in path.steps)
    assert all(
        first in sources(steps[second], *KINDS) for first, second in zip(path.steps, path.steps[1:], strict=False)
    )


@given(documents(), st.data())
def test_blocked_steps_and_a_triggers_scope(document, data):
    ids = [step["id"] for step in document["steps"]]
    failed = data.draw(st.sets(st.sampled_from(ids), max_size=2))
    named = failed | data.draw(st.sets(st.sampled_from(ids), max_size=1))
    assumptions = data.draw(st.sampled_from([[], ["stock"]]))

    def is_blocked(step, lost):
        joined = sources(step, "data", "control")
        starved = joined & lost if step["join"] == "all" else joined and joined <= lost
        return starved or sources(step, "approval") & lost

    lost = grow(document, failed, is_blocked)
    states = joins.with_blocked(graph(document), {id: "failed" if id in failed else "pending" for id in ids})
    assert {id for id, state in states.items() if state == "blocked"} == lost - failed

    def is_in_scope(step, scope):
        spared = lost if step["join"] != "all" and states[step["id"]] != "blocked" else set()
        upstream = (sources(step, "data", "control") - spared) | sources(step, "approval")
        return upstream & scope or set(step["assumes"]) & set(assumptions)

    assert joins.scope(graph(document), states, named, assumptions) == grow(document, named, is_in_scope)


@given(documents(), st.data())
def test_the_diff(old, data):
    new, changed = copy.deepcopy(old), set()
    new["facts"]["a"] = fact = data.draw(st.sampled_from([1, 1.0, True, 2]))
    new["assumptions"]["stock"] = data.draw(st.sampled_from(["Yes", "No"]))
    removed = [new["steps"].pop()["id"]] if data.draw(st.booleans()) else []
    for step in new["steps"]:
        step["depends_on"].reverse()
        change = data.draw(st.sampled_from([{}, {}, {"estimate": 99}, {"objective": "Reworded"}, {"tool": "write"}]))
        step |= change
        if "tool" in change or (step["args"]["x"] == "${facts.a}" and repr(fact) != "1"):
            changed.add(step["id"])
    shared = {step["id"] for step in new["steps"]}
    in_scope = data.draw(st.sets(st.sampled_from([step["id"] for step in old["steps"]]), max_size=1))

    def is_touched(step, touched):
        misled = step["assumes"] and new["assumptions"] != old["assumptions"]
        return misled or sources(step, "data", "control", "approval") & touched

    touched = grow(new, changed | (in_scope & shared), is_touched)
    new["steps"] = data.draw(st.permutations([*new["steps"], {"id": "extra"}]))
    diff = compare(graph(old), graph(new), in_scope)
    assert (diff.added, diff.removed) == (["extra"], removed)
    assert [set(ids) for ids in (diff.changed, diff.invalidated, diff.kept)] == [
        changed,
        touched - changed,
        shared - touched,
    ]
