"""Django's ASGI handler, arranged so that a request has a thread only while it computes.

The middleware and an ordinary view run in one trip to a thread. An async view is a long poll: the middleware runs once
to let it in, the view waits in the event loop, and the middleware runs again on its answer.
"""

from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.core.signals import request_started
from django.db import close_old_connections, reset_queries
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from plans.threads import Lane, threads

PER_CALLER = 8

_REQUESTS = Lane(128, threads)
# Apart, so that a crowd of waiters that wake together stands in nobody else's way.
_AGENTS_POLLS = Lane(2 * PER_CALLER, threads)
_PAGES_POLLS = Lane(4, threads)

_callers: WeakValueDictionary[Hashable, Lane] = WeakValueDictionary()
_own_lane: ContextVar[Lane] = ContextVar("own_lane")


class Deferred(HttpResponse):
    """What the middleware is shown in place of a long poll's answer. It is never sent."""

    def __init__(self, view: Callable[[], Awaitable[HttpResponseBase]]) -> None:
        super().__init__()
        self.view = view


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        # They would cost each request a trip, and the threads see to their own connections.
        request_started.disconnect(close_old_connections)
        request_started.disconnect(reset_queries)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        _own_lane.set(lane := Lane(1, _REQUESTS))
        async with ThreadSensitiveContext(executor=lane):
            await super().__call__(scope, receive, send)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        lane = _own_lane.get()
        lane.outer = _share_of(_REQUESTS, request)
        response = await sync_to_async(self.get_response)(request)
        if not isinstance(response, Deferred):
            return response
        lane.outer = _share_of(_AGENTS_POLLS if request.path_info.startswith("/api/") else _PAGES_POLLS, request)
        outcome: Future[HttpResponseBase] = Future()
        try:
            outcome.set_result(await response.view())
        except Exception as error:
            outcome.set_exception(error)
        vars(request)["_answered"] = outcome, request.user, request.session
        return await sync_to_async(self.get_response)(request)

    def make_view_atomic(self, view: Any) -> Any:
        """Django's last hook before it calls a view."""
        if iscoroutinefunction(view):
            return lambda *args, **kwargs: Deferred(partial(view, *args, **kwargs))
        return super().make_view_atomic(view)

    def _get_response(self, request: HttpRequest) -> HttpResponseBase:
        if answered := vars(request).pop("_answered", None):
            outcome, request.user, request.session = answered  # the middleware has just replaced them
            return outcome.result()  # type: ignore[no-any-return]
        return super()._get_response(request)  # type: ignore[misc, no-any-return]


def _share_of(lane: Lane, request: HttpRequest) -> Lane:
    """The caller's part of the lane. Nobody has checked who they are yet, so they go by what they show."""
    caller = request.META.get("HTTP_AUTHORIZATION") or request.META.get("HTTP_COOKIE") or request.path_info
    return _callers.setdefault((lane, caller), Lane(PER_CALLER, lane))
