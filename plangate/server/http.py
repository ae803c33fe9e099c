"""The HTTP server."""

import gc
import signal
import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn
from django.conf import settings
from django.db import connection
from django.urls import get_resolver

from plangate.asgi import application
from plangate.server.background import Background
from plangate.server.connection_limit import ConnectionLimiter
from plangate.server.uvicorn_internals import Server
from plans.wakeups import bus, long_polls


def run(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM, and then let running calls finish."""
    get_resolver().check()  # imports the views now, and not in the first request
    background = Background(with_worker=settings.EMBEDDED_BROKER)
    background.start()
    if connection.vendor == "postgresql":
        threading.Thread(target=bus.listen, name="listener", daemon=True).start()
    if settings.PLANGATE_SLACK:
        from approvals.notifications.slack import socket_mode  # needs the extra

        socket_mode.start()
    # uvicorn raises the signal again when it has stopped, which would end the process in the middle of a call.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _exit_at_next)
    gc.freeze()  # or every full collection walks all that was imported, in the middle of some request
    _server(on_ready).run([listener])
    background.stop()


def _server(on_ready: Callable[[], None]) -> Server:
    limiter = ConnectionLimiter()
    config = uvicorn.Config(
        limiter.closing_when_full(application),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # an address can hold a sign-in link
        server_header=False,
        proxy_headers=False,  # `plangate.server.proxy` decides whom to believe
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    ready = threading.Thread(target=on_ready, name="ready", daemon=True)
    return Server(config, limiter, on_started=ready.start, on_stopping=long_polls.release_all)


def _exit_at_next(number: int, frame: FrameType | None) -> None:
    """Let the next such signal end the process at once."""
    signal.signal(number, signal.SIG_DFL)
