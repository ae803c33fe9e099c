"""What a page says when its view, or any middleware, raises."""

import logging
import sys
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import translation
from django.views import defaults

from ledger.db.outages import DATABASE_ERRORS, report_database
from plangate.api.errors import unavailable

# Django would log each of these answers, with its traceback, for as long as the outage lasts.
logging.getLogger("django.request").addFilter(
    lambda record: getattr(record, "status_code", None) != HTTPStatus.SERVICE_UNAVAILABLE
)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if not isinstance(error, DATABASE_ERRORS):
        return defaults.server_error(request)
    if request.path_info.startswith("/api/"):
        return unavailable(error)
    report_database(error)
    # Without the request, whose user and messages are in the database.
    with translation.override(translation.get_language_from_request(request)):
        page = render_to_string("503.html")
    return HttpResponse(page, status=HTTPStatus.SERVICE_UNAVAILABLE, headers={"Retry-After": 2})
