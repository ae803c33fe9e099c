"""The server's half of a live page. `static/js/live.js` is the other."""

import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from django.http import HttpResponse

from ledger.transactions import release_connection
from plans import waiters

WAIT_SECONDS = 25

# One change can wake every open page. Drawn all at once, they would leave no processor for a person who is waiting.
_rendering = threading.Lock()


class Update(NamedTuple):
    html: str  # out-of-band swaps
    next_url: str


async def live_response(probe: Callable[[], Update | None], topics: Collection[str]) -> HttpResponse:
    """Answer as soon as `probe` finds that the page has changed, or else with nothing."""

    def in_turn() -> Update | None:
        if _rendering.locked():
            release_connection()
        with _rendering:
            return probe()

    update = await waiters.wait_for(in_turn, topics, WAIT_SECONDS)
    headers = {"Cache-Control": "no-store"}
    if update is None:
        return HttpResponse(status=204, headers=headers)
    return HttpResponse(update.html, headers={**headers, "Live-Next": update.next_url})
