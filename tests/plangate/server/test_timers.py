"""A timer sleeps until it may have something to do."""

import queue
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from plangate.server.timers import Timer
from plans.models import Gate
from plans.runtime.base import retry
from plans.runtime.sweep import sweep, wake_workers
from plans.wakeups import bus, topics
from tests.support.api import pay, step


@pytest.fixture
def started():
    stopping = threading.Event()

    def start(seconds, *results):
        runs, left = queue.Queue(), list(results)

        def job():
            runs.put(None)
            return left.pop(0)() if left else None

        timer = Timer(job, seconds, [topics.DUE])
        threading.Thread(target=timer.repeat, args=[stopping], daemon=True).start()
        runs.get(timeout=10)
        return runs

    yield start
    stopping.set()
    bus.wake_here([topics.DUE])


def test_it_runs_again_after_a_failure_at_the_time_it_names_and_when_woken_and_not_otherwise(started):
    runs = started(0.001, lambda: 1 / 0, lambda: timezone.now() + timedelta(seconds=0.02))
    runs.get(timeout=10)
    runs.get(timeout=10)
    with pytest.raises(queue.Empty):
        runs.get(timeout=0.1)
    bus.wake_here([topics.WRITTEN])
    runs.get(timeout=10)


def test_only_an_urgent_topic_cuts_its_rest_short(started):
    runs = started(3600)
    bus.wake_here([topics.DUE])
    runs.get(timeout=10)
    bus.wake_here([topics.WRITTEN])
    with pytest.raises(queue.Empty):
        runs.get(timeout=0.1)


def test_with_nothing_due_the_sweep_is_one_statement_that_names_the_next_time(api, django_assert_num_queries):
    assert (sweep(), wake_workers()) == (None, None)
    api.submit([pay("p")])
    due_at = Gate.objects.get().due_at
    with django_assert_num_queries(1):
        assert sweep() == due_at


def test_a_change_that_leaves_steps_due_wakes_the_sweep(api, monkeypatch, django_capture_on_commit_callbacks):
    woken = []
    with bus.subscribed(lambda: woken.append(True), [topics.DUE]), django_capture_on_commit_callbacks(execute=True):
        plan = api.submit([step("a"), *(step(n, after=["a"]) for n in range(50))])
        claim = plan.claim()
    assert not woken
    monkeypatch.setattr(retry, "SLICE_SECONDS", 0)
    with bus.subscribed(lambda: woken.append(True), [topics.DUE]), django_capture_on_commit_callbacks(execute=True):
        plan.finish(claim)
    assert woken
