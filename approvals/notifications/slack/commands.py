"""The slash command, which links and unlinks a Slack account."""

from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.translation import gettext

from approvals.notifications.messages import link
from approvals.notifications.slack import links


def run(account: links.Account, text: str) -> str:
    """Returns the answer, which only its sender sees."""
    page = link(reverse("slack"))
    match text.lower().split():
        case ["link", code]:
            try:
                person = links.answer(code, account)
            except ValidationError as refusal:
                return f"{refusal.message}\n{page}"
            confirm = gettext(
                "Now confirm it in the browser that showed the code. Your presses will then count as {person}."
            ).format(person=person.name)
            undo = gettext("If you are not {person}, or someone gave you this code, send /plangate unlink").format(
                person=person.name
            )
            return f"{confirm}\n{undo}\n{page}"
        case ["unlink"]:
            links.disown(account)
            return gettext("This Slack account is now linked to nobody in Plangate.")
        case _:
            return (
                gettext("To decide from Slack, link your account in Plangate. To undo that, send /plangate unlink")
                + f"\n{page}"
            )
