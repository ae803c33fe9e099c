from typing import Any

from django import template
from django.conf import settings

from accounts.models import User
from approvals.notifications.slack.models import SlackLink

register = template.Library()


@register.inclusion_tag("approvals/notifications/slack/link.html", takes_context=True)
def slack_link(context: template.Context, person: User) -> dict[str, Any]:
    """A card about the person's Slack account, for them or an admin. Without Slack it is nothing."""
    if not settings.PLANGATE_SLACK:
        return {}
    is_own = context["user"].pk == person.pk
    link = SlackLink.objects.standing().filter(person=person).first()
    return {"person": person, "link": link, "is_own": is_own, "may_link": is_own and person.is_reviewer}
