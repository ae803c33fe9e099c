"""What the top bar and a page both ask about the person who is looking, worked out once for each request."""

from datetime import datetime
from functools import cache

from django.utils import timezone
from django.utils.functional import cached_property

from accounts.http import Request
from accounts.models import User
from approvals.queries.inbox import MOST_COUNTED, Inbox, count_waiting
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.models.in_force import in_force


class Viewer:
    def __init__(self, person: User) -> None:
        self.person = person
        self.now: datetime = timezone.now()
        self.sees_gate = cache(lambda pk: Gate.objects.visible_to(person).filter(pk=pk).exists())

    @cached_property
    def policy(self) -> Policy:
        return in_force().policy

    @property
    def sees_only_teams(self) -> bool:
        return self.policy.has_teams and not self.person.is_admin

    @cached_property
    def inbox(self) -> Inbox:
        return Inbox(self.person, self.policy, self.now)

    @cached_property
    def waiting(self) -> list[int]:
        """The gates that wait for this person, in the inbox's order."""
        return self.inbox.waiting() if self.person.is_reviewer else []

    @property
    def badge(self) -> str:
        """Their number, for the top bar."""
        has_read_them = "inbox" in vars(self) or not self.person.is_reviewer
        count = len(self.waiting) if has_read_them else count_waiting(self.person, self.policy, self.now)
        return f"{MOST_COUNTED}+" if count > MOST_COUNTED else f"{count or ''}"


def viewer_of(request: Request) -> Viewer:
    viewer: Viewer = vars(request).setdefault("_viewer", Viewer(request.user))
    return viewer
