"""The slash command, which links and unlinks a Slack account."""

from django.core.exceptions import ValidationError
from django.urls import reverse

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
            return (
                f"Now confirm it in the browser that showed the code. Your presses will then count as {person.name}.\n"
                f"If you are not {person.name}, or someone gave you this code, send /plangate unlink\n{page}"
            )
        case ["unlink"]:
            links.disown(account)
            return "This Slack account is now linked to nobody in Plangate."
        case _:
            return f"To decide from Slack, link your account in Plangate. To undo that, send /plangate unlink\n{page}"
