"""The inbox: what waits for me?"""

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
from plans import waiters


@never_cache
def inbox(request: Request) -> HttpResponse:
    return render(request, "approvals/inbox/page.html", _context(Listing(viewer_of(request), request.GET)))


async def inbox_live(request: Request) -> HttpResponse:
    def probe() -> Update | None:
        listing = Listing(Viewer(request.user), request.GET)
        if listing.fingerprint == request.GET.get("seen"):
            return None
        context = _context(listing)
        return Update(render_to_string("approvals/inbox/update.html", context, request), context["live_url"])

    return await live_response(request, probe, [waiters.GATES])


def first_plan_command() -> str:
    return (
        "TOKEN=$(plangate user add my-agent --role agent --token)\n"
        f"curl {settings.PLANGATE_URL}/api/v1/plans \\\n"
        '  -H "Authorization: Bearer $TOKEN" \\\n'
        """  --json '{"goal": "Say hello", "steps": [{"id": "greet", "tool": "send_mail", "args": {"text": "Hi"}}]}'"""
    )


def _context(listing: Listing) -> dict[str, Any]:
    query = listing.query.copy()
    query.pop("seen", None)
    return {
        "listing": listing,
        "query": query,
        "waiting": listing.viewer.waiting,
        "first_url": first_url(listing.viewer),
        "live_url": reverse("inbox-live", query={**query.dict(), "seen": listing.fingerprint}),
        "first_plan": first_plan_command(),
    }
