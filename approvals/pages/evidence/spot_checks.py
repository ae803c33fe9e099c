"""Looking afterwards at calls that ran with nobody asked, with the evidence that a gate would have shown."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from accounts.http import Request
from approvals.pages.evidence.gate_evidence import GateEvidence
from approvals.pages.gate.actions import REFUSALS, status_of
from approvals.pages.gate.drawing import draw
from approvals.pages.viewer import viewer_of
from approvals.queries.inbox import PER_PAGE
from plans.core.evaluation.call_summary import call_in_words
from plans.models import Gate, SpotCheck
from plans.runtime.actions.judge_spot_check import judge_spot_check


@never_cache
@require_safe
def spot_checks(request: Request) -> HttpResponse:
    state = next((each for each in SpotCheck.State if each == request.GET.get("state")), SpotCheck.State.OPEN)
    paged = Paginator(_checks(request).filter(state=state).order_by("-pk"), PER_PAGE).get_page(request.GET.get("page"))
    rows = [(check, call_in_words(viewer_of(request).policy, check.attempt.preview)) for check in paged]
    context = {"nav_section": "inbox", "state": state, "states": list(SpotCheck.State), "paged": paged, "rows": rows}
    return render(request, "approvals/evidence/spot_checks.html", context)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def spot_check(request: Request, check_id: int) -> HttpResponse:
    check, comment = get_object_or_404(_checks(request), pk=check_id), request.POST.get("comment", "")
    if request.method != "POST":
        return _page(request, check)
    try:
        check = judge_spot_check(check, request.user, request.POST.get("verdict", ""), comment)
    except REFUSALS as refusal:
        return _page(request, check, status_of(refusal), error=refusal, comment=comment)
    messages.success(request, gettext("Recorded: {state}.").format(state=check.get_state_display()))
    following = _checks(request).filter(state=SpotCheck.State.OPEN).order_by("pk").last()
    return redirect("spot-check", following.pk) if following else redirect("inbox")


def _checks(request: Request) -> QuerySet[SpotCheck]:
    return SpotCheck.objects.visible_to(request.user).of_calls_made().select_related("attempt", "plan__owner", "person")


def _page(request: Request, check: SpotCheck, status: int = 200, **more: object) -> HttpResponse:
    attempt, viewer = check.attempt, viewer_of(request)
    # The gate that the call would have had. It is never stored.
    call = {"preview": attempt.preview, "digest": attempt.digest, "kind": Gate.Kind.STEP}
    gate = Gate(plan=check.plan, opened_at=attempt.started_at, closed_at=attempt.started_at, **call)
    evidence, args = GateEvidence(gate, viewer, sees_plan=True), attempt.preview["args"]
    tool = viewer.policy.tool(attempt.preview["tool"])
    context = {
        "nav_section": "inbox",
        "check": check,
        "summary": call_in_words(viewer.policy, attempt.preview),
        "gate": gate,
        "gate_context": {"evidence": evidence},
        "rows": [(name, draw(tool, args, name, share=1 / len(args)), evidence.appearances.get(name)) for name in args],
        "result": attempt.artifacts.defer("output").order_by("pk").last(),
        "may_judge": viewer.person.is_reviewer and check.plan.is_steered_by(viewer.person, viewer.policy),
    }
    return render(request, "approvals/evidence/spot_check.html", context | more, status=status)
