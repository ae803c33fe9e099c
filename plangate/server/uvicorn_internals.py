"""All that leans on uvicorn's internals, which is why `pyproject.toml` holds it to one minor version.

uvicorn has no setting for the size of a request's head under httptools, or for the time in which a request must arrive.
Its `limit_concurrency` answers 503 only after accepting, so it neither spares files nor lets a newcomer in.
"""

import asyncio
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from plangate.server.connection_limit import ConnectionLimiter, idle_since

MAX_HEAD_BYTES = 64 * 1024
ARRIVAL_SECONDS = 20
MIN_BODY_RATE = 10 * 1024  # each so many bytes of a body add a second


class Server(uvicorn.Server):
    """Leaves accepting to `limiter`."""

    def __init__(
        self,
        config: uvicorn.Config,
        limiter: ConnectionLimiter,
        on_started: Callable[[], None],
        on_stopping: Callable[[], None],
    ) -> None:
        super().__init__(config)
        self._limiter, self._on_started, self._on_stopping = limiter, on_started, on_stopping
        limiter.connections = self.server_state.connections

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        assert sockets
        protocol = partial(BoundedHttpProtocol, self.config, self.server_state, {})
        self._accepting = asyncio.create_task(self._limiter.accept_for_ever(sockets[0], protocol))
        self._on_started()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._on_stopping()
        await super().shutdown(sockets)


class BoundedHttpProtocol(HttpToolsProtocol):
    """httptools gathers an address, headers or trailers of any length, and uvicorn waits for them for ever."""

    _head_bytes = 0
    _extra_seconds = 0.0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        idle_since[self] = self.loop.time()
        self._start_timeout(ARRIVAL_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        idle_since.pop(self, None)
        self._cancel_timeout()
        super().connection_lost(None)  # after an error it would leave its keep-alive timer, which holds this object

    def data_received(self, data: bytes) -> None:
        if self in idle_since:
            del idle_since[self]
            idle_since[self] = self.loop.time()
            if not self._deadline:  # even for blank lines, which begin no request and yet end the keep-alive's timer
                self._start_timeout(ARRIVAL_SECONDS)
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The address and headers may be at most {MAX_HEAD_BYTES // 1024} KB.")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._extra_seconds += len(body) / MIN_BODY_RATE
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.cycle.response_complete:
            idle_since.pop(self, None)
            self._cancel_timeout()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete or self.cycle.more_body:  # `cycle` may be a request that was sent ahead
            idle_since[self] = self.loop.time()
            if not (self.cycle.response_complete or self._deadline):
                self._start_timeout(ARRIVAL_SECONDS)

    def _start_timeout(self, seconds: float) -> None:
        self._extra_seconds, self._deadline = 0, self.loop.call_later(seconds, self._on_timeout)

    def _cancel_timeout(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _on_timeout(self) -> None:
        if self._extra_seconds >= 1:
            self._start_timeout(min(self._extra_seconds, ARRIVAL_SECONDS))
        else:
            self.drop()

    def drop(self) -> None:
        idle_since.pop(self, None)
        self.transport.abort()  # `close` would wait for a client that does not read
