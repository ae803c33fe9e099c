from typing import Any

from django.conf import settings

from accounts.http import Request
from accounts.passkeys.views import has_unseen_changes
from accounts.unsent_input import take_unsent, typed_words
from approvals.notifications.health import bounced_mail
from approvals.pages.viewer import viewer_of
from plans.models import Plan

# The first part of an address, and the item of the top bar that it belongs to.
_SECTIONS = {"": "inbox", "gates": "inbox", "new": "plans"}


def frame(request: Request) -> dict[str, Any]:
    """What the frame of every page needs."""
    first = request.path_info.split("/")[1]
    return {
        "is_demo": settings.PLANGATE_DEMO,
        "demo_plan": lambda: Plan.objects.visible_to(request.user).order_by("pk").first(),
        "nav_section": _SECTIONS.get(first, first),
        # A template calls this only if it draws the bar, so a fragment pays nothing for it.
        "inbox_count": lambda: viewer_of(request).badge,
        "sees_only_teams": lambda: viewer_of(request).sees_only_teams,
        "passkeys_changed": lambda: has_unseen_changes(request),
        "bounced_mail": lambda: bounced_mail(request.user),
        "typed_words": lambda: typed_words(request),
        "take_unsent": lambda: take_unsent(request),
    }
