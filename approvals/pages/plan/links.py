"""Reading and writing the addresses of a plan's pages."""

from collections.abc import Callable
from urllib.parse import quote, urlencode

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse

from accounts.http import Request
from ledger.fields import prose
from plans.models import Plan


def get_plan(request: Request, plan_id: str) -> Plan:
    return get_object_or_404(Plan.objects.visible_to(request.user).select_related("owner"), plan_id=prose(plan_id))


def version_number(request: Request, name: str) -> int | None:
    given = request.GET.get(name, "")
    if given and not (given.isdecimal() and len(given) < 10):
        raise Http404("A version is named by its number.")
    return int(given) if given else None


def address(plan: Plan, name: str = "plan", /, **query: object) -> str:
    """The address of one of the plan's pages, without the parameters that are empty."""
    given = urlencode({key: value for key, value in query.items() if value})
    return reverse(name, args=[plan.plan_id]) + (f"?{given}" if given else "")


def step_links(base: str) -> Callable[[str], str]:
    """Adds a step to an address. `reverse` is too slow to call for each of thousands."""
    prefix = f"{base}{'&' if '?' in base else '?'}step="
    return lambda step_id: prefix + quote(step_id)
