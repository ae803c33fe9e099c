"""What a request's scheme and host are taken to be, when a proxy stands in front."""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

Application = Callable[[Any, Any, Any], Awaitable[None]]

# These answer to any host name. That is safe: neither makes a link or reads a cookie, and the second needs a token.
_PROBES = ("/healthz", "/metrics")


def behind_proxy(application: Application) -> Application:
    """A request has the public address's scheme unless a trusted proxy says otherwise.

    Were it `http` unless told, a proxy that sends no header would be redirected to `https` for ever.
    """
    public = urlsplit(settings.PLANGATE_URL)
    forwarded = ProxyHeadersMiddleware(application, settings.PLANGATE_TRUSTED_PROXIES)

    async def adjusted(scope: Any, receive: Any, send: Any) -> None:
        scope["scheme"] = public.scheme
        if scope["path"] in _PROBES:
            scope["headers"] = [(name, b"localhost" if name == b"host" else value) for name, value in scope["headers"]]
        await forwarded(scope, receive, send)

    return adjusted
