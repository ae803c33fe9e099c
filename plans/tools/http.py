"""`run.http`: POST the arguments as JSON, and take the answer as the output."""

import re
import ssl
import time
from functools import cache
from typing import Any

import httpx
from django.utils.http import parse_http_date_safe

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import parsing
from plans.core.base.base_schema import MAX_SECONDS
from plans.core.base.problems import InvalidDocument
from plans.core.plan.results import FailureKind, Result
from plans.core.policy.endpoints import Http
from plans.tools.outcomes import GRACE_SECONDS, CallContext, Unavailable, failed, from_environment, hidden

# Not 503, which a proxy gives after the service has taken the request, nor 302 and 303, which follow a POST that ran.
_KINDS: dict[int, FailureKind] = {
    **dict.fromkeys((408, 421, 425, 429), "retryable"),
    **dict.fromkeys((301, 307, 308, 501, 505, 511), "business"),
}
_TEXT = re.compile(r"text/(?!html|json).+|application/(xml|x-www-form-urlencoded|(?!xhtml).+\+xml)")
_PAGE_OR_JSON = re.compile(r"""\s*(<!doctype\s+html|<html|\{|\[\s*([\[{"]|$))""", re.IGNORECASE)


def call(http: Http, args: dict[str, Any], context: CallContext, idempotent: bool) -> Result:
    secrets: set[str] = set()
    try:
        headers = httpx.Headers({name: from_environment(value, secrets) for name, value in http.headers.items()})
        url = httpx.URL(from_environment(http.url, secrets))
    except (httpx.InvalidURL, UnicodeError):
        raise Unavailable(english("The tool's URL or one of its headers is malformed.")) from None
    headers.update({"Content-Type": "application/json", "Idempotency-Key": context.key})
    limits = httpx.Timeout(context.timeout + GRACE_SECONDS, connect=min(context.timeout, 10))
    # Errors are named and never quoted, because their text can hold the address or a header.
    try:
        # A new connection each time: on a reused one, a hang-up would not tell whether the call had arrived.
        with httpx.stream(
            "POST", url, content=canonical(args), headers=headers, timeout=limits, verify=_tls()
        ) as answer:
            body = bytearray()
            for chunk in answer.iter_bytes():
                body += chunk
                if len(body) > parsing.MAX_BYTES:
                    break
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        return failed(
            "retryable",
            "tool_unavailable",
            english("No connection could be made ({error}).").format(error=type(error).__name__),
        )
    except (httpx.UnsupportedProtocol, httpx.LocalProtocolError):
        raise Unavailable(english("The tool's URL or one of its headers is malformed.")) from None
    except httpx.HTTPError as error:
        return failed(
            "unknown",
            "no_answer",
            english("The call was sent, and no whole answer came ({error}).").format(error=type(error).__name__),
        )
    text = body.decode(answer.encoding or "utf-8", "replace")
    status, wait = answer.status_code, retry_after(answer.headers)
    stated = http.statuses.get(status)
    # A 202 says that the work has been queued, and not that it was done.
    if stated == "succeeded" or (stated is None and answer.is_success and status != httpx.codes.ACCEPTED):
        return _success(answer, text)
    kind = stated or _kind(status, wait, idempotent=idempotent, is_retry=context.is_retry)
    said = hidden(text[:10_000], secrets)[:1000].strip()
    words = english("The tool answered {status}: {body}") if said else english("The tool answered {status}")
    message = words.format(status=status, body=said)
    return failed(kind, f"http_{status}", message, wait)


def _success(answer: httpx.Response, text: str) -> Result:
    raw = text.encode(errors="replace")
    try:
        return Result(status="succeeded", output=parsing.read_output(raw) if text.strip() else None)
    except InvalidDocument as error:
        media_type = answer.headers.get("Content-Type", "text/plain").partition(";")[0].strip().lower()
        # A page is what a proxy or a sign-in form gives in the service's place.
        if _TEXT.fullmatch(media_type) and not _PAGE_OR_JSON.match(text) and len(raw) <= parsing.MAX_BYTES:
            return Result(status="succeeded", output=raw.decode("utf-8-sig"))
        message = (
            english("The tool answered {status_code} with a body that cannot be used.").format(
                status_code=answer.status_code
            )
            + " "
            + str(error)
        )
        return failed("unknown", "bad_output", message)


def _kind(status: int, wait: float | None, *, idempotent: bool, is_retry: bool) -> FailureKind:
    if status == httpx.codes.CONFLICT and (idempotent or is_retry):
        # It may mean that an earlier request with this key is still being worked on.
        return "retryable" if idempotent else "unknown"
    if httpx.codes.is_client_error(status):
        return _KINDS.get(status, "business" if wait is None else "retryable")
    return _KINDS.get(status, "unknown")


def retry_after(headers: httpx.Headers) -> float | None:
    given = headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given):
        return min(float(given), MAX_SECONDS)
    if (then := parse_http_date_safe(given)) is None:
        return None
    now = parse_http_date_safe(headers.get("Date", "")) or time.time()  # by the service's own clock, if it says
    return min(max(then - now, 0), MAX_SECONDS)


@cache
def _tls() -> ssl.SSLContext:
    """Made once, because loading the certificates takes longer than most calls."""
    return httpx.create_ssl_context()
