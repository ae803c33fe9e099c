"""What a request's scheme and host are taken to be, when a proxy stands in front."""

import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

Application = Callable[[Any, Any, Any], Awaitable[None]]

_PROBES = ("/healthz", "/metrics")
# An IP address, or a name that public DNS cannot hold, so no web page can rebind it to this server.
_INTERNAL_HOST = re.compile(rb"(\[[\da-f:.]+\]|[\d.]+|[\w-]+|[\w.-]+\.(internal|local|svc))(:\d+)?", re.IGNORECASE)


def behind_proxy(application: Application) -> Application:
    """A request has the public address's scheme unless a trusted proxy says otherwise.

    Were it `http` unless told, a proxy that sends no header would be redirected to `https` for ever.
    """
    public = urlsplit(settings.PLANGATE_URL)
    forwarded = ProxyHeadersMiddleware(application, settings.PLANGATE_TRUSTED_PROXIES)

    async def adjusted(scope: Any, receive: Any, send: Any) -> None:
        scope["scheme"] = public.scheme
        if scope["path"] in _PROBES:
            scope["headers"] = [
                (name, b"localhost" if name == b"host" and _INTERNAL_HOST.fullmatch(value) else value)
                for name, value in scope["headers"]
            ]
        await forwarded(scope, receive, send)

    return adjusted
