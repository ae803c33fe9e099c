"""Every refusal as `{code, message}`."""

import logging
from collections.abc import Callable
from typing import Any

from django.core import exceptions
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from accounts.rate_limits import RateLimited
from ledger.db.outages import DATABASE_ERRORS, report_database
from plangate.monitoring.requests import route_of
from plans.core.base.problems import InvalidDocument, errors, spell
from plans.errors import Refusal

logger = logging.getLogger(__name__)


def install(api: NinjaAPI) -> None:
    for kind in (Exception, Http404, HttpError, AuthenticationError, ValidationError):
        api.add_exception_handler(kind, _handle)  # type: ignore[arg-type]


def answer(status: int, code: str, message: str, **more: Any) -> HttpResponse:
    return JsonResponse({"code": code, "message": message, **more}, status=status)


def unauthenticated() -> HttpResponse:
    response = answer(401, "unauthenticated", "Send a valid token, as `Authorization: Bearer TOKEN`.")
    response["WWW-Authenticate"] = "Bearer"
    return response


def in_json(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware for the refusals that Django and Ninja make before a route is reached."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code not in (400, 405) or not request.path_info.startswith("/api/"):
            return response
        if response.status_code == 400:
            return answer(400, "bad_request", "Plangate does not answer to this host name, or cannot read the request.")
        refusal = answer(405, "method_not_allowed", f"This route takes {response['Allow']}.")
        refusal["Allow"] = response["Allow"]
        return refusal

    return middleware


def unavailable(error: Exception) -> HttpResponse:
    report_database(error)
    response = answer(503, "unavailable", "The database is not available, or its disk is full. Try again later.")
    response["Retry-After"] = 2
    return response


def _handle(request: HttpRequest, error: Exception) -> HttpResponse:
    match error:
        case Refusal():
            return answer(error.status, error.code, error.message, **error.details)
        case InvalidDocument():
            problems = [problem.as_json() for problem in error.problems]
            return answer(422, errors(error.problems)[0].code, str(error), problems=problems)
        case AuthenticationError():
            return unauthenticated()
        case RateLimited():
            response = answer(429, "rate_limited", str(error))
            response["Retry-After"] = error.retry_after
            return response
        case HttpError() if isinstance(error.__cause__, InvalidDocument):  # Ninja wraps what its parser raises
            return _handle(request, error.__cause__)
        case ValidationError():
            return answer(422, "invalid_request", " ".join(map(_sentence, error.errors[:20])))
        case exceptions.ValidationError():
            taken = getattr(error, "code", None) == "name_taken"
            return answer(409 if taken else 422, "name_taken" if taken else "invalid_request", " ".join(error.messages))
        case exceptions.TooManyFieldsSent():
            return answer(422, "invalid_request", "The address has too many parameters.")
        case exceptions.PermissionDenied():
            return answer(403, "forbidden", str(error))
        case Http404():
            return answer(404, "not_found", str(error))
        case _ if isinstance(error, DATABASE_ERRORS):
            return unavailable(error)
    logger.error("%s %s failed", request.method, route_of(request), exc_info=error)
    return answer(500, "server_error", "Something went wrong in Plangate. The server's log has the details.")


def _sentence(detail: dict[str, Any]) -> str:
    place = tuple(part for part in detail["loc"] if part not in ("body", "query", "path", "paging"))
    text = (
        "This is not a known key"
        if detail["type"] == "extra_forbidden"
        else detail["msg"].removeprefix("Value error, ")
    )
    return f"{spell(place) or 'The body'}: {text.rstrip('.')}."
