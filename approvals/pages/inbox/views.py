"""The inbox: what waits for me?"""

import time
from random import uniform
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.cache import never_cache

from accounts.http import Request
from approvals.pages.gate.card import first_url
from approvals.pages.inbox.listing import Listing
from approvals.pages.live import Update, live_response
from approvals.pages.viewer import Viewer, viewer_of
from plans.wakeups import long_polls, topics

# An inbox that has been updated rests for this long for each one that is open, so that together they ask for a fixed
# share of the processor, however many they are and however fast gates are decided.
REST_SECONDS, LONGEST_REST = 0.5, 12
_watching: set[Request] = set()


@never_cache
def inbox(request: Request) -> HttpResponse:
    return render(request, "approvals/inbox/page.html", _context(Listing(viewer_of(request), request.GET)))


async def inbox_live(request: Request) -> HttpResponse:
    def probe() -> Update | None:
        listing = Listing(Viewer(request.user), request.GET)
        rows, _, around = request.GET.get("seen", "").partition(".")
        if listing.fingerprint == (rows, around):
            return None
        rest = min(REST_SECONDS * (len(_watching) - 1), LONGEST_REST) * uniform(0.6, 1)  # noqa: S311
        context = _context(listing, rest=f"{time.time() + rest:.0f}")
        context["rows_changed"] = listing.fingerprint[0] != rows
        return Update(render_to_string("approvals/inbox/update.html", context, request), context["live_url"])

    until = request.GET.get("rest", "")[:12]
    _watching.add(request)
    try:
        if until.isdecimal() and (seconds := int(until) - time.time()) > 0.5:
            await long_polls.wait_for(lambda: None, [], min(seconds, LONGEST_REST))
        return await live_response(request, probe, [topics.GATES, topics.HALTS])
    finally:
        _watching.discard(request)


def first_plan_command() -> str:
    return (
        "TOKEN=$(plangate user add my-agent --role agent --token)\n"
        f"curl {settings.PLANGATE_URL}/api/v1/plans \\\n"
        '  -H "Authorization: Bearer $TOKEN" \\\n'
        """  --json '{"goal": "Say hello", "steps": [{"id": "greet", "tool": "send_mail", "args": {"text": "Hi"}}]}'"""
    )


def _context(listing: Listing, **live: str) -> dict[str, Any]:
    query = listing.query.copy()
    for name in ("seen", "rest"):
        query.pop(name, None)
    return {
        "listing": listing,
        "query": query,
        "waiting": listing.viewer.waiting,
        "first_url": first_url(listing.viewer),
        "live_url": reverse("inbox-live", query={**query.dict(), "seen": ".".join(listing.fingerprint), **live}),
        "first_plan": first_plan_command(),
    }
