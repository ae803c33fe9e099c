import pytest
from django.test import Client

from tests.support.api import pay, step
from tests.support.pages import Fields, words

# Each action: its address, what is posted, and how to tell that it was done.
ACTIONS = {
    "pause": ("pause/", {}, lambda plan: plan.state == "paused"),
    "resume": ("resume/", {}, lambda plan: plan.state == "running"),
    "cancel": ("cancel/", {"reason": "Not needed"}, lambda plan: plan.state == "cancelled"),
    "comment": ("comments/", {"version": 1, "step": "a", "text": "Why?"}, lambda plan: plan.events("comment.added")),
    "constraint": ("constraints/", {"text": "Be brief"}, lambda plan: plan.get()["constraint_version"] == 2),
    "trigger": ("triggers/", {"reason": "goal_changed", "evidence": "A call"}, lambda plan: len(plan.triggers()) == 2),
    "retry": ("triggers/{trigger}/retry/", {}, lambda plan: plan.states()["a"] == "ready"),
}


def post(api, plan, tail, **fields):
    return api.signed_in("reviewer").post(f"/plans/{plan.id}/{tail}", fields)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize(("who", "status"), [("reviewer", 302), ("admin", 302), ("viewer", 403), (None, 302)])
def test_each_action_as_each_role(api, action, who, status):
    tail, fields, is_done = ACTIONS[action]
    plan = api.submit([step("a"), step("b")])
    plan.fail(plan.claim("a"))
    if action == "resume":
        plan.post("/pause")
    client = api.signed_in(who) if who else Client()
    address = f"/plans/{plan.id}/{tail.format(trigger=plan.triggers()[0]['id'])}"
    client.get(address)
    assert not is_done(plan)
    assert client.post(address, fields).status_code == status
    assert bool(is_done(plan)) == (who in ("reviewer", "admin"))


def test_a_viewer_is_offered_no_action(api):
    plan = api.submit([step("a"), step("b")])
    plan.fail(plan.claim("a"))
    offers = ["Pause", "Cancel plan", "Retry these steps", "Raise a trigger", "Add a constraint", "Add a comment"]
    for who, offered in (("reviewer", offers), ("viewer", [])):
        page = api.signed_in(who).get(f"/plans/{plan.id}/?tab=goal").text
        assert [offer for offer in offers if offer in page] == offered


def test_a_constraint_stops_a_call_that_waits(api):
    plan = api.submit([pay("pay", 900)])
    shown = post(api, plan, "constraints/", text="At most 500", check="args.amount <= 500", tool="pay")
    post(api, plan, "constraints/", **Fields(shown).values)
    assert plan.failure("pay") == "constraint_violated"


def test_a_trigger_names_steps_and_assumptions(api):
    plan = api.submit([step("a"), step("b"), step("c", assumes=["card"])], assumptions={"card": "It works"})
    post(api, plan, "triggers/", reason="assumption_falsified", evidence="Expired", steps=" a,b ", assumptions="card")
    assert [(each["steps"], each["assumptions"]) for each in plan.triggers()] == [(["a", "b"], ["card"])]


@pytest.mark.parametrize(
    ("tail", "fields", "cause"),
    [
        ("constraints/", {"text": "Keep it small", "check": "args.amount <="}, 'id="plan-constraint-check_error"'),
        ("constraints/", {"text": "Keep it small", "tool": "pya"}, 'id="plan-constraint-tool_error"'),
        ("triggers/", {"reason": "goal_changed", "evidence": "A call", "steps": "lokup"}, "Did you mean"),
        ("comments/", {"version": "1", "step": "lookup", "text": "x" * 10_001}, "1 to 10,000 characters"),
    ],
)
def test_a_refusal_gives_the_cause_and_keeps_what_was_typed(api, tail, fields, cause):
    plan = api.submit([step("lookup")])
    before = plan.events()
    response = post(api, plan, tail, **fields)
    assert response.status_code == 422
    assert cause in response.text
    assert fields.items() <= Fields(response).values.items()
    assert plan.events() == before


def test_pausing_a_plan_that_has_ended_says_so(api):
    plan = api.submit([step("a")])
    plan.run("a")
    assert "The plan has ended" in words(api.signed_in("reviewer").post(f"/plans/{plan.id}/pause/", follow=True))
