"""Trying a constraint out, and lifting it."""

import pytest

from approvals.pages.plan.forms import EXAMPLE_CHECK
from tests.support.api import pay, step
from tests.support.pages import Fields, words

LIMIT = {"text": "At most 500", "check": "args.amount <= 500", "tool": "pay"}


def send(api, plan, **fields):
    return api.signed_in("reviewer").post(f"/plans/{plan.id}/constraints/", fields)


def test_what_it_would_stop_is_shown_before_it_is_saved(api):
    plan = api.submit([step("a"), pay("big", 900), pay("small", 5), pay("later", "${steps.a.n}")])
    careless = send(api, plan, text="Small", check="args.amount <= 500")
    assert "It would stop 2 steps" in words(careless)
    shown = send(api, plan, text="Small", check=EXAMPLE_CHECK, tried=Fields(careless).values["tried"])
    for said in ("It would stop 1 step. big", "not known yet: later", "2 steps pass it"):
        assert said in words(shown)
    assert not plan.events("constraint.added")
    assert send(api, plan, **Fields(shown).values).status_code == 302
    assert [id for id, state in plan.states().items() if state == "failed"] == ["big"]


def test_results_that_break_it_are_shown(api):
    plan = api.submit([step("a"), step("b")])
    plan.run("a", {"brand": "x"})
    assert "a trigger for 1 result. a" in words(send(api, plan, text="Not x", check="output.brand != 'x'"))


def test_a_lifted_constraint_is_on_the_record_and_its_steps_can_be_retried(api):
    plan = api.submit([pay("big", 900)])
    id = plan.post("/constraints", LIMIT, 201, "reviewer")["id"]
    assert [each["id"] for each in api.call("agent", "GET", f"/plans/{plan.id}/constraints")["items"]] == [id]
    client, lift = api.signed_in("admin"), f"/plans/{plan.id}/constraints/{id}/lift/"
    assert lift in client.get(f"/plans/{plan.id}/?tab=goal").text
    assert "Lifted by admin" in words(client.post(lift, follow=True))
    assert api.call("reviewer", "POST", f"/plans/{plan.id}/constraints/{id}/lift")["constraint_version"] == 3
    assert len(plan.events("constraint.lifted")) == 1
    assert "admin lifted a constraint" in words(client.get(f"/plans/{plan.id}/history/"))
    assert api.call("agent", "GET", f"/plans/{plan.id}/constraints")["items"] == []
    client.post(f"/plans/{plan.id}/triggers/{plan.triggers()[0]['id']}/retry/")
    assert plan.states() == {"big": "waiting_approval"}


@pytest.mark.parametrize(
    ("owner", "author", "lifter", "status"),
    [
        ("agent", "reviewer", "agent", 403),
        ("agent", "reviewer", "viewer", 403),
        ("agent", "agent", "agent", 403),
        ("agent", "agent", "reviewer", 403),
        ("reviewer", "admin", "reviewer", 403),
        ("reviewer", "reviewer", "reviewer", 200),
    ],
)
def test_who_may_lift(api, owner, author, lifter, status):
    plan = api.submit([step("a")], owner)
    id = plan.post("/constraints", LIMIT, 201, author)["id"]
    plan.post(f"/constraints/{id}/lift", {"reason": "A slip"}, status, lifter)
    assert len(plan.events("constraint.lifted")) == (status == 200)
