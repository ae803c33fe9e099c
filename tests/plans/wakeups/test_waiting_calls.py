"""What it costs to wait for a call, in wake-ups, locks and statements."""

from collections import Counter
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from plans.models import Call, Plan
from plans.runtime import transaction
from plans.runtime.actions.keep_listening import extend_listening
from plans.wakeups import bus, topics
from tests.support.api import PlanDriver, pay

MOMENT = 0.01


def ask(api, number, status=200, **fields):
    body = {"plan_id": "run", "call_id": str(number), "tool": "pay", "args": {"amount": number}, **fields}
    return api.call("agent", "POST", "/calls", body, status)


@pytest.fixture
def changes(monkeypatch):
    begun, lock_plan = [], transaction.lock_plan
    monkeypatch.setattr(transaction, "lock_plan", lambda pk, *rest: begun.append(pk) or lock_plan(pk, *rest))
    return begun


@pytest.mark.parametrize("run", ["run", None])
def test_a_renewed_poll_gets_the_same_answer_with_no_change_to_its_plan(api, changes, run):
    first = ask(api, 1, plan_id=run)
    gave_up_at = Call.objects.get().awaited_until
    changes.clear()
    assert ask(api, 1, plan_id=run, wait=MOMENT) == first
    assert not changes
    assert Call.objects.get().awaited_until > gave_up_at


def test_a_renewed_poll_sends_a_fixed_few_statements(api):
    ask(api, 1)
    with CaptureQueriesContext(connection) as sent:
        ask(api, 1, wait=MOMENT)
    verbs = Counter(statement.split()[0] for each in sent for statement in each["sql"].split(";"))
    assert (verbs["INSERT"], verbs["UPDATE"]) == (0, 1)
    assert verbs["SELECT"] <= 14


def test_a_renewed_poll_hears_what_people_have_said_and_decided_meanwhile(api):
    api.apply_policy(rules=[{"id": "two", "tool": "pay", "require": {"quorum": 2}}])
    first, run = ask(api, 1), PlanDriver(api, "run", "agent")
    run.decide(first["gate"])
    run.post("/versions/2/comments", {"text": "Is this the right invoice?"}, 201, "reviewer")
    answer = ask(api, 1, wait=MOMENT)
    assert answer["why"] == "It needs 1 more approval from a reviewer."
    assert [made["person"] for made in answer["gate"]["decisions"]] == ["reviewer"]
    assert "right invoice" in answer["feedback"][-1]["text"]


def test_a_request_that_does_more_than_renew_a_poll_is_taken_in_full(api):
    ask(api, 1)
    assert ask(api, 1, 409, wait=MOMENT, args={"amount": 2})["code"] == "call_id_reused"
    ask(api, 1, wait=MOMENT, on_behalf_of="ana")
    ask(api, 1, wait=MOMENT, messages=[{"id": "m", "role": "user", "text": "Hurry"}])
    assert Plan.objects.values_list("on_behalf_of", "message_count").get() == ("ana", 1)
    api.apply_policy(rules=[{"id": "no", "tool": "pay", "deny": "Not today"}])
    assert ask(api, 1, wait=MOMENT)["state"] == "refused"


def test_a_poll_for_a_step_that_is_not_ready_takes_no_lock(api, changes):
    plan = api.submit([pay("p")])
    changes.clear()
    assert plan.claim(wait=MOMENT) is None
    assert not changes


def test_a_change_wakes_only_the_askers_of_the_steps_that_it_moves(api, django_capture_on_commit_callbacks):
    answers, woken, run = [ask(api, number) for number in range(25)], [], PlanDriver(api, "run", "agent")
    plan_pk = Plan.objects.get().pk
    with ExitStack() as stack:
        for number, answer in enumerate(answers):
            watched = [topics.step(plan_pk), topics.step(plan_pk, answer["step_id"])]
            stack.enter_context(bus.subscribed(lambda number=number: woken.append(number), watched))
        with django_capture_on_commit_callbacks(execute=True):
            ask(api, 25)
            run.decide(answers[3]["gate"])
        assert woken == [3]
        with django_capture_on_commit_callbacks(execute=True):
            run.post("/cancel")
        assert sorted(woken[1:]) == list(range(25))


def test_listeners_are_extended_together_unless_they_have_gone_or_have_an_answer(api):
    answers = [ask(api, number) for number in range(6)]
    gone, approved, *waiting = pks = list(Call.objects.order_by("pk").values_list("pk", flat=True))
    Call.objects.exclude(pk=gone).update(awaited_until=timezone.now() + timedelta(seconds=30))
    PlanDriver(api, "run", "agent").decide(answers[1]["gate"])
    with CaptureQueriesContext(connection) as sent:
        assert extend_listening(pks, timedelta(minutes=5)) == set(waiting)
    assert len([each for each in sent if "SAVEPOINT" not in each["sql"]]) == 2
    extended = Call.objects.filter(awaited_until__gt=timezone.now() + timedelta(minutes=4))
    assert set(extended.values_list("pk", flat=True)) == set(pks) - {gone, approved}


@pytest.mark.parametrize(
    ("meanwhile", "calls"),
    [(lambda: bus.wake_here(["mine"]), 1), (bus.wake_everyone, 1), (lambda: bus.wake_here(["other"]), 0)],
)
def test_a_subscriber_hears_what_was_woken_since_its_mark(meanwhile, calls):
    bus.wake_here(["mine"])
    mark, heard = bus.mark(), []
    meanwhile()
    with bus.subscribed(lambda: heard.append(True), ["mine"], mark):
        assert len(heard) == calls
