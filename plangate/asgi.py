"""The ASGI application: Django, on threads that are kept, behind a limit on the size of a request."""

import json
import os
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from django.core.asgi import get_asgi_application

from plangate.server.proxy import behind_proxy
from plans.core.reading import MAX_BYTES

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "plangate.settings")

# A client that is cut off while it sends sees a reset and not the answer, so a body this long is heard out.
_DISCARD_AT_MOST = 10 * MAX_BYTES
_TOO_LARGE = {"code": "too_large", "message": f"A request may be at most {MAX_BYTES // 2**20} MB."}

_django = behind_proxy(get_asgi_application())

_idle_threads: deque[ThreadPoolExecutor] = deque(maxlen=8)


class _TooLarge(Exception):
    pass


@asynccontextmanager
async def _kept_thread() -> AsyncIterator[None]:
    """Django would give each request a new thread, and so a new SQLite connection, which costs more than most views."""
    thread = _idle_threads.pop() if _idle_threads else ThreadPoolExecutor(1, "request")
    try:
        async with ThreadSensitiveContext(executor=thread):
            yield
    finally:
        thread.submit(_idle_threads.append, thread)  # behind any work that a request which was cut off left running


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    """Django reads a body of any size to disk before it looks at it."""
    size = 0

    async def counted() -> Any:
        nonlocal size
        while True:
            message = await receive()
            size += len(message.get("body", b""))
            if size <= MAX_BYTES:
                return message
            if size > _DISCARD_AT_MOST or not message.get("more_body"):
                raise _TooLarge

    try:
        async with _kept_thread():
            await _django(scope, counted, send)
    except _TooLarge:
        headers = [(b"content-type", b"application/json"), (b"connection", b"close")]  # or uvicorn reads on for ever
        await send({"type": "http.response.start", "status": 413, "headers": headers})
        await send({"type": "http.response.body", "body": json.dumps(_TOO_LARGE).encode()})
