import re
from html import unescape

from tests.support.api import pay, step
from tests.support.pages import Fields, words


def diff(api, plan, query=""):
    response = api.signed_in("reviewer").get(f"/plans/{plan.id}/diff/{query}")
    assert response.status_code == 200
    return response


def fates(response):
    return {
        id: fate for fate, id in re.findall(r'<a class="node (\w+)" href="[^"]*" data-step="([^"]+)"', response.text)
    }


def entry(response, id):
    return re.search(rf'id="step-{id}">(.*?)(class="entry"|<details)', response.text, re.DOTALL)[1]


def test_a_repair_in_words_and_in_one_graph(api):
    api.apply_policy(tools={"write": {"risk": "write", "cost": 2}})
    steps = [step("a", "write"), step("test", after=["a"]), step("ship", after=["test"]), step("tell", after=["ship"])]
    plan = api.submit(steps, "careful", budget={"max_cost": 10})
    plan.decide(plan.gate(kind="review"))
    plan.run("a")
    plan.fail(plan.claim("test"), message="1 failed, 17 passed")
    plan.replan(
        {"op": "cancel", "id": "test"},
        {"op": "insert", "step": step("mend", "write", ["a"], args={"file": "export.py"})},
        {"op": "replace", "step": step("ship", after=["mend"], estimate=5)},
        why="The quoting is wrong",
    )
    page = diff(api, plan)
    assert fates(page) == {"a": "kept", "test": "removed", "mend": "added", "ship": "changed", "tell": "invalidated"}
    for said in (
        "test failed, so v2 removes it, adds mend, changes ship and restarts tell.",
        "The one result is kept. It costs 2 more, which leaves 6 of the budget of 10.",
        "1 failed, 17 passed",
        "The quoting is wrong",
        "1 happened and stays: a",
        "Starts next mend",
    ):
        assert said in words(page)
    changes = entry(page, "ship").split('class="change"')[1:]
    restarts = {re.search(r"<code>(\w+)", change)[1]: "Forces a fresh start" in change for change in changes}
    assert restarts == {"depends_on": True, "estimate": False}
    assert "export.py" in entry(page, "mend")
    assert Fields(page).values["digest"] == plan.gate(kind="review")["digest"]


def test_a_voided_approval_is_named(api):
    plan = api.submit([pay("one", 1), pay("two", 2)], "careful")
    for gate in (plan.gate(kind="review"), "one", "two"):
        plan.decide(plan.gate(gate) if isinstance(gate, str) else gate)
    plan.replan({"op": "replace", "step": pay("two", 3)})
    assert "Approvals 1 kept, 1 voided: two" in words(diff(api, plan))


def test_a_comment_stays_beside_its_step_even_if_the_step_is_untouched(api):
    plan = api.submit([step("a"), step("b")], "careful")
    plan.post("/versions/1/comments", {"text": "Is this needed?", "step_id": "a"}, 201, "reviewer")
    plan.decide(plan.gate(kind="review"), "reject")
    plan.replan({"op": "replace", "step": step("b", args={"n": 1})})
    assert re.search(r"does not touch it.*Is this needed\?", entry(diff(api, plan), "a"), re.DOTALL)
    plan.decide(plan.gate(kind="review"))
    assert fates(diff(api, plan)) == {"a": "kept", "b": "changed"}


def test_comparing_with_a_version_that_is_not_active_is_pointed_out(api):
    plan = api.submit([step("a"), step("b")], "careful")
    for id in "cd":
        plan.decide(plan.gate(kind="review"))
        plan.replan({"op": "insert", "step": step(id)})
    assert "Approving v3 replaces v2" in words(diff(api, plan, "?from=1&to=3"))
    assert "Approving" not in words(diff(api, plan))
    assert fates(diff(api, plan, "?from=2&to=1"))["c"] == "removed"


def test_search_unfolds_kept_steps(api):
    plan = api.submit([step(f"s{n}", after=[f"s{n - 1}"] * (n > 0)) for n in range(30)])
    plan.replan({"op": "insert", "step": step("new", after=["s29"])})
    assert len(fates(diff(api, plan))) == 3
    assert 'data-step="s12" aria-current' in diff(api, plan, "?search=1&find=s12").text


def test_the_summary_names_the_step_and_the_change_in_the_total(api):
    api.apply_policy(tools={"write": {"risk": "write", "cost": 2}})
    plan = api.submit([step("a", "write"), step("b"), step("c", "write", ["b"], args={"n": 1}), step("mail")])
    plan.run("a")
    plan.fail(plan.claim("b"))
    plan.replan({"op": "cancel", "id": "mail"}, {"op": "replace", "step": step("b", args={"n": 1})})
    said = words(diff(api, plan))
    assert "b failed, so v2 removes mail, changes b and restarts c." in said
    assert "The total cost stays 4." in said


def test_an_added_step_hides_nothing(api):
    plan = api.submit([step("a")])
    new = step(
        "new", after=[{"step": "a", "kind": "control", "when": "steps.a.n == 7"}], on_failure="continue", join="any"
    )
    plan.replan({"op": "insert", "step": new})
    for said in ("steps.a.n == 7", "The plan goes on", "join"):
        assert said in entry(diff(api, plan), "new")


def test_it_opens_against_what_the_reviewer_sent_back(api):
    plan = api.submit([step("a"), step("b")], "careful")
    plan.decide(plan.gate(kind="review"))
    plan.run("a")
    plan.replan({"op": "insert", "step": step("c")})
    plan.decide(plan.gate(kind="review"), "reject")
    plan.replan({"op": "insert", "step": step("d")}, base_version=2)
    page = diff(api, plan)
    assert fates(page) == {"a": "kept", "b": "kept", "c": "kept", "d": "added"}
    assert "compares it with v2, which you sent back" in words(page)
    assert "The one result is kept" in words(page)
    assert fates(api.signed_in("admin").get(f"/plans/{plan.id}/diff/"))["c"] == "added"


def test_an_open_page_learns_of_a_decision_and_of_a_newer_version(api):
    plan = api.submit([step("a"), step("b")], "careful")
    plan.decide(plan.gate(kind="review"))
    plan.replan({"op": "insert", "step": step("c")})
    live = unescape(re.search(r'data-live="([^"]+)"', diff(api, plan).text)[1])
    plan.decide(plan.gate(kind="review"), "reject")
    plan.replan({"op": "insert", "step": step("d")})
    update = api.signed_in("reviewer").get(live).text
    assert "Sent back by" in update
    assert "Review v3" in update
    assert "Approve v2" not in update
