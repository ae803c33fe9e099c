"""A sub-agent's token: it reaches one child plan, through a few routes, while its step lasts.

It is stored nowhere. It names the attempt that delegated, signed with the installation's secret key.
"""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.utils.crypto import constant_time_compare, salted_hmac
from ninja.errors import AuthenticationError

from accounts.http import TokenAuth
from accounts.models import Role, User
from accounts.rate_limits import count_request
from ledger.append import rfc3339
from plans.errors import Refusal
from plans.models import Attempt, Plan

PREFIX = "pgd_"

_REPORTS = {"send_heartbeat", "report_result"}
_ROUTES = {
    *("list_tools", "validate_plan", "submit_plan", "list_plans", "read_plan", "list_events"),
    *("pause_plan", "resume_plan", "cancel_plan", "close_plan"),
    *("propose_version", "list_versions", "read_version", "read_diff", "raise_trigger", "read_trigger"),
    *("add_constraint", "list_constraints", "ask_for_allowance", "list_allowances"),
    *("add_to_conversation", "list_messages"),
    *("claim_step", "ask_about_call", "withdraw_call", *_REPORTS),
}


class Ended(Refusal):
    status = 401


class ApiAuth(TokenAuth):
    """Takes a sub-agent's token too. The user that it gives has `acts_for` set, and is never more than an agent."""

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if not token.startswith(PREFIX):
            return super().authenticate(request, token)
        attempt = _attempt_of(token)
        user = attempt and User.objects.filter(name=attempt.delegate).first()
        if not (attempt and user and user.may_run_plans):
            return None
        if Attempt.objects.filter(pk=attempt.pk).claimed_with_revoked_token().exists():
            return None
        route = request.resolver_match and request.resolver_match.url_name
        if attempt.state != Attempt.State.RUNNING and route not in _REPORTS:
            child = Plan.objects.filter(parent_attempt=attempt.pk).first()
            message = "The step that this token was for has ended."
            raise Ended(
                "delegation_ended", message, **({"plan_id": child.plan_id, "plan_state": child.state} if child else {})
            )
        if route not in _ROUTES:
            raise PermissionDenied("A sub-agent's token can only validate, submit and run its one plan.")
        user.role, user.acts_for, user.token_id = Role.AGENT, attempt.pk, attempt.token_id
        request.user = user
        if self._rate_limited:
            count_request(f"sub-agents:{user.pk}")  # together, or each new token would raise the limit
        return user


ANY_RATE = ApiAuth(rate_limited=False)


def token_for(attempt: Attempt) -> str:
    # With the time, because a restored database gives an attempt's number out again.
    signed = f"{attempt.pk} {attempt.idempotency_key} {rfc3339(attempt.started_at)}"
    return f"{PREFIX}{attempt.pk}_{salted_hmac('plangate.delegation', signed, algorithm='sha256').hexdigest()}"


def authenticate_again(request: HttpRequest) -> None:
    """For a request that has waited: its token may have been revoked since, or its user changed."""
    if not ANY_RATE(request):
        raise AuthenticationError


def _attempt_of(token: str) -> Attempt | None:
    number = token.removeprefix(PREFIX).partition("_")[0]
    attempt = Attempt.objects.filter(pk=int(number)).first() if number.isdecimal() and len(number) < 19 else None
    return attempt if attempt and attempt.delegate and constant_time_compare(token, token_for(attempt)) else None
