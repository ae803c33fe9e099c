"""Being in a group until a date."""

from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from accounts.memberships import record_ends
from accounts.models import User
from ledger.models import Event
from plans.core.evaluation.amendment import Amendment
from plans.models import Gate, Plan
from plans.runtime.actions.amend_plan import amend_plan
from plans.runtime.actions.control_plan import resume
from plans.runtime.actions.decide import decide
from tests.support.allowances import STANDING, terms, tools
from tests.support.api import pay
from tests.support.pages import Fields, payment, words

RULES = [{"id": "pay", "tool": "pay", "require": {"group": "finance", "allowances": True}}]
PATH = "/users/reviewer/memberships"


def join(api, hours=1, group="finance", who="admin", status=200, path=PATH):
    until = (timezone.now() + timedelta(hours=hours)).isoformat()
    return api.call(who, "POST", path, {"group": group, "until": until}, status)


def pass_with_no_timer(api, hours):
    api.skipped += timedelta(hours=hours)


def recorded():
    events = Event.objects.filter(type="user.changed").order_by("seq")
    return [(event.actor, event.data["groups"], list(event.data.get("ended", ()))) for event in events]


def test_it_is_an_ordinary_membership_whose_end_is_recorded_and_reopens_an_unused_approval(api):
    api.apply_policy(rules=RULES)
    plan, gate = payment(api)
    plan.decide(gate, status=403)
    answer = join(api)
    assert (answer["groups"], list(answer["groups_until"])) == (["finance"], ["finance"])
    assert record_ends() == User.objects.get(name="reviewer").groups_until["finance"]
    assert plan.decide(gate)["state"] == "approved"
    api.wait(3600)
    api.wait(3600)
    assert plan.gate("pay")["id"] == gate["id"]
    assert recorded() == [("admin", ["finance"], []), ("plangate", [], ["finance"])]
    said = words(api.signed_in("admin").get("/audit/people/"))
    assert "admin put reviewer into finance until" in said
    assert "The time of reviewer in finance ran out" in said
    assert "took reviewer out" not in said


def test_it_ends_at_its_moment_though_no_timer_runs(api):
    api.apply_policy(rules=RULES, agents={"agent": {"seen_by": ["finance"]}}, tools=tools())
    api.reader = "admin"
    join(api)
    approved, gate = payment(api)
    approved.decide(gate)
    allowed = api.submit([pay("first"), pay("second", 6, ["first"])])
    allowed.decide(allowed.gate("first"), allow=[terms()])
    allowed.run("first")
    assert allowed.states()["second"] == "ready"
    waiting, gate = payment(api, 7)
    pass_with_no_timer(api, 1)
    waiting.decide(gate, status=404)
    assert api.call("reviewer", "GET", "/plans")["items"] == []
    assert (approved.claim("pay"), allowed.claim("second")) == (None, None)
    assert approved.gate("pay")
    assert allowed.gate("second")


@pytest.mark.parametrize("how", ["ran_out", "deactivated"])
def test_a_request_that_waited_for_its_lock_while_the_person_left_does_nothing(api, how):
    api.apply_policy(rules=RULES, agents={"agent": {"seen_by": ["finance"]}})
    api.reader = "admin"
    join(api)
    plan, gate = payment(api)
    plan.post("/pause", who="finance-1")
    person, row = User.objects.get(name="reviewer"), Plan.objects.get()
    assert person.groups == ["finance"]
    if how == "ran_out":
        pass_with_no_timer(api, 1)
    else:
        api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    with pytest.raises(PermissionDenied):
        decide(Gate.objects.get(), person, "approve", gate["digest"])
    with pytest.raises(PermissionDenied):
        resume(row, person)
    with pytest.raises(PermissionDenied):
        amend_plan(row, person, 1, Amendment(stop_at=["pay"]))


@pytest.mark.parametrize("has_timer", [True, False])
def test_a_standing_allowance_covers_nothing_after_its_granters_membership(api, has_timer):
    api.apply_policy(rules=RULES, tools=tools(allowances=STANDING))
    join(api)
    plan, gate = payment(api)
    plan.decide(gate, allow=[terms(standing=True, expires="7d")])
    covered, gate = payment(api, 6)
    assert gate is None
    pass_with_no_timer(api, 1)
    if has_timer:
        api.wait(0)
        assert covered.gate("pay")
    assert covered.claim("pay") is None
    assert payment(api, 7)[1]


def test_its_end_can_be_moved_and_is_recorded_before_a_later_change(api):
    join(api, 1)
    join(api, 3)
    api.wait(2 * 3600)
    assert User.objects.get(name="reviewer").groups == ["finance"]
    pass_with_no_timer(api, 2)
    api.call("admin", "PATCH", "/users/reviewer", {"role": "viewer"})
    assert recorded()[2:] == [("plangate", [], ["finance"]), ("admin", [], [])]


def test_setting_a_persons_groups_never_makes_it_permanent_and_can_end_it(api):
    join(api)
    join(api, group="a/b")
    answer = api.call("admin", "PATCH", "/users/reviewer", {"groups": ["finance", "legal"]})
    assert (answer["groups"], list(answer["groups_until"])) == (["finance", "legal"], ["finance"])
    assert api.call("admin", "DELETE", f"{PATH}?group=finance")["groups"] == ["legal"]
    api.call("admin", "DELETE", f"{PATH}?group=legal", status=422)


@pytest.mark.parametrize("end", ["ran_out", "recorded", "early"])
def test_a_list_that_was_read_before_the_end_does_not_bring_it_back(api, end):
    stale = {"groups": [*join(api)["groups"], "legal"]}
    if end == "early":
        api.call("admin", "DELETE", f"{PATH}?group=finance")
    else:
        api.wait(3600) if end == "recorded" else pass_with_no_timer(api, 1)
    assert "in finance has ended" in str(api.call("admin", "PATCH", "/users/reviewer", stale, 422))
    assert User.objects.get(name="reviewer").groups == []
    for body in (stale | {"permanent": ["finance"]}, {"groups": []}, stale):
        answer = api.call("admin", "PATCH", "/users/reviewer", body)
        assert (answer["groups"], answer["groups_until"]) == (body["groups"], {})


def test_an_admin_who_means_it_can_take_the_end_away(api):
    join(api)
    join(api, 3, "legal")
    assert list(api.call("admin", "PATCH", "/users/reviewer", {"permanent": ["legal"]})["groups_until"]) == ["finance"]
    api.wait(3600)
    admin = api.signed_in("admin")
    admin.post("/people/reviewer/", Fields(admin.get("/people/reviewer/")).values | {"groups": "finance, legal"})
    assert User.objects.get(name="reviewer").permanent_groups == ["finance", "legal"]


def test_a_form_that_was_opened_before_the_end_does_not_bring_it_back(api):
    join(api)
    admin = api.signed_in("admin")
    shown = Fields(admin.get("/people/reviewer/")).values
    pass_with_no_timer(api, 1)
    assert admin.post("/people/reviewer/", shown).status_code == 409
    assert User.objects.get(name="reviewer").groups == []


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"who": "reviewer"}, 403, "may not manage users"),
        ({"hours": -1}, 422, "has passed"),
        ({"group": " "}, 422, "Name a group"),
        ({"group": "a,b"}, 422, "no comma"),
        ({"path": "/users/finance-1/memberships"}, 422, "already in finance with no end"),
        ({"path": "/users/agent/memberships"}, 422, "never decides"),
    ],
)
def test_what_is_refused(api, fields, status, cause):
    assert cause in str(join(api, status=status, **fields))
    assert recorded() == []


@pytest.mark.parametrize("until", ["2099-01-01T00:00", "9999-12-31T23:00:00-12:00", "0001-01-01T00:00:00+12:00", None])
def test_a_time_must_have_a_zone_and_be_on_the_calendar(api, until):
    api.call("admin", "POST", PATH, {"group": "finance", "until": until}, 422)


@pytest.mark.parametrize(("zone", "hour"), [("America/New_York", 5), ("", 0), ("../nowhere", 0)])
def test_the_page_reads_a_day_in_the_admins_time_zone(api, zone, hour):
    admin, form = api.signed_in("admin"), {"group": "finance", "day": "2099-01-15", "zone": zone}
    assert "finance, until 2099-01-15" in words(admin.post("/people/reviewer/memberships/", form, follow=True))
    assert User.objects.get(name="reviewer").groups_until == {"finance": datetime(2099, 1, 15, hour, tzinfo=UTC)}
    admin.post("/people/reviewer/memberships/end/", {"group": "finance"})
    assert User.objects.get(name="reviewer").groups == []
