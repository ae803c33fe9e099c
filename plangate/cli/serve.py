"""The commands that keep running."""

import ctypes
import gc
import os
import platform
import signal
import socket
import threading
from collections.abc import Callable
from itertools import chain, count
from types import FrameType

import click
from django.conf import settings
from django.db import connection

from plangate.cli.database import set_up
from plangate.demo.environment import isolate
from plangate.home import ADDRESS_FILE, StartError, prepared_home

_M_ARENA_MAX = -8


@click.command()
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--demo", is_flag=True, help="Serve an invented shop with scripted agents, in a data folder of its own.")
def serve(port: int, host: str, demo: bool) -> None:
    """Serve the pages and the API, and run the timers. With the embedded broker, also run tools."""
    _share_one_heap()
    listener = _listen(host, port)
    if demo:
        isolate(prepared_home() / "demo")
        os.environ["PLANGATE_DEMO"] = "1"
    _settle_address(host, listener.getsockname()[1])
    set_up()
    from ledger.keys import signer
    from plangate.server import broker, http

    broker.require_usable()
    signer()  # a missing key should stop the start, and not the first approval
    on_ready = _demo_tour(listener) if demo else _greeting()
    connection.close()
    http.run(listener, on_ready)


@click.command()
def worker() -> None:
    """Run tools and timers, for a real broker. Any number may run."""
    _share_one_heap()
    set_up()
    from ledger.keys import signer
    from plangate.server import broker
    from plangate.server.background import Background

    broker.require_reachable()
    signer()
    connection.close()
    stopping = threading.Event()

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)  # the next one ends the process at once
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    background = Background(with_worker=True)
    background.start()
    gc.freeze()
    click.echo("The worker is running.")
    while not stopping.wait(1):  # a signal that lands on another thread does not interrupt the wait
        pass
    background.stop()


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, which stay large after a busy spell. The GIL leaves them no gain."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise StartError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another with --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms behind its head
    return listener


def _settle_address(host: str, port: int) -> None:
    """Leave the address where the settings find it, here and in later commands that print links."""
    everywhere = host in ("0.0.0.0", "::")  # noqa: S104
    if everywhere and not os.environ.get("PLANGATE_URL"):
        os.environ.setdefault("PLANGATE_ALLOWED_HOSTS", "*")
    # WebAuthn refuses an IP address. But a provider of single sign-on knows the address exactly, so there it stays.
    is_local = host in ("127.0.0.1", "::1") and not os.environ.get("PLANGATE_OIDC_ISSUER")
    name = "localhost" if everywhere or is_local else f"[{host}]" if ":" in host else host
    (prepared_home() / ADDRESS_FILE).write_text(os.environ.get("PLANGATE_URL") or f"http://{name}:{port}")


def _demo_tour(listener: socket.socket) -> Callable[[], None]:
    from plangate.demo.tour import Tour

    return Tour(listener).begin


def _greeting() -> Callable[[], None]:
    link = _first_link()

    def greet() -> None:
        click.echo(f"Plangate is serving at {settings.PLANGATE_URL}")
        if link:
            click.echo(f"Sign in with this one-time link: {link}")

    return greet


def _first_link() -> str | None:
    """A way in, until an admin has signed in."""
    from accounts.links import issue_link
    from accounts.models import Role, User
    from accounts.users import add_user

    admins = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk")
    if admins.filter(last_login__isnull=False).exists():
        return None
    names = chain(["admin"], (f"admin{n}" for n in count(2)))
    free_name = next(name for name in names if not User.objects.filter(name__iexact=name).exists())
    return issue_link(None, admins.filter(sso_subject="").first() or add_user(None, free_name, Role.ADMIN))
