"""`run.http`: POST the arguments as JSON, and take the answer as the output."""

import ssl
from functools import cache
from typing import Any

import httpx

from ledger.canonical import canonical
from plans.core import reading
from plans.core.policy import Http
from plans.core.problems import InvalidDocument
from plans.core.results import FailureKind, Result
from plans.worker.tools.outcomes import Unavailable, failed, from_environment

# An answer that comes after the step's timeout still settles the doubt, so it is waited for a while longer.
GRACE_SECONDS = 60


def call(http: Http, args: dict[str, Any], key: str, timeout: float) -> Result:
    secrets: set[str] = set()
    try:
        headers = httpx.Headers({name: from_environment(value, secrets) for name, value in http.headers.items()})
        url = httpx.URL(from_environment(http.url, secrets))
    except (httpx.InvalidURL, UnicodeError):
        raise Unavailable("The tool's URL or one of its headers is malformed.") from None
    headers.update({"Content-Type": "application/json", "Idempotency-Key": key})
    limits = httpx.Timeout(timeout + GRACE_SECONDS, connect=min(timeout, 10))
    # Errors are named and never quoted, because their text can hold the address or a header.
    try:
        # A new connection each time: on a reused one, a hang-up would not tell whether the call had arrived.
        with httpx.stream(
            "POST", url, content=canonical(args), headers=headers, timeout=limits, verify=_tls()
        ) as answer:
            body = bytearray()
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > reading.MAX_BYTES:
                    break
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        return failed("retryable", "tool_unavailable", f"No connection could be made ({type(error).__name__}).")
    except (httpx.UnsupportedProtocol, httpx.LocalProtocolError):
        raise Unavailable("The tool's URL or one of its headers is malformed.") from None
    except httpx.HTTPError as error:
        return failed("unknown", "no_answer", f"The call was sent, and no whole answer came ({type(error).__name__}).")
    return _result(answer.status_code, bytes(body), secrets)


def _result(status: int, body: bytes, secrets: set[str]) -> Result:
    if httpx.codes.is_success(status):
        try:
            return Result(status="succeeded", output=reading.read(body, "json") if body.strip() else None)
        except InvalidDocument as error:
            return failed(
                "unknown", "bad_output", f"The tool answered {status} with a body that cannot be used. {error}"
            )
    text = body[:10_000].decode(errors="replace")
    for secret in secrets:  # a service that refuses a key often quotes it
        text = text.replace(secret, "[hidden]")
    kind: FailureKind = "retryable" if status in (429, 503) else "business" if 400 <= status < 500 else "unknown"
    return failed(kind, f"http_{status}", f"The tool answered {status}: {text[:1000].strip()}".removesuffix(": "))


@cache
def _tls() -> ssl.SSLContext:
    """Made once, because loading the certificates takes longer than most calls."""
    return httpx.create_ssl_context()
