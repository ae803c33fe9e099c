"""HTTP/1.1, with limits on what a connection can hold before anyone has shown a token."""

import asyncio
import resource
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from plans import waiters

MAX_HEAD_BYTES = 64 * 1024
ARRIVAL_SECONDS = 20
SLOWEST_BODY = 10 * 1024  # bytes of a body that earn one second more
ACCEPTED_AT_ONCE = 16

_UNREAD = 3 * ACCEPTED_AT_ONCE  # the newest connections may be silent only because they have not been read yet
_MOST_FILES = 65_536

# The connections that have no whole request to answer, the longest silent first.
_silent: dict["BoundedHttp", None] = {}


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_MOST_FILES, 10_240):  # macOS may refuse more than the second, whatever its hard limit
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return


def _most_connections() -> int:
    """The other files are for the database and for tools."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4 - _UNREAD


class BoundedHttp(HttpToolsProtocol):
    """httptools gathers an address, headers or trailers of any length, and uvicorn waits for them for ever."""

    _gathered = 0
    _earned = 0.0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        _silent[self] = None
        self._start_clock(ARRIVAL_SECONDS)
        if len(self.connections) > _most_connections():
            if len(_silent) > _UNREAD:
                next(iter(_silent))._drop()
            else:
                waiters.release_longest()

    def connection_lost(self, exc: Exception | None) -> None:
        _silent.pop(self, None)
        self._stop_clock()
        self._unset_keepalive_if_required()  # or it keeps this object until it fires
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self in _silent:
            _silent[self] = _silent.pop(self)
            if not self._deadline:  # even for blank lines, which begin no request and yet end the keep-alive's timer
                self._start_clock(ARRIVAL_SECONDS)
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The address and headers may be at most {MAX_HEAD_BYTES // 1024} KB.")

    def on_headers_complete(self) -> None:
        self._gathered = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        self._earned += len(body) / SLOWEST_BODY
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.cycle.response_complete:
            _silent.pop(self, None)
            self._stop_clock()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete or self.cycle.more_body:  # `cycle` may be a request that was sent ahead
            _silent[self] = None
            if not (self.cycle.response_complete or self._deadline):
                self._start_clock(ARRIVAL_SECONDS)

    def _start_clock(self, seconds: float) -> None:
        self._earned, self._deadline = 0, self.loop.call_later(seconds, self._time_is_up)

    def _stop_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _time_is_up(self) -> None:
        if self._earned >= 1:
            self._start_clock(min(self._earned, ARRIVAL_SECONDS))
        else:
            self._drop()

    def _drop(self) -> None:
        _silent.pop(self, None)
        self.connections.discard(self)
        self.transport.abort()  # `close` would wait for a client that does not read
