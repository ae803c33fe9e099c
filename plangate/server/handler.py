"""Django's ASGI handler, arranged so that a request has a thread only while it computes.

The middleware and an ordinary view run in one trip to a thread. An async view is a long poll: the middleware runs once
to let it in, the view waits in the event loop, and the middleware runs again on its answer.

Django's own handler gives each request a thread for its whole life, or else makes a trip for each middleware. It has no
setting for this, so `Handler` uses three methods that are public but not documented: `load_middleware`, `get_response`
and `get_response_async`. That is why `pyproject.toml` holds Django to one feature release.
"""

from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from plans.threads import BoundedExecutor, threads

PER_CALLER = 8

_REQUESTS = BoundedExecutor(128, threads)
# Apart, so that long polls which wake together delay no other request.
_AGENTS_POLLS = BoundedExecutor(2 * PER_CALLER, threads)
_PAGES_POLLS = BoundedExecutor(4, threads)

_callers: WeakValueDictionary[Hashable, BoundedExecutor] = WeakValueDictionary()
_own_executor: ContextVar[BoundedExecutor] = ContextVar("own_executor")
_long_poll: ContextVar["_LongPoll | None"] = ContextVar("long_poll", default=None)


@dataclass
class _LongPoll:
    """What passes between `Handler` and `LongPolls` about one request. It stays empty for an ordinary view."""

    view: Callable[[], Awaitable[HttpResponseBase]] | None = None
    answer: Callable[[], HttpResponseBase] | None = None


class Deferred(HttpResponse):
    """What the middleware is shown in place of a long poll's answer. It is never sent."""


class LongPolls:
    """The last middleware. It hands an async view to `Handler`, and later brings its answer back in."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        poll = _long_poll.get()
        return poll.answer() if poll and poll.answer else self._get_response(request)

    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Deferred | None:
        if (poll := _long_poll.get()) and iscoroutinefunction(view):
            poll.view = partial(view, request, *args, **kwargs)
            return Deferred()
        return None


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        # They would cost each request a trip, and the threads see to their own connections.
        request_started.disconnect(close_old_connections)
        request_started.disconnect(reset_queries)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        _own_executor.set(executor := BoundedExecutor(1, _REQUESTS))
        async with ThreadSensitiveContext(executor=executor):
            await super().__call__(scope, receive, send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        executor = _own_executor.get()
        executor.outer = _share_of(_REQUESTS, request)
        _long_poll.set(poll := _LongPoll())
        response = await sync_to_async(self.get_response)(request)
        if not (poll.view and isinstance(response, Deferred)):
            return response
        executor.outer = _share_of(_AGENTS_POLLS if request.path_info.startswith("/api/") else _PAGES_POLLS, request)
        outcome: Future[HttpResponseBase] = Future()
        try:
            outcome.set_result(await poll.view())
        except Exception as error:
            outcome.set_exception(error)
        user, session = request.user, request.session

        def answer() -> HttpResponseBase:
            request.user, request.session = user, session  # the middleware has just replaced them
            return outcome.result()

        poll.answer = answer
        return await sync_to_async(self.get_response)(request)


def _share_of(executor: BoundedExecutor, request: HttpRequest) -> BoundedExecutor:
    """The caller's part of the executor. They are not authenticated yet, so their credential is the key."""
    caller = request.META.get("HTTP_AUTHORIZATION") or request.META.get("HTTP_COOKIE") or request.path_info
    return _callers.setdefault((executor, caller), BoundedExecutor(PER_CALLER, executor))
