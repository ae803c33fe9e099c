"""Taking authority away works at once."""

import pytest
from django.test import Client

from accounts.links import find_link, issue_link
from accounts.models import User
from approvals.policy_admin import actions
from plans.models import PolicyProposal, Step
from plans.models.in_force import in_force
from tests.support.api import policy_text, step

TEAMS = {
    "agent": {"seen_by": ["finance"], "review": "never", "delegates_to": ["helper"]},
    "helper": {"review": "never"},
}


@pytest.fixture
def child(api):
    api.add_user("helper", "agent")
    api.apply_policy(agents=TEAMS)

    def child(claimer="helper"):
        parent = api.submit([{"id": "d", "objective": "Run the payroll", "delegate": "helper"}])
        api.tokens[parent.id] = api.call(claimer, "POST", "/claims", {"plan_id": parent.id})["token"]
        return api.submit([step("n")], parent.id)

    return child


def can_start(plan):
    return Step.objects.startable().filter(plan__plan_id=plan.id).exists()


def test_a_halt_stops_only_the_work_that_its_person_can_see(api, child):
    theirs, own = child(), api.submit([step("n")], "helper")
    assert api.call("reviewer", "POST", "/halts", {"agent": "helper"})["lead"] == "helper"
    assert (can_start(theirs), can_start(own)) == (True, False)
    api.call("helper", "POST", "/claims", {"plan_id": own.id}, 204)
    assert theirs.claim("n")
    assert child()
    api.call("reviewer", "POST", "/halts/lift", {"agent": "helper"}, 204)
    assert own.claim("n")


def test_an_outsider_cannot_lift_a_halt_on_a_teams_work(api, child):
    theirs = child()
    assert api.call("finance-1", "POST", "/halts", {"agent": "helper"})["lead"] is None
    api.call("reviewer", "POST", "/halts/lift", {"agent": "helper"}, 403)
    assert not can_start(theirs)
    api.call("finance-2", "POST", "/halts/lift", {"agent": "helper"}, 204)
    assert theirs.claim("n")


def test_revoking_a_token_ends_the_sub_agents_that_it_claimed_and_no_others(api, child):
    api.tokens["leaked"] = api.call("admin", "POST", "/users/helper/tokens", {}, 201)["token"]
    ended, other = child("leaked"), child()
    api.call(
        "admin", "DELETE", f"/users/helper/tokens/{User.objects.get(name='helper').tokens.latest('pk').pk}", status=204
    )
    api.call(ended.owner, "GET", "/tools", status=401)
    assert api.call("admin", "GET", f"/plans/{ended.id}")["state"] == "cancelled"
    assert other.claim("n")


def test_a_new_link_or_password_ends_older_links(api):
    person = User.objects.get(name="reviewer")

    def secret():
        return issue_link(None, person).split("/")[-2]

    first, second, browser = secret(), secret(), Client()
    assert find_link(first) is None
    browser.post(f"/accounts/link/{second}/")
    third = secret()
    assert find_link(third)
    browser.post("/accounts/password/", dict.fromkeys(["new_password1", "new_password2"], "a long new phrase"))
    assert find_link(third) is None


SIGNED = {"id": "large", "tool": "pay", "when": "args.amount > 100", "require": {"via": ["passkey"]}}


@pytest.mark.parametrize(
    ("rules", "is_applied"),
    [
        ([], False),
        ([SIGNED | {"require": {}}], False),
        ([SIGNED | {"require": {"via": ["passkey", "chat"]}}], False),
        ([SIGNED | {"when": "false"}], False),
        ([SIGNED | {"agent": "careful"}], False),
        ([SIGNED | {"text": "Large payments"}, {"id": "other", "tool": "write", "require": {}}], True),
    ],
)
def test_one_admin_cannot_weaken_a_rules_approval_methods(api, rules, is_applied):
    api.apply_policy(rules=[SIGNED], edited_by="one_admin")
    number, text = in_force().number, policy_text(rules=rules, edited_by="one_admin")
    actions.submit(User.objects.get(name="admin"), text, number, "Tidy up")
    assert (in_force().number > number) == is_applied
    if not is_applied:
        api.add_user("second", "admin")
        assert actions.agree(User.objects.get(name="second"), PolicyProposal.objects.get()).text == text


def test_a_refusal_names_no_tool_outside_the_agents_grant(api):
    tools = {"payroll": {"risk": "high", "capabilities": ["salaries"]}}
    api.apply_policy(tools=tools, agents={"agent": {"capabilities": []}})
    assert "'payroll'" not in (
        said := api.call("agent", "POST", "/calls", {"call_id": "1", "tool": "payrol"})["message"]
    )
    assert said.count("payrol") == 1
