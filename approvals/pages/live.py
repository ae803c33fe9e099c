"""The server's half of a live page. `static/js/live.js` is the other."""

import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import translation

from accounts.sessions import is_signed_in_as_before
from ledger.db.transactions import release_connection, snapshot
from plans.wakeups import long_polls

WAIT_SECONDS = 25
GIVE_WAY_SECONDS = 0.2
HEAD_START_SECONDS = 0.05  # for the agents that the same change has woken

# One change can wake every open page. Drawn all at once, they would leave no processor for a person who is waiting.
_rendering = threading.Lock()
_awaited: set[HttpRequest] = set()
_answered = threading.Condition()


class Update(NamedTuple):
    html: str  # out-of-band swaps
    next_url: str


def people_first(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Middleware that notes the requests for which a person is waiting, so that live updates can give way."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        path = request.path_info
        if path.endswith("/live/") or (path.startswith("/api/") and not path.endswith("/decisions")):
            return get_response(request)
        _awaited.add(request)
        try:
            return get_response(request)
        finally:
            with _answered:
                _awaited.remove(request)
                _answered.notify()

    return middleware


async def live_response(
    request: HttpRequest, probe: Callable[[], Update | None], topics: Collection[str]
) -> HttpResponse:
    """Answer as soon as `probe` finds that the page has changed, or else with nothing."""

    def in_turn() -> Update | None:
        if _rendering.locked():
            release_connection()
        with _rendering:
            with _answered:
                _answered.wait_for(lambda: not _awaited, GIVE_WAY_SECONDS)
            with snapshot(), translation.override(request.LANGUAGE_CODE):
                return probe()

    update = await long_polls.wait_for(in_turn, topics, WAIT_SECONDS, delay=HEAD_START_SECONDS)
    headers = {"Cache-Control": "no-store"}
    # With nothing, the page asks again, and is judged afresh.
    if update is None or not await sync_to_async(is_signed_in_as_before)(request):
        return HttpResponse(status=204, headers=headers)
    return HttpResponse(update.html, headers={**headers, "Live-Next": update.next_url})
