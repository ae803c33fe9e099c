from collections import deque

import pytest

from accounts.models import User
from approvals import tasks
from approvals.notifications import actions, timers
from approvals.notifications.models import Topic
from approvals.notifications.notices import store_reminders
from tests.approvals.notifications.support import Mailbox


@pytest.fixture
def mailbox(settings):
    with Mailbox() as box:
        settings.EMAIL_ENABLED = True
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", box.port
        yield box


@pytest.fixture
def subscribe(api, mailbox):
    def subscribe(*names, topics=Topic.values):
        for name in names:
            actions.subscribe(User.objects.get(name=name), f"{name}@example.com", topics)

    return subscribe


@pytest.fixture
def later(api, monkeypatch):
    """Moves the clock on, runs the timers, and does in this thread what they ask of the workers."""
    queue, by_name = deque(), {timers.GATHER: tasks.gather, timers.DELIVER: tasks.deliver}
    for module in (timers, tasks):
        monkeypatch.setattr(module, "wake", queue.append)

    def later(seconds=4):
        api.wait(seconds)
        store_reminders()
        timers.wake_workers()
        while queue:
            name, args = queue.popleft()
            by_name[name](*args)

    return later
