"""HTTP/1.1, with limits on what a connection can hold before anyone has shown a token."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024
ARRIVAL_SECONDS = 20
SLOWEST_BODY = 10 * 1024  # bytes of a body that earn one second more

# The connections that have no whole request to answer, and since when each has been silent. The longest is first.
silent: dict["BoundedHttp", float] = {}


class BoundedHttp(HttpToolsProtocol):
    """httptools gathers an address, headers or trailers of any length, and uvicorn waits for them for ever."""

    _gathered = 0
    _earned = 0.0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        silent[self] = self.loop.time()
        self._start_clock(ARRIVAL_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        silent.pop(self, None)
        self._stop_clock()
        self._unset_keepalive_if_required()  # or it keeps this object until it fires
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self in silent:
            del silent[self]
            silent[self] = self.loop.time()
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
            silent.pop(self, None)
            self._stop_clock()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete or self.cycle.more_body:  # `cycle` may be a request that was sent ahead
            silent[self] = self.loop.time()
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
            self.drop()

    def drop(self) -> None:
        silent.pop(self, None)
        self.transport.abort()  # `close` would wait for a client that does not read
