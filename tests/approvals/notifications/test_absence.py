"""Who is told of a gate when people are away."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.absence import set_away
from accounts.models import User
from tests.approvals.notifications.support import events, hook, needs
from tests.support.pages import listed, page_of, payment, words

HOUR = 3600
LEVELS = [{"after": "1h", "group": "legal"}, {"after": "3h", "group": "board"}]
EVERYONE = ("admin", "chair", "finance-1", "finance-2", "lawyer", "reviewer")


@pytest.fixture(autouse=True)
def people(api, subscribe):
    api.add_user("lawyer", "reviewer", ["legal"])
    api.add_user("chair", "reviewer", ["board"])
    api.apply_policy(rules=needs("finance", quorum=2, escalate=LEVELS))
    api.reader = "admin"
    subscribe(*EVERYONE)


def go_away(*names, days=2):
    for name in names:
        set_away(User.objects.get(name=name), timezone.now() + timedelta(days=days))


def test_admins_and_the_next_level_are_told_once_and_nobodys_authority_changes(api, later, mailbox):
    go_away("finance-1")
    plan, gate = payment(api)
    later()
    to_lawyer = next(mail for mail in mailbox.mails if mail["To"] == "lawyer@example.com")
    assert to_lawyer["Subject"] == f"Plangate: those present cannot meet gate {gate['id']}"
    assert "It escalates to legal in" in to_lawyer.get_content()
    assert mailbox.take() == ["admin", "finance-2", "lawyer"]
    go_away("finance-2")
    later()
    assert mailbox.take() == []
    assert listed(api.signed_in("admin").get("/"), "undecidable") == [gate["id"]]
    assert "Those present cannot meet this gate. finance-1 is away" in words(api.signed_in("lawyer").get(page_of(gate)))
    plan.decide(gate, who="lawyer", status=403)
    plan.decide(gate, who="finance-1")
    assert plan.decide(gate, who="finance-2")["state"] == "approved"


@pytest.mark.parametrize("change", [None, {"active": False}, {"groups": []}])
def test_they_are_told_when_someone_goes_while_it_is_open(api, later, mailbox, change):
    payment(api)
    later()
    assert mailbox.take() == ["finance-1", "finance-2"]
    if change:
        api.call("admin", "PATCH", "/users/finance-1", change)
    else:
        go_away("finance-1")
    later()
    assert mailbox.take() == ["admin", "lawyer"]


def test_a_level_that_is_away_too_is_passed_over(api, later, mailbox):
    go_away("finance-1", "lawyer", "admin")
    payment(api)
    later()
    assert mailbox.take() == ["chair", "finance-2"]


def test_an_approval_given_before_going_away_counts(api, later, mailbox):
    plan, gate = payment(api)
    plan.decide(gate, who="finance-1")
    go_away("finance-1")
    later()
    assert mailbox.take() == ["finance-2"]
    assert listed(api.signed_in("admin").get("/"), "undecidable") == []


def test_coming_straight_back_does_not_use_up_the_one_notice(api, later, mailbox):
    payment(api)
    later()
    mailbox.take()
    go_away("finance-1")
    api.signed_in("finance-1").post("/accounts/away/end/")
    later()
    assert mailbox.take() == []
    go_away("finance-2")
    later()
    assert mailbox.take() == ["admin", "lawyer"]


def test_nobody_is_told_of_a_gate_that_they_may_not_see(api, later, mailbox, outside):
    api.add_user("insider", "reviewer", ["legal", "shop"])
    notify = [hook(outside, "/legal", group="legal"), hook(outside, "/all")]
    team = {"agent": {"seen_by": ["finance", "shop"]}}
    api.apply_policy(rules=needs("finance", quorum=2, escalate=LEVELS), agents=team, notify=notify)
    go_away("finance-1")
    payment(api)
    later()
    assert mailbox.take() == ["admin", "finance-2"]
    assert events(outside, "/legal") == events(outside, "/all") == []


def test_the_default_tells_nobody_outside_the_team(api, later, mailbox, outside):
    team, notify = {"agent": {"seen_by": ["finance"]}}, [hook(outside, group="legal")]
    api.apply_policy(gate_defaults={"escalate": LEVELS}, agents=team, notify=notify)
    payment(api)
    later()
    mailbox.take()
    later(HOUR)
    later()
    assert (mailbox.take(), events(outside)) == (["admin", "finance-1", "finance-2"], [])


def test_the_next_levels_channel_is_told(api, later, outside):
    notify = [hook(outside, f"/{group}", group=group) for group in ("legal", "board")] + [hook(outside, "/all")]
    api.apply_policy(rules=needs("finance", quorum=2, escalate=LEVELS), notify=notify)
    go_away("finance-1")
    payment(api)
    later()
    heard = [events(outside, path) for path in ("/legal", "/board", "/all")]
    assert heard == [[["gate.unattended"]], [], [["gate.opened", "gate.unattended"]]]


def test_a_person_marks_themselves_away_and_it_ends_by_itself(api, later, mailbox):
    own, day = api.signed_in("finance-1"), timezone.now().date() + timedelta(days=2)
    assert "That time has passed" in words(own.post("/accounts/away/", {"day": "2020-01-01"}))
    assert api.signed_in("viewer").post("/accounts/away/", {"day": day}).status_code == 403
    assert f"You are away until {day}" in words(own.post("/accounts/away/", {"day": day}, follow=True))
    assert f"finance-1 Away until {day}" in words(api.signed_in("admin").get("/people/"))
    later(48 * HOUR)
    payment(api)
    later()
    assert mailbox.take() == ["finance-1", "finance-2"]
    assert "You are away" not in words(own.get("/"))
