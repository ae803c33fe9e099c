"""What is told, when, and how often."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import User
from approvals.notifications import batches, notices, timers
from approvals.notifications.models import Batch, Delivery, Notice
from plans.runtime import transaction
from tests.approvals.notifications.support import chat, events, hook, needs
from tests.support.api import pay, step

HOUR = 3600


def test_a_gate_is_told_of_as_it_opens_escalates_and_nears_expiry(api, outside, later):
    rules = needs("finance", expires="8h", escalate={"after": "1h", "group": "directors"})
    api.apply_policy(rules=rules, notify=[hook(outside)])
    api.submit([pay("a")])
    later()
    assert events(outside) == [["gate.opened"]]
    for seconds in (HOUR, 4, 6 * HOUR - 60, 4):
        later(seconds)
    assert events(outside) == [["gate.opened"], ["gate.escalated"]]
    for seconds in (60, 4, 600, 4):
        later(seconds)
    assert events(outside) == [["gate.opened"], ["gate.escalated"], ["gate.expiring"]]


def test_a_short_lived_gate_is_about_to_expire_in_its_last_quarter(api, outside, later):
    api.apply_policy(rules=needs("finance", expires="20m"), notify=[hook(outside)])
    api.submit([pay("a")])
    later(14 * 60), later()
    assert events(outside) == [["gate.opened"]]
    later(60), later()
    assert events(outside) == [["gate.opened"], ["gate.expiring"]]


def test_a_gate_that_reopens_is_told_of_again(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    plan = api.submit([pay("a")])
    later()
    plan.decide(plan.gate("a"))
    api.apply_policy(rules=needs("finance"), notify=[hook(outside)])
    later(), later()
    assert events(outside)[1:] == [["gate.changed", "gate.reopened"]]


def test_a_group_that_comes_to_be_needed_at_an_open_gate_hears_of_it(api, outside, later):
    notify = [hook(outside, group="finance")]
    api.apply_policy(rules=needs("legal"), notify=notify)
    api.submit([pay("a")])
    later()
    api.apply_policy(rules=needs("finance"), notify=notify)
    later(), later()
    assert events(outside) == [["gate.changed"]]


def test_a_stuck_plan_is_told_of_once_for_each_stall(api, outside, later):
    api.apply_policy(notify=[hook(outside), chat(outside)])
    plan = api.submit([step("a"), step("b", after=["a"])])
    later(HOUR - 60), later()
    assert not outside.calls
    for seconds in (60, 4, 5 * HOUR, 4):
        later(seconds)
    assert events(outside) == [["plan.stuck"]]
    assert f"/plans/{plan.id}/" in outside.calls_to("/chat")[0].args["message"]
    plan.run("a")
    later(HOUR), later()
    assert events(outside) == [["plan.stuck"], ["plan.stuck"]]


def test_a_plan_that_has_ended_or_has_a_gate_open_is_not_stuck(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    api.submit([pay("a")])
    api.submit([step("a")]).run("a")
    later(2 * HOUR), later()
    assert events(outside) == [["gate.opened"]]


def test_two_timers_that_find_the_same_reminders_store_them_once(api, outside, monkeypatch):
    api.apply_policy(rules=needs("finance", expires="2h"), notify=[hook(outside)])
    api.submit([pay("a")]), api.submit([step("a")])
    api.wait(1.9 * HOUR)
    writing = notices.writing

    def after_another_timer():
        monkeypatch.setattr(notices, "writing", writing)
        notices.store_reminders()
        return writing()

    monkeypatch.setattr(notices, "writing", after_another_timer)
    notices.store_reminders()
    assert sorted(Notice.objects.values_list("type", flat=True)) == ["gate.expiring", "gate.opened", "plan.stuck"]


def test_two_workers_that_gather_the_same_notices_make_one_delivery(api, outside, monkeypatch):
    api.apply_policy(notify=[hook(outside)])
    api.submit([pay("a")])
    plan_pk, writing = Notice.objects.get().plan_id, batches.writing

    def after_another_worker():
        monkeypatch.setattr(batches, "writing", writing)
        assert batches.gather(plan_pk)
        return writing()

    monkeypatch.setattr(batches, "writing", after_another_worker)
    assert not batches.gather(plan_pk)
    assert (Batch.objects.count(), Delivery.objects.count()) == (1, 1)


def test_a_batch_from_one_plan_is_one_message(api, outside, later):
    api.apply_policy(notify=[hook(outside), chat(outside)])
    plan = api.submit([step("read"), *(pay(f"p{n}", n, after=["read"] if n % 2 else []) for n in range(1, 21))])
    plan.run("read")
    api.submit([pay("other")])
    later()
    assert sorted(map(len, events(outside))) == [1, 20]
    many = next(call.args for call in outside.calls_to("/chat") if "20 gates" in call.args["title"])
    assert "And 16 more" in many["message"]
    assert f"/plans/{plan.id}/gates/" in many["message"]


def test_a_batch_waits_for_quiet_but_not_for_ever(api, outside):
    api.apply_policy(notify=[hook(outside)])
    plan = api.submit([pay("a", 1), step("read"), pay("b", 2, after=["read"])])
    first = Notice.objects.get()
    assert not batches.settled_plans(first.created_at + batches.QUIET / 2)
    assert batches.settled_plans(first.created_at + batches.QUIET) == [first.plan_id]
    api.skipped += batches.LONGEST_WAIT
    plan.run("read")
    assert batches.settled_plans(Notice.objects.latest("pk").created_at) == [first.plan_id]


def test_a_change_that_does_not_commit_leaves_no_notice(api, outside, monkeypatch):
    api.apply_policy(notify=[hook(outside)])
    plan = api.submit([step("read"), pay("a", after=["read"])])
    claim = plan.claim("read")

    def crash(change):
        assert Notice.objects.exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(transaction, "wake_after_commit", crash)
    with pytest.raises(KeyboardInterrupt):
        plan.finish(claim)
    assert not Notice.objects.exists()


@pytest.mark.parametrize(
    ("steps", "email", "queries"), [([step("a")], True, 0), ([pay("a")], False, 0), ([pay("a"), pay("b", 6)], True, 1)]
)
def test_with_nobody_listening_a_change_costs_at_most_one_query(api, settings, steps, email, queries):
    settings.EMAIL_ENABLED = email
    with CaptureQueriesContext(connection) as captured:
        api.submit(steps)
    assert sum("approvals_" in query["sql"] for query in captured) == queries
    assert not Notice.objects.exists()


def test_a_group_hears_only_of_what_it_may_decide(api, outside, later):
    notify = [hook(outside, f"/{group}", group=group) for group in ("finance", "directors", "legal")]
    api.apply_policy(rules=needs("finance", escalate={"after": "1h", "group": "directors"}), notify=notify)
    api.submit([pay("a")])
    later(), later(HOUR), later()
    assert events(outside, "/finance") == [["gate.opened"], ["gate.escalated"]]
    assert events(outside, "/directors") == [["gate.escalated"]]
    assert events(outside, "/legal") == []


def test_entries_that_share_an_address_get_one_message(api, outside, later):
    api.apply_policy(
        rules=needs("finance"), notify=[hook(outside, group=group) for group in ("legal", "finance", None)]
    )
    api.submit([pay("a")])
    later()
    assert events(outside) == [["gate.opened"]]


def test_a_gate_that_is_settled_first_is_told_to_programs_only(api, outside, later, subscribe, mailbox):
    api.apply_policy(notify=[hook(outside), chat(outside)])
    subscribe("finance-1")
    plan = api.submit([pay("a")])
    plan.decide(plan.gate("a"))
    later()
    [call] = outside.calls
    assert call.args["data"]["events"][0]["gate"]["state"] == "approved"
    assert not mailbox.mails


def test_people_get_mail_only_of_gates_that_they_may_decide(api, later, subscribe, mailbox):
    api.add_user("finance-3", "reviewer", ["finance"]), api.add_user("finance-4", "reviewer", ["finance"])
    api.apply_policy(rules=needs("finance"))
    subscribe("reviewer", "admin", "finance-1", "finance-2", "finance-4")
    User.objects.filter(name="finance-4").update(is_active=False)
    api.submit([pay("a")], who="finance-2")
    later()
    assert mailbox.take() == ["finance-1"]


def test_people_get_what_they_chose_until_they_have_decided(api, later, subscribe, mailbox):
    api.apply_policy(rules=needs("finance", quorum=2, expires="4h"))
    subscribe("finance-1")
    subscribe("finance-2", topics=["expiring"])
    subscribe("reviewer", topics=["stuck"])
    plan = api.submit([pay("a")])
    later()
    assert mailbox.take() == ["finance-1"]
    plan.decide(plan.gate("a"), who="finance-1")
    later(3 * HOUR), later()
    assert mailbox.take() == ["finance-2"]
    later(HOUR), later(HOUR), later()
    assert mailbox.take() == ["finance-1", "reviewer"]


def test_old_records_are_forgotten_once_their_plan_has_ended(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    live, ended = api.submit([step("a")]), api.submit([step("a")])
    later(HOUR), later()
    ended.post("/cancel")
    timers.forget_old()
    assert Delivery.objects.count() == 2
    api.skipped += timers.KEPT
    timers.forget_old()
    assert Notice.objects.get().plan.plan_id == Delivery.objects.get().batch.plan.plan_id == live.id


@pytest.mark.parametrize("state", ["approved", "rejected", "expired", "void"])
def test_only_a_webhook_that_asks_is_told_that_a_gate_has_closed(api, outside, later, state):
    others = [hook(outside, "/quiet"), hook(outside, "/legal", group="legal", closed=True), chat(outside)]
    api.apply_policy(rules=needs("finance", expires="10m"), notify=[hook(outside, closed=True), *others])
    plan = api.submit([pay("a")])
    later()
    {
        "approved": lambda: plan.decide(plan.gate("a"), who="finance-1"),
        "rejected": lambda: plan.decide(plan.gate("a"), "reject", "finance-1"),
        "expired": lambda: later(601),
        "void": lambda: plan.post("/cancel"),
    }[state]()
    later()
    assert events(outside) == [["gate.opened"], ["gate.closed"]]
    data = outside.calls_to("/hook")[-1].args["data"]
    gate = data["events"][0]["gate"]
    assert (data["plan_id"], gate["step_id"], gate["state"]) == (plan.id, "a", state)
    assert [len(outside.calls_to(path)) for path in ("/quiet", "/legal", "/chat")] == [1, 0, 1]
