"""What the forms on a gate's page do. A refusal shows the gate as it is now, and keeps what was typed."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import Truncator
from django.utils.translation import gettext, gettext_lazy, pgettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts.http import Request
from accounts.models import Role
from accounts.passkeys import ceremonies
from approvals.actions.suggestion import suggestion_shown
from approvals.pages.gate.card import first_url
from approvals.pages.gate.edit_form import EditForm
from approvals.pages.gate.gate_context import GateContext, whole_gates
from approvals.pages.gate.grants import Grants
from approvals.pages.gate.texts import drafts_in, without_drafts
from approvals.pages.gate.views import gate_page, get_gate, similar_to
from approvals.pages.plan.links import get_plan
from approvals.pages.viewer import viewer_of
from ledger import assertions
from ledger.assertions import Statement
from ledger.canonical import canonical
from ledger.english import english
from plans import wording
from plans.core.base.parsing import read
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.masks import filled
from plans.errors import Conflict, Refusal, Unusable
from plans.models import Decision, Gate
from plans.queries.authority import statement_to_sign
from plans.queries.revisions import texts_of
from plans.runtime.actions.comment import comment_on
from plans.runtime.actions.decide import decide
from plans.runtime.actions.edit_call import edit
from plans.runtime.actions.reveal import reveal
from plans.runtime.actions.revoke import revoke
from plans.storage.concealed_results import as_stored
from plans.wording import Words

REFUSALS = (Refusal, InvalidDocument, PermissionDenied, ceremonies.NotSigned)

_TICK = gettext_lazy("Tick the calls that you approve first.")
_DONE = {
    "approve": gettext_lazy("Approved: {what}"),
    "reject": gettext_lazy("Rejected: {what}"),
    "keep": gettext_lazy("Kept the earlier result of: {what}"),
}
_ANSWERED: dict[tuple[str, str], Words] = {
    (Gate.Kind.QUESTION, "approve"): gettext_lazy("Answered: {what}"),
    (Gate.Kind.QUESTION, "reject"): gettext_lazy("Declined to answer: {what}"),
    (Gate.Kind.UNAPPROVED, "approve"): gettext_lazy("Acknowledged: {what}"),
    (Gate.Kind.UNAPPROVED, "reject"): gettext_lazy("Objected to: {what}"),
    (Gate.Kind.IN_DOUBT, "approve"): gettext_lazy("Answered that it happened: {what}"),
    (Gate.Kind.IN_DOUBT, "reject"): gettext_lazy("Answered that it did not happen: {what}"),
}


def decide_gate(request: Request, gate_id: int, allow: Sequence[Terms] | None = ()) -> HttpResponse:
    """`allow` is what the person was shown and ticked, or None if some of that is no longer on offer."""
    gate, posted = get_gate(request, gate_id), request.POST
    if request.method != "POST":  # as after signing in again
        return redirect(gate)
    decision, digest, flags = _decision(request), posted.get("digest", ""), posted.getlist("flag")
    try:
        is_approval, output = decision == Decision.Choice.APPROVE, _output(request, gate)
        if allow is None and "allow" in posted:
            raise Conflict("gate_closed", gettext("An allowance that you ticked is no longer on offer."))
        allow = [*(allow or ()), *Grants(viewer_of(request).policy, "", posted).terms()] if is_approval else []
        if is_approval and (mark := _pressed(request).partition(" ")[2]):
            allow = [*allow, *suggestion_shown(gate, request.user, mark)]
        signature = None
        if "sign" in posted:
            # One statement grants one allowance, though the same terms were ticked twice.
            allow = list({canonical(terms.in_full()): terms for terms in allow}.values())
            statements = _statements(request, gate, output, allow)
            if ceremonies.wants_challenge(request):
                return ceremonies.to_sign(request, request.user, statements)
            signature = ceremonies.signature(request, request.user, statements)
        gate = decide(
            gate,
            request.user,
            decision,
            digest,
            _comment(request),
            output=output,
            flags_seen=flags,
            allow=allow,
            drafts=drafts_in(posted),
            signature=signature,
        )
    except REFUSALS as refusal:
        return _refused(request, gate, refusal)
    done = _ANSWERED.get((gate.kind, decision), _DONE[decision])
    if decision == Decision.Choice.REJECT and texts_of(gate, viewer_of(request).policy):
        done = gettext("Asked for changes: {what}")
    rest = (" " + gettext("It still waits for others.")) if gate.is_open else ""
    rest += "".join(
        (" " + gettext("Granted: {summary}.").format(summary=wording.headline(terms.summary))) for terms in allow
    )
    return _onward(request, gate, done.format(what=_named(gate)) + rest)


def comment_on_text(request: Request, gate_id: int) -> HttpResponse:
    """Save what was typed beside passages. It comes with the rest of the decision's form, which must not be lost."""
    gate = get_gate(request, gate_id)
    if request.method != "POST":
        return redirect(gate)
    try:
        if not (drafts := drafts_in(request.POST)):
            raise Unusable("bad_comment", gettext("Write the comment first."))
        comment_on(gate, request.user, drafts)
    except REFUSALS as refusal:
        return _refused(request, gate, refusal)
    rest, onward = without_drafts(request.POST), _asked_for(request)
    address = reverse("gate", args=[gate.pk], query={"next": onward} if onward else None)
    if not (_comment(request) or rest.get("grant") or rest.get("grant-commands")):
        return redirect(address)
    response = gate_page(request, gate.pk, typed=rest, next=onward)
    response["Content-Location"] = address
    return response


def revoke_gate(request: Request, gate_id: int) -> HttpResponse:
    gate = get_gate(request, gate_id)
    if request.method != "POST":
        return redirect(gate)
    try:
        revoke(gate, request.user, _comment(request))
    except REFUSALS as refusal:
        return _refused(request, gate, refusal)
    follows = (
        gettext("The step has failed, and its planner is told why.")
        if gate.step_id
        else gettext("It allows no further call.")
    )
    messages.success(request, gettext("Revoked. {follows}").format(follows=follows), gate.plan.plan_id)
    return redirect(_asked_for(request) or gate)


@never_cache
def reveal_values(request: Request, gate_id: int) -> HttpResponse:
    gate = get_gate(request, gate_id)
    if request.method != "POST":
        return redirect(gate)
    try:
        values = reveal(gate, request.user)
    except REFUSALS as refusal:
        return _refused(request, gate, refusal)
    gate_context = GateContext(gate, viewer_of(request))
    args = filled(gate.preview["args"], values) if gate_context.is_call else None
    context = {"gate": gate, "gate_context": gate_context, "revealed": list(values.items()), "args": args}
    return render(request, "approvals/gate/revealed.html", context)


@never_cache
def edit_gate(request: Request, gate_id: int) -> HttpResponse:
    request.user.require(english("edit a call"), Role.REVIEWER)
    gate = get_object_or_404(whole_gates(request.user), pk=gate_id, kind=Gate.Kind.STEP)
    gate.plan.require_team(request.user, viewer_of(request).policy, english("edit its calls"))
    if request.method != "POST" and not gate.is_open:
        return redirect(gate)
    gate_context = GateContext(gate, viewer_of(request))
    form, status = EditForm(gate, gate_context.tool, request.POST or None), 422 if request.POST else 200
    if form.is_valid():
        try:
            new = edit(gate, request.user, request.POST.get("digest", ""), form.edits, _comment(request))
        except REFUSALS as refusal:
            form.add_error(None, str(refusal))
            status = status_of(refusal)
        else:
            messages.success(request, gettext("Your edit is saved. Nothing runs until these new values are approved."))
            return redirect(new)
    return render(
        request, "approvals/gate/edit.html", {"gate_context": gate_context, "gate": gate, "form": form}, status=status
    )


@require_POST
def approve_ticked(request: Request, plan_id: str) -> HttpResponse:
    request.user.require(english("decide"), Role.REVIEWER)
    plan = get_plan(request, plan_id)
    gates = Gate.objects.visible_to(request.user).filter(plan__in=plan.subtree())
    return _approve_ticked(request, gates, reverse("plan-gates", args=[plan.plan_id]), plan.plan_id)


@require_POST
def approve_similar(request: Request, gate_id: int) -> HttpResponse:
    request.user.require(english("decide"), Role.REVIEWER)
    gates = similar_to(get_gate(request, gate_id), Gate.objects.visible_to(request.user))
    back = reverse("similar-gates", args=[gate_id], query={"mine": 1} if "mine" in request.GET else None)
    return _approve_ticked(request, gates, back)


def _approve_ticked(request: Request, gates: QuerySet[Gate], back: str, plan_id: str = "") -> HttpResponse:
    """Approve several calls. Each is a decision of its own, on the digest and the flags that were shown with it."""
    approved = 0
    ticked = [int(pk) for pk in request.POST.getlist("gate") if pk.isdecimal() and len(pk) < 19]
    gates = gates.filter(pk__in=ticked, kind=Gate.Kind.STEP).select_related("plan").order_by("pk")
    seen, signature = {gate: request.POST.get(f"seen-{gate.pk}", "").partition(" ") for gate in gates}, None
    if "sign" in request.POST:
        statements = [statement_to_sign(gate, seen[gate][0], "approve") for gate in seen]
        if ceremonies.wants_challenge(request):
            return ceremonies.to_sign(request, request.user, statements) if seen else JsonResponse({"error": _TICK})
        try:
            signature = ceremonies.signature(request, request.user, statements) if seen else None
        except ceremonies.NotSigned as refusal:
            messages.error(
                request, gettext("Nothing was approved. {refusal}").format(refusal=wording.translated(refusal))
            )
            return redirect(back)
    for gate, (digest, _, flags) in seen.items():
        try:
            decide(
                gate,
                request.user,
                Decision.Choice.APPROVE,
                digest,
                _comment(request, f"comment-{gate.pk}"),
                flags_seen=flags.split(),
                signature=signature,
            )
            approved += 1
        except REFUSALS as refusal:
            messages.error(
                request,
                gettext("Not approved: {gate} {refusal}").format(
                    gate=_named(gate), refusal=wording.translated(refusal)
                ),
            )
    if approved:
        messages.success(
            request,
            gettext("Approved {approved} of the {count} that you ticked.").format(approved=approved, count=len(ticked)),
            plan_id,
        )
    elif not ticked:
        messages.error(request, _TICK)
    return redirect(back)


def _onward(request: Request, gate: Gate, done: str) -> HttpResponse:
    """On to where the form asked for, or else to the next gate, or with none left to the plan."""
    plan = gate.plan if gate.plan.is_visible_to(request.user) else None
    address = _asked_for(request) or first_url(viewer_of(request)) or (plan or gate).get_absolute_url()
    is_elsewhere = plan and address.partition("?")[0] != plan.get_absolute_url()
    messages.success(request, done, plan.plan_id if plan and is_elsewhere else "")
    return redirect(address)


def _asked_for(request: Request) -> str:
    address = request.POST.get("next", "")
    is_ours = address.startswith("/") and address.isprintable() and url_has_allowed_host_and_scheme(address, None)
    return address if is_ours else ""


def _refused(request: Request, gate: Gate, refusal: Exception) -> HttpResponse:
    return gate_page(request, gate.pk, status_of(refusal), error=refusal, typed=request.POST, next=_asked_for(request))


def status_of(refusal: Exception) -> int:
    return refusal.status if isinstance(refusal, Refusal) else 403 if isinstance(refusal, PermissionDenied) else 422


def _decision(request: Request) -> str:
    return _pressed(request).partition(" ")[0]


def _pressed(request: Request) -> str:
    """A button that signs is named for that. One that also grants the gate's suggestion adds its mark."""
    return request.POST.get("sign") or request.POST.get("decision", "")


def _statements(request: Request, gate: Gate, output: Any, allow: list[Terms]) -> list[Statement]:
    """What one touch signs: the decision, and each allowance that goes with it."""
    if output is not None and gate.step and gate.step.preview:
        output = as_stored(gate.plan, viewer_of(request).policy, gate.step.preview, output)
    decided = statement_to_sign(gate, request.POST.get("digest", ""), _decision(request), _comment(request), output)
    plan = gate.plan
    return [decided, *(assertions.allowance(plan.plan_id, gate.pk, each.in_full(), plan.owner.name) for each in allow)]


def _comment(request: Request, field: str = "comment") -> str:
    return request.POST.get(field, "")


def _output(request: Request, gate: Gate) -> Any:
    """What was typed as JSON, or else filled into the gate's form."""
    if _decision(request) != Decision.Choice.APPROVE:
        return None
    form = GateContext(gate, viewer_of(request)).answer_form(request.POST)
    if form and not form.is_valid():
        raise Unusable("bad_output", " ".join(f"{form[key].label}: {errors[0]}" for key, errors in form.errors.items()))
    answer, typed = form.answer if form else None, request.POST.get("output", "").strip()
    if typed and answer is not None:
        raise Unusable("bad_output", gettext("Fill in the fields, or give the whole output as JSON, but not both."))
    return read(typed.encode(), "json") if typed else answer


def _named(gate: Gate) -> str:
    if gate.kind == Gate.Kind.REVIEW:
        return gettext("v{version} of {plan}.").format(version=gate.version, plan=gate.plan)
    summary = Truncator(wording.gate_headline(gate)).chars(140)
    return summary if summary.endswith((".", "?", "…", "。", "？")) else summary + pgettext("after a sentence", ".")
