"""What will stop, on the pages."""

import re

from tests.support.api import pay, step
from tests.support.pages import words

LARGE = {"id": "large", "tool": "write", "when": "args.amount > 100", "require": {"group": "finance", "quorum": 2}}


def credit(id, amount, **fields):
    return step(id, "write", args={"amount": amount, "to": id}, **fields)


def read(api, plan, query=""):
    response = api.signed_in("reviewer").get(f"/plans/{plan.id}/{query}")
    assert response.status_code == 200
    return response


def listed(response):
    return re.findall(r'<th scope="row"><a [^>]*data-step="([^"]+)"', response.text)


def approved(api, steps):
    plan = api.submit(steps, "careful")
    plan.decide(plan.gate(kind="review"))
    return plan


def test_the_few_risky_steps_of_a_long_plan_come_first_on_every_page(api):
    api.apply_policy(rules=[LARGE])
    steps = [step("a"), credit("open", "${steps.a.n}"), *(credit(f"c{n}", 5) for n in range(100)), credit("big", 9000)]
    plan = api.submit(steps, "careful")
    gate = api.signed_in("reviewer").get(f"/gates/{plan.gate(kind='review')['id']}/")
    for page in (read(api, plan), read(api, plan, "diff/"), gate):
        said = r"big Will stop for 2 from finance.* open May stop for 2 from finance, depending on \$\{steps.a.n\}"
        assert re.search(said, words(page))
        assert "1 will stop, 1 may stop" in words(page)
    assert "Read all 103 steps" in words(gate)
    assert listed(read(api, plan, "?tab=steps"))[:3] == ["big", "open", "a"]
    assert listed(read(api, plan, "?tab=steps&stops=may")) == ["open"]
    assert 'data-step="big" aria-current="true" data-stops="will"' in read(api, plan, "?risky=1&step=open").text


def test_a_list_that_is_cut_leads_to_the_rest(api):
    plan = api.submit([step("a"), *(pay(f"p{n}", n + 1, after=["a"]) for n in range(25))], "careful")
    assert "And 5 more. List all 25" in words(read(api, plan))
    assert len(listed(read(api, plan, "?tab=steps&stops=risky"))) == 25
    assert 'of=after:a">13 more' in read(api, plan, "?step=a").text
    assert len(listed(read(api, plan, "?tab=steps&of=after:a"))) == 25


def test_a_plan_in_which_nothing_stops_says_nothing_of_it(api):
    plan = approved(api, [step("a"), step("b")])
    plan.replan({"op": "insert", "step": step("c")})
    assert "No further approval" in words(read(api, plan, "diff/"))
    for query in ("", "?tab=steps", "diff/"):
        page = read(api, plan, query).text
        assert not re.search(r'Risky steps|name="stops"|data-stops|data-if-risky>', page)


def test_the_diff_foresees_a_rerun_an_undo_and_a_call_that_waits(api):
    undo = {"tool": "write", "args": {"back": True}}
    plan = approved(api, [credit("again", 1), credit("gone", 2, compensate=undo), pay("waits")])
    plan.run("again")
    plan.run("gone")
    plan.replan({"op": "replace", "step": credit("again", 3)}, {"op": "cancel", "id": "gone"})
    said = words(read(api, plan, "diff/"))
    assert "No further approval" not in said
    for stop in ("3 will stop", "already had an effect", "It would undo an earlier effect", "waits Will stop"):
        assert stop in said
