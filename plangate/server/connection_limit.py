"""Accepting connections, but never so many that the process runs out of files."""

import asyncio
import resource
import socket
from collections.abc import Callable, Sized
from contextlib import suppress
from typing import Any, Protocol

from ledger.db.outages import report
from plangate.server.proxy import Application
from plans.wakeups import long_polls

MAX_FILES = 65_536
CONNECTIONS_SHARE = 0.7  # the other files are for the database and for tools
GRACE_SECONDS = 0.25  # for a new connection to send its request
PAUSE_SECONDS = 0.01
ACCEPTED_AT_ONCE = 64


class Droppable(Protocol):
    def drop(self) -> None: ...


# The connections that have no whole request to answer, and when each last sent anything. The earliest is first.
idle_since: dict[Droppable, float] = {}


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (MAX_FILES, 10_240):  # macOS may refuse more than the second, whatever its hard limit
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return


class ConnectionLimiter:
    """asyncio's server accepts every connection, and so can leave the database no file to open."""

    def __init__(self) -> None:
        self.connections: Sized = ()  # those that are open, which the server keeps

    @property
    def is_full(self) -> bool:
        return self._spare <= 0

    @property
    def _spare(self) -> int:
        return int(resource.getrlimit(resource.RLIMIT_NOFILE)[0] * CONNECTIONS_SHARE) - len(self.connections)

    async def accept_for_ever(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol]) -> None:
        loop = asyncio.get_running_loop()
        listener.setblocking(False)
        while True:
            if self.is_full:
                await _free_a_connection()
                continue
            try:
                # Several at once, or under load a person would wait long in the backlog behind many agents.
                clients = [(await loop.sock_accept(listener))[0]]
                with suppress(OSError):
                    while len(clients) < min(ACCEPTED_AT_ONCE, self._spare):
                        clients.append(listener.accept()[0])
                await asyncio.gather(*(loop.connect_accepted_socket(protocol, client) for client in clients))
            except OSError as error:
                report("A connection could not be accepted", error)
                await _free_a_connection()

    def closing_when_full(self, application: Application) -> Application:
        """A client whose wait was ended early would otherwise ask again on the same connection."""

        async def closing(scope: Any, receive: Any, send: Any) -> None:
            async def sending(message: Any) -> None:
                if message["type"] == "http.response.start" and self.is_full:
                    message["headers"] = [*message["headers"], (b"connection", b"close")]
                await send(message)

            await application(scope, receive, sending)

        return closing


async def _free_a_connection() -> None:
    connection, since = next(iter(idle_since.items()), (None, 0))
    if connection and since < asyncio.get_running_loop().time() - GRACE_SECONDS:
        connection.drop()
        await asyncio.sleep(0)
        return
    if connection is None:
        long_polls.release_longest()
    await asyncio.sleep(PAUSE_SECONDS)
