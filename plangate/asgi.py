"""The ASGI application: Django, behind a limit on the size of a request."""

import json
import os
from typing import Any

import django

from plangate.server.handler import Handler
from plangate.server.proxy import behind_proxy
from plans.core.base.parsing import MAX_BYTES

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "plangate.settings")

# A client that is cut off while it sends sees a reset and not the answer, so a body this long is heard out.
_DISCARD_AT_MOST = 10 * MAX_BYTES
_TOO_LARGE = {"code": "too_large", "message": f"A request may be at most {MAX_BYTES // 2**20} MB."}

django.setup(set_prefix=False)
_django = behind_proxy(Handler())


class _TooLarge(Exception):
    pass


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
        await _django(scope, counted, send)
    except _TooLarge:
        headers = [(b"content-type", b"application/json"), (b"connection", b"close")]  # or uvicorn reads on for ever
        await send({"type": "http.response.start", "status": 413, "headers": headers})
        await send({"type": "http.response.body", "body": json.dumps(_TOO_LARGE).encode()})
