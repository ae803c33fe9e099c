"""What a gate's page says."""

import pytest

from tests.support.api import TOOLS, pay, step
from tests.support.pages import QUORUM, page_of, payment, words


@pytest.fixture
def read(api):
    def read(gate, who="reviewer"):
        response = api.signed_in(who).get(page_of(gate))
        assert response.status_code == 200
        return words(response)

    return read


def test_every_argument_has_its_origin(api, read):
    args = {"amount": "${steps.look.total}", "order": "${facts.order}", "note": "For ${facts.order}", "code": "42"}
    steps = [step("look", output="quote"), step("pay", "pay", args=args), step("tell", after=["pay"])]
    plan = api.submit(steps, facts={"order": "W1"})
    plan.run("look", {"total": 42})
    page = read(plan.gate("pay"))
    assert "amount 42 number Result quote@v1, field total Reported by the agent" in page
    assert 'order "W1" text The plan’s fact order' in page
    assert 'note "For W1" text Written by the planner, using: The plan’s fact order' in page
    assert 'code "42" text Written by the planner' in page
    assert 'currency "USD" text The tool’s default' in page
    assert "What it unblocks tell" in page
    assert "The plan has no way to undo it" in page


def test_it_shows_what_the_policy_looked_up_and_why_it_asks(api, outside, read):
    looked_up = {"context": {"order": {"tool": "get"}}, "show": {"Customer": "context.order.who", "Bad": "args.nope"}}
    tools = {"get": outside.tool("/get", answer=(200, {"who": "C-7"})), "pay": {**TOOLS["pay"], **looked_up}}
    api.apply_policy(tools=tools, rules=[{**QUORUM[0], "sum": "args.amount", "when": "total > 100"}])
    plan = api.submit([pay("pay", 500)])
    api.work()
    page = read(plan.gate("pay"))
    assert 'Customer "C-7" Bad Could not be worked out' in page
    assert 'who "C-7"' in page
    assert "Rule large asks for two people from finance" in page
    assert "brings the total in this plan to 500" in page
    assert "Only people in finance may decide this" in page


def test_both_previews_say_what_an_edit_changed(api, read):
    plan, old = payment(api, 90)
    new = plan.edit(old, {"amount": 70})
    assert "amount 70 was 90 number Edited by reviewer" in read(new)
    assert "amount was 90 and is now 70 Open the new preview" in read(old)


def test_a_closed_gate_is_the_record(api, read):
    plan, gate = payment(api, 90)
    plan.decide(gate, comment="Matches the invoice")
    plan.run("pay")
    page = read(gate, "viewer")
    for fact in ("reviewer approved this preview", "Matches the invoice", gate["digest"], "amount 90", "Attempt #1"):
        assert fact in page


def test_flags_come_with_their_evidence(api, read):
    plan = api.submit([pay("first"), pay("second", after=["first"])])
    plan.decide(plan.gate("first"))
    plan.run("first", {"receipt": "R-1"})
    assert "first made this call" in read(plan.gate("second"))
    plan.decide(plan.gate("second"), "reject", comment="Paid already")
    plan.replan()
    assert "reviewer: “Paid already”" in read(plan.gate("second"))
    plan.replan({"op": "replace", "step": pay("first", 6)})
    plan.post("/pause", who="admin")
    page = read(plan.gate("first"))
    assert 'It gave receipt "R-1"' in page
    assert "admin paused the plan" in page


def test_an_undo_and_a_doubt_outlive_their_step(api, read):
    undo = {"tool": "write", "args": {"id": "${steps.done.id}"}}
    plan = api.submit([step("done", "write", compensate=undo), step("lost", "put", args={"n": 1}), step("rest")])
    plan.run("done", {"id": 7})
    plan.claim("lost")
    plan.replan({"op": "cancel", "id": "done"}, {"op": "cancel", "id": "lost"})
    api.wait(901)
    assert "id 7 number The step’s compensate call" in read(plan.gate("done:undo"))
    assert "n 1 number Written by the planner" in read(plan.gate("lost", "in_doubt"))


def test_the_other_kinds_are_put_in_words(api, read):
    review = api.submit([step("a", objective="Look it up")], "careful")
    assert "A plan of 1 step" in read(review.gate(kind="review"))

    plan = api.submit([step("items", checkpoint={"rules": ["It is polite"]}), step("b")], success_checks=["All happy"])
    plan.run("items", {"text": "Dear customer"})
    checkpoint = plan.gate("items", "checkpoint")
    assert "It is polite for a person" in read(checkpoint)
    assert 'text "Dear customer"' in read(checkpoint)
    plan.decide(checkpoint)
    plan.run("b", "Done")
    page = read(plan.gate(kind="acceptance"))
    assert 'The result of b "Done" The result of items text "Dear customer"' in page

    asking = api.submit([step("a")])
    asking.fail(asking.claim(), "escalate", message="Which size? " + "x" * 600)
    assert "Which size? " + "x" * 600 in read(asking.gate("a", "question"))


def test_a_plans_text_stays_text(api):
    hostile = "<img src=x>\u202e"
    api.apply_policy(unlisted_tools="approve")
    fields = {"objective": hostile, "non_goals": [hostile], "assumes": ["a"], "args": {hostile: hostile}}
    plan = api.submit([step("a", hostile, **fields)], goal=hostile, assumptions={"a": hostile})
    client, gate = api.signed_in("reviewer"), plan.gate("a")
    for address in ("/", page_of(gate), page_of(gate, "edit/"), f"/plans/{plan.id}/gates/"):
        html = client.get(address).text
        assert "&lt;img" in html
        assert "<img" not in html
        assert "\u202e" not in html


def test_the_json_is_the_preview(api):
    _, gate = payment(api, 10**30)
    assert api.signed_in("viewer").get(page_of(gate, "json/")).json() == gate["preview"]


@pytest.mark.parametrize("tail", ["", "json/", "live/", "edit/", "decide/", "revoke/"])
def test_no_such_gate(api, tail):
    assert api.signed_in("admin").get(f"/gates/{10**30}/{tail}").status_code == 404
