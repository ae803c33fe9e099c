"""The standing allowances: what may agents do with nobody asked, and on whose word?"""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache

from accounts.http import Request
from approvals.pages.allowance.use import Use
from approvals.pages.gate.actions import REFUSALS
from approvals.pages.gate.views import get_gate
from approvals.pages.viewer import viewer_of
from plans import wording
from plans.models import Allowance, Plan
from plans.runtime.actions.request_allowance import request_renewal

PER_PAGE = 30


@never_cache
def allowances(request: Request) -> HttpResponse:
    viewer, has_ended = viewer_of(request), request.GET.get("tab") == "ended"
    found = Allowance.objects.visible_to(request.user).filter(plan__kind=Plan.Kind.HOLDER)
    found = found.exclude(ending="").exclude(granted_at=None) if has_ended else found.filter(ending="")
    found = found.select_related("gate", "plan__owner").prefetch_related("gate__decisions__person")
    page = Paginator(found.order_by("-pk"), PER_PAGE).get_page(request.GET.get("page"))
    uses = [Use(each, request.user, viewer.policy) for each in page]
    context = {"page": page, "rows": [(use, use.warning(viewer.now)) for use in uses], "has_ended": has_ended}
    return render(request, "approvals/allowance/list.html", context)


def renew(request: Request, gate_id: int) -> HttpResponse:
    gate = get_gate(request, gate_id)
    if request.method != "POST":  # as after signing in again
        return redirect("allowances")
    try:
        new = request_renewal(gate, request.user)
    except REFUSALS as refusal:
        messages.error(request, gettext("It was not renewed. {refusal}").format(refusal=wording.translated(refusal)))
        return redirect("allowances")
    messages.success(request, gettext("These are its terms again. It is renewed once you grant them."))
    return redirect(new)
