"""The Amend page. Each change is stored in the person's draft, so no script is needed and nothing is lost."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts.http import Request
from accounts.models import Role
from approvals.pages.amend.draft import DraftPage
from approvals.pages.gate.actions import REFUSALS, status_of
from approvals.pages.plan.links import address, get_plan
from approvals.pages.viewer import viewer_of
from ledger.english import english
from plans import wording
from plans.core.evaluation.amendment import Amendment
from plans.errors import Conflict
from plans.models import Decision, Gate, Plan
from plans.queries.amendments import version_to_amend
from plans.runtime.actions.amend_plan import amend_plan, save_draft
from plans.runtime.actions.decide import decide

_STALE = gettext_lazy(
    "The plan, the policy or your draft has changed since you read this. Nothing was saved. This is how it stands."
)


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def amend(request: Request, plan_id: str) -> HttpResponse:
    plan = _steered_plan(request, plan_id)
    if (base := version_to_amend(plan)) is None:
        return _nothing_to_amend(request, plan)
    page = DraftPage(request, plan, base)
    if request.method != "POST":
        return _shown(page)
    try:
        if request.POST.get("shown") != page.shown:
            raise Conflict("stale_preview", str(_STALE))
        gate = amend_plan(plan, request.user, base.number, page.draft, request.POST.get("comment", ""))
    except REFUSALS as refusal:
        return _shown(page, status_of(refusal), error=str(refusal))
    return _approve(request, plan, gate) if "approve" in request.POST else _leave_in_review(request, plan, gate)


@never_cache
def change_draft(request: Request, plan_id: str) -> HttpResponse:
    plan, posted = _steered_plan(request, plan_id), request.POST
    if (base := version_to_amend(plan)) is None or request.method != "POST":  # as after signing in again
        return redirect("amend", plan.plan_id)
    step, values = posted.get("step", ""), {}
    if "values" in posted:
        page = DraftPage(request, plan, base)
        if page.chosen is None or page.chosen.spec.id != step or posted.get("version") != str(base.number):
            return _shown(page, 409, error=_STALE)
        if not (form := page.values_form(step, posted)).is_valid():
            return _shown(page, 422, form=form)
        values = {step: form.edits}
    elif posted.get("version") != str(base.number):
        messages.error(request, str(_STALE))
        return redirect("amend", plan.plan_id)
    try:
        save_draft(plan, request.user, base.number, _edit(posted, values))
    except REFUSALS as refusal:
        return _shown(DraftPage(request, plan, base), status_of(refusal), error=str(refusal))
    if "page" not in posted:
        return redirect(address(plan, "amend", step=step) + "#draft")
    row = next((posted[name] for name in ("drop", "keep", "stop", "go") if name in posted), "")
    return redirect(address(plan, "amend", page=posted["page"]) + f"#row-{quote(row)}")


def _edit(posted: QueryDict, values: dict[str, dict[str, Any]]) -> Callable[[Amendment], Amendment]:
    """Each button is named for what it does, and its value is the step."""

    def changed(ids: list[str], add: str, remove: str) -> list[str]:
        return [id for id in dict.fromkeys([*ids, *posted.getlist(add)]) if id not in posted.getlist(remove)]

    def edit(draft: Amendment) -> Amendment:
        if "discard" in posted:
            return Amendment()
        step, _, name = posted.get("reset", "").partition(" ")
        args = {id: draft.step_args.get(id, {}) | values.get(id, {}) for id in {**draft.step_args, **values}}
        args.get(step, {}).pop(name, None)
        drop, stop_at = changed(draft.drop, "drop", "keep"), changed(draft.stop_at, "stop", "go")
        return Amendment.parse({"drop": drop, "stop_at": stop_at, "step_args": args})

    return edit


def _approve(request: Request, plan: Plan, gate: Gate) -> HttpResponse:
    try:
        decide(gate, request.user, Decision.Choice.APPROVE, gate.digest, flags_seen=[])
    except REFUSALS as refusal:
        messages.error(
            request,
            gettext("Your amendment is saved as v{version}, but was not approved. {refusal}").format(
                version=gate.version, refusal=wording.translated(refusal)
            ),
        )
    else:
        messages.success(
            request, gettext("You amended the plan, and approved it as v{version}.").format(version=gate.version)
        )
    return redirect(plan)


def _leave_in_review(request: Request, plan: Plan, gate: Gate) -> HttpResponse:
    messages.success(
        request, gettext("Your amendment is saved as v{version}. It waits for a review.").format(version=gate.version)
    )
    return redirect(address(plan, "diff", to=gate.version))


def _nothing_to_amend(request: Request, plan: Plan) -> HttpResponse:
    messages.error(
        request, gettext("This plan has no version in review, and no steps ahead of it, so it cannot be amended.")
    )
    return redirect(plan)


def _steered_plan(request: Request, plan_id: str) -> Plan:
    plan = get_plan(request, plan_id)
    request.user.require(english("amend a plan"), Role.REVIEWER)
    plan.require_team(request.user, viewer_of(request).policy, english("amend it"))
    return plan


def _shown(page: DraftPage, status: int = 200, **more: Any) -> HttpResponse:
    form = page.values_form(page.chosen.spec.id) if page.chosen else None
    context = {"page": page, "plan": page.plan, "form": form, "comment": page.request.POST.get("comment", "")}
    return render(page.request, "approvals/amend/page.html", context | more, status=status)
