from contextlib import ExitStack, suppress
from functools import partial

import pytest
from django.db import transaction

from plans.wakeups import bus, task_queue, topics


@pytest.fixture
def woken(monkeypatch):
    """The names of the subscribers that have been woken, and the tasks that have been queued."""
    woken = []
    monkeypatch.setattr(task_queue, "enqueue", woken.append)
    with ExitStack() as stack:
        for name in "abc":
            stack.enter_context(bus.subscribed(partial(woken.append, name), [name, "all"]))
        yield woken


def test_only_a_commit_wakes_subscribers_and_workers(db, woken, django_capture_on_commit_callbacks):
    task = topics.task(topics.RUN_STEPS, 1)
    with django_capture_on_commit_callbacks(execute=True):
        with suppress(ZeroDivisionError), transaction.atomic():
            bus.wake("b", topics.task(topics.RUN_STEPS, 2))
            raise ZeroDivisionError
        bus.wake("a", task)
        assert woken == []
    assert woken == [task, "a"]


def test_a_subscriber_is_woken_once_for_several_topics(woken):
    bus.wake_here(["a", "all"])
    assert sorted(woken) == ["a", "b", "c"]


def test_the_fallback_wakes_a_few_at_a_time_and_the_longest_unwoken_first(woken):
    bus.wake_overdue(3600, 100)
    assert woken == []
    bus.wake_here(["a"])
    while len(woken) < 4:  # the process may have other subscribers
        before = len(woken)
        bus.wake_overdue(0, 1)
        assert len(woken) <= before + 1
    assert woken == ["a", "b", "c", "a"]
