"""The root of the HTTP API."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser
from pydantic.json_schema import models_json_schema

from accounts.http import TokenAuth
from approvals.api import gates, halts, policy, spot_checks, versions
from plangate.api import audit, errors, proof, users
from plans.api import allowances, calls, claims, messages, plans
from plans.api.delegation import ApiAuth
from plans.api.hooks import routes
from plans.core.base import parsing
from plans.core.plan.patch import Proposal

_RETRY_AFTER = {"description": "Seconds to wait", "required": True, "schema": {"type": "integer", "minimum": 1}}


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        route = request.resolver_match and request.resolver_match.url_name
        is_report = route in (claims.report_result.__name__, routes.answer_hook.__name__)
        return parsing.read_output(request.body) if is_report else parsing.read(request.body, "json")


class Api(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Adds what Ninja does not see: the documents, which their routes read themselves, and `Retry-After`."""
        schema = super().get_openapi_schema(**options)
        _, documents = models_json_schema([(Proposal, "validation")], ref_template="#/components/schemas/{model}")
        schema["components"]["schemas"] |= documents["$defs"]
        for operation in (operation for path in schema["paths"].values() for operation in path.values()):
            operation["responses"][429]["headers"] = {"Retry-After": _RETRY_AFTER}
        return schema


def _for_users(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The description is for a signed-in person or the holder of a token."""

    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if request.user.is_authenticated or TokenAuth(rate_limited=False)(request):
            return view(request, **kwargs)
        return errors.unauthenticated() if request.path.endswith(".json") else redirect_to_login(request.path)

    return guarded


api = Api(
    title="Plangate",
    version="1",
    description="Errors are `{code, message}`. Lists are `{items, next}`: pass `next` as `after` for the next page.",
    auth=ApiAuth(),
    parser=StrictParser(),
    docs_decorator=_for_users,
    urls_namespace="api",
)
for router in (
    calls.router,
    routes.router,
    plans.router,
    versions.router,
    claims.router,
    messages.router,
    allowances.router,
    gates.router,
    halts.router,
    policy.router,
    spot_checks.router,
    users.router,
    proof.router,
    audit.router,
):
    api.add_router("", router)
errors.install(api)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return errors.answer(404, "not_found", "There is no such route. /api/v1/docs lists them.")
