"""A page with a trial in it. It is sent as it is made, so it shows progress with no script and no stored job."""

import json
from collections.abc import Iterator
from typing import Any

from django.http import StreamingHttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext, gettext_lazy

from accounts.http import Request
from approvals.pages.streaming import download, streamed
from plans.core.policy.document import Policy
from plans.queries.past_decisions import any_were_stopped
from plans.trial.report import DAYS, Trial

MOST_LISTED = 20
UNCONFIRMED = gettext_lazy(
    "It would let calls run that people have stopped. Read them below, and tick the box under them."
)
_HERE = "<!-- trial -->"


def page_with_trial(
    request: Request, policy: Policy, context: dict[str, Any], template: str, status: int = 200
) -> StreamingHttpResponse:
    head, _, foot = render_to_string(template, context, request).partition(_HERE)

    def parts() -> Iterator[str]:
        yield head
        trial = Trial(policy, request.user)
        for done in trial.run():
            bar = '<progress max="{}" value="{}" aria-label="{}"></progress>'
            yield format_html(bar, trial.size, done, gettext("Calls judged"))
        groups = [(group, group.entries[:MOST_LISTED], len(group.entries[MOST_LISTED:])) for group in trial.groups]
        found = {"trial": trial, "groups": groups, "doubts": list(trial.doubts.items()), "days": DAYS}
        yield render_to_string("approvals/admin/trial.html", found) + foot

    response = streamed(request, parts(), "text/html; charset=utf-8")
    response.status_code = status
    return response


def is_confirmed(request: Request, policy: Policy) -> bool:
    """Whether the sender has confirmed just those stopped calls that the policy would let run, as things stand now."""
    if not any_were_stopped():
        return True
    trial = Trial(policy, request.user)
    list(trial.run())
    return trial.confirmation in ("", request.POST.get("confirm"))


def trial_as_file(request: Request, policy: Policy) -> StreamingHttpResponse:
    def parts() -> Iterator[str]:
        trial = Trial(policy)
        yield from (" " for _ in trial.run())  # so that no proxy gives up on it
        yield json.dumps(trial.as_json())

    return download(request, parts(), "plangate-trial.json", "application/json")
