"""Sending one request until it is answered."""

import asyncio
import json
import logging
import os
import random
import re
import time
import uuid
from typing import Any, TypeVar

import httpx
import msgspec
from socksio import SOCKSError

from plangate_client._address import DEFAULT_URL, is_this_machine
from plangate_client._trace import trace_headers
from plangate_client.errors import ApiError, DelegationEnded, Unavailable
from plangate_client.models import Problem

T = TypeVar("T")

_ANSWER_SECONDS = 30
_BUSY = (429, 502, 503, 504)

logger = logging.getLogger("plangate_client")


class _Refusal(msgspec.Struct):
    code: str
    message: str
    problems: list[Problem] | None = None
    plan_id: str | None = None
    plan_state: str | None = None


class Connection:
    def __init__(self, url: str | None, token: str | None, retry_for: float) -> None:
        self.url = (url or os.environ.get("PLANGATE_URL") or DEFAULT_URL).rstrip("/")
        token = (token or os.environ.get("PLANGATE_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            hint = "`plangate user add NAME --role agent --token` prints one."
            raise Unavailable("not_configured", f"Set PLANGATE_TOKEN to an agent's token. {hint}")
        self.retry_for = retry_for
        self._http = _http_client(_api_root(self.url), token)

    async def close(self) -> None:
        await self._http.aclose()

    async def get(self, path: str, shape: type[T], **query: Any) -> T:
        given = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request("GET", path, params=given, timeout=_timeout(query.get("wait", 0)))
        return self.read(await self._send(request, repeatable=True), shape)

    async def post(
        self, path: str, body: bytes, *, syntax: str = "json", wait: float = 0, repeatable: bool = True
    ) -> httpx.Response:
        """Every try carries the same key, so the server acts once however many answers are lost."""
        headers = {"Content-Type": f"application/{syntax}", "Idempotency-Key": uuid.uuid4().hex, **trace_headers()}
        request = self._http.build_request("POST", path, content=body, headers=headers, timeout=_timeout(wait))
        return await self._send(request, repeatable=repeatable)

    def read(self, response: httpx.Response, shape: type[T]) -> T:
        if response.is_success:
            return self._parse(response, shape)
        refusal = self._parse(response, _Refusal)
        if refusal.code == "delegation_ended":
            ended = DelegationEnded(refusal.code, refusal.message, status=response.status_code)
            ended.plan_id, ended.plan_state = refusal.plan_id, refusal.plan_state
            raise ended
        raise ApiError(refusal.code, refusal.message, refusal.problems or (), response.status_code)

    def _parse(self, response: httpx.Response, shape: type[T]) -> T:
        try:
            # The standard parser keeps integers of any size exact.
            return msgspec.convert(json.loads(response.content), shape)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            message = f"{self.url} answered {response.status_code}, but not as Plangate does: {error}"
            raise Unavailable("bad_answer", message) from None

    async def _send(self, request: httpx.Request, *, repeatable: bool) -> httpx.Response:
        give_up_at, pause = None, 0.1
        while True:
            try:
                response = await self._send_in_turn(request)
                if response.status_code not in _BUSY:
                    return response
                cause, may_have_arrived = f"it answered {response.status_code}", response.status_code != 429
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                may_have_arrived = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            except SOCKSError as error:  # which httpx lets through
                cause, may_have_arrived = f"the SOCKS proxy failed: {error}", False
            give_up_at = give_up_at or time.monotonic() + self.retry_for
            if time.monotonic() >= give_up_at or (may_have_arrived and not repeatable):
                raise Unavailable("unreachable", f"Plangate cannot be reached at {self.url}: {cause}")
            await asyncio.sleep(pause * random.uniform(0.5, 1))  # noqa: S311 - only spreads the retries
            pause = min(pause * 2, 2)

    async def _send_in_turn(self, request: httpx.Request) -> httpx.Response:
        """Waits out a rate limit. The server has not acted on such a request, so any may be sent again."""
        while True:
            response = await self._http.send(request)
            seconds = response.headers.get("Retry-After", "")
            if response.status_code != 429 or not re.fullmatch(r"[0-9]{1,4}", seconds):
                return response
            if not self.retry_for:
                raise Unavailable("rate_limited", f"The token has used up its rate limit for the next {seconds} s")
            logger.warning("The token has used up its rate limit. Waiting %s s.", seconds)
            await asyncio.sleep(int(seconds) + random.uniform(0.05, 0.5))  # noqa: S311 - only spreads the retries


def _api_root(url: str) -> httpx.URL:
    try:
        root = httpx.URL(f"{url}/api/v1")
        if root.scheme in ("http", "https") and root.host:
            return root
    except httpx.InvalidURL:
        pass
    raise Unavailable("not_configured", f"PLANGATE_URL should look like {DEFAULT_URL}, and is '{url}'.")


def _http_client(root: httpx.URL, token: str) -> httpx.AsyncClient:
    # Long polls must not be able to take the last connection from a heartbeat.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=4)
    # Given a transport, httpx ignores the proxy variables. A proxy would see the token, and look on its own machine.
    direct = httpx.AsyncHTTPTransport(limits=limits) if is_this_machine(root.host) else None
    headers = {"Authorization": f"Bearer {token}"}
    try:
        return httpx.AsyncClient(base_url=root, headers=headers, limits=limits, transport=direct)
    except (ValueError, httpx.InvalidURL):  # whose text can hold the proxy's password
        raise Unavailable(
            "not_configured",
            "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY cannot be read. "
            "A proxy's address begins with http://, https://, socks5:// or socks5h://.",
        ) from None


def _timeout(wait: float) -> httpx.Timeout:
    return httpx.Timeout(_ANSWER_SECONDS + wait, connect=5)
