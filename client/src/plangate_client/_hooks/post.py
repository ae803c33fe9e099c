"""One HTTP POST that follows no redirect, which would take the token along.

The hook starts anew for each call of an assistant, and importing `http.client` would be half of its time. So it is
used only to go through a proxy. An answer that is misread here is not Plangate's JSON, and so refuses the call.
"""

import os
import socket
from io import BufferedReader
from urllib.parse import SplitResult, quote, urlsplit

Response = tuple[int, dict[str, str], bytes]  # the status, the headers by their names in lower case, and the body


def post(url: str, headers: dict[str, str], body: bytes) -> Response:
    """Raises OSError if no whole answer comes."""
    parts = urlsplit(url)
    return _through_proxy(url, headers, body) if _may_have_proxy(parts) else _directly(parts, headers, body)


def _may_have_proxy(parts: SplitResult) -> bool:
    if not any(name.lower() == f"{parts.scheme}_proxy" for name in os.environ):
        return False
    from plangate_client._address import is_this_machine

    return not is_this_machine(parts.hostname or "")


def _directly(parts: SplitResult, headers: dict[str, str], body: bytes) -> Response:
    host, is_secure = parts.hostname or "", parts.scheme == "https"
    # Given as text, even a plain name would load the codec for international ones.
    name = host.encode("ascii" if host.isascii() else "idna").decode()
    authority = (f"[{name}]" if ":" in name else name) + (f":{parts.port}" if parts.port else "")
    headers = {"Host": authority, "Connection": "close", "Content-Length": str(len(body)), **headers}
    lines = [f"POST {quote(parts.path, '/%')}?{parts.query} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
    link = socket.create_connection((name.encode(), parts.port or (443 if is_secure else 80)))  # type: ignore[arg-type]
    if is_secure:
        import ssl

        link = ssl.create_default_context().wrap_socket(link, server_hostname=name)
    with link, link.makefile("rb") as answer:
        link.sendall("\r\n".join(lines).encode() + body)
        try:
            return _read(answer)
        except (ValueError, LookupError):
            raise ConnectionError("the answer was cut short, or is not HTTP") from None


def _read(answer: BufferedReader) -> Response:
    status = int(answer.readline().split()[1])
    fields = (line.decode("latin-1").split(":", 1) for line in iter(answer.readline, b"\r\n"))
    headers = {name.lower(): value.strip() for name, value in fields}
    if headers.get("transfer-encoding") == "chunked":
        body = b""
        while size := int(answer.readline().partition(b";")[0], 16):
            body += answer.read(size + 2)[:size]
    else:
        body = answer.read(length := int(headers.get("content-length", -1)))
        if len(body) < length:
            raise ValueError
    return status, headers, body


def _through_proxy(url: str, headers: dict[str, str], body: bytes) -> Response:
    from http.client import HTTPException
    from urllib import request

    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler):
        opener.add_handler(handler())
    try:
        with opener.open(request.Request(url, body, headers)) as response:  # noqa: S310 - the opener knows only HTTP
            return response.status, {name.lower(): value for name, value in response.getheaders()}, response.read()
    except HTTPException as error:
        raise ConnectionError(error) from None
