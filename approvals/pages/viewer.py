"""What the top bar and a page both ask about the person who is looking, worked out once for each request."""

from datetime import datetime
from functools import cached_property

from django.utils import timezone

from accounts.http import Request
from accounts.models import User
from approvals.inbox import Inbox
from plans.core.policy import Policy
from plans.policies import in_force


class Viewer:
    def __init__(self, person: User) -> None:
        self.person = person
        self.now: datetime = timezone.now()

    @cached_property
    def policy(self) -> Policy:
        return in_force().policy

    @cached_property
    def inbox(self) -> Inbox:
        return Inbox(self.person, self.policy, self.now)

    @cached_property
    def waiting(self) -> list[int]:
        """The gates that wait for this person, most urgent first."""
        return self.inbox.waiting() if self.person.is_reviewer else []


def viewer_of(request: Request) -> Viewer:
    viewer: Viewer = vars(request).setdefault("_viewer", Viewer(request.user))
    return viewer
