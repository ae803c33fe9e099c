"""The server's half of a live page. `static/js/live.js` is the other."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from django.http import HttpResponse

from plans import waiters

WAIT_SECONDS = 25


class Update(NamedTuple):
    html: str  # out-of-band swaps
    next_url: str


async def live_response(probe: Callable[[], Update | None], topics: Collection[str]) -> HttpResponse:
    """Answer as soon as `probe` finds that the page has changed, or else with nothing."""
    update = await waiters.wait_for(probe, topics, WAIT_SECONDS)
    headers = {"Cache-Control": "no-store"}
    if update is None:
        return HttpResponse(status=204, headers=headers)
    return HttpResponse(update.html, headers={**headers, "Live-Next": update.next_url})
