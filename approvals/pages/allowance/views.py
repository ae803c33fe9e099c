"""The pages on which terms are typed. Sent with no `decision`, each form only says what its terms would cover."""

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache

from accounts.http import Request
from accounts.models import Role
from accounts.passkeys import ceremonies
from approvals.pages.allowance import upcoming_calls
from approvals.pages.allowance.forms import TermsForm
from approvals.pages.allowance.offers import Offer, Offers, delegates
from approvals.pages.gate.actions import REFUSALS, decide_gate, status_of
from approvals.pages.gate.gate_context import GateContext, whole_gates
from approvals.pages.viewer import viewer_of
from ledger.english import english
from plans.core.evaluation.allowance_terms import Terms
from plans.models import Gate
from plans.runtime.actions.edit_call import edit_allowance

DIFFERS = gettext_lazy("Nothing was approved, because the summary that you saw was not of these bounds. Read it again.")


@never_cache
def approve_and_allow(request: Request, gate_id: int) -> HttpResponse:
    request.user.require(english("decide"), Role.REVIEWER)
    gate, viewer = get_object_or_404(whole_gates(request.user), pk=gate_id), viewer_of(request)
    gate_context, is_meant = GateContext(gate, viewer), "decision" in request.POST or "sign" in request.POST
    offers = Offers(gate, viewer, request.GET.get("fit", ""), request.POST or None)
    if not (gate_context.can_decide and offers.exist):
        # It can grant nothing new. The runtime tells a form that is sent twice from one that asks for more.
        allow = None if gate_context.can_decide else offers.typed_terms()
        return decide_gate(request, gate_id, allow) if is_meant else redirect(gate)
    is_whole = all(offer.terms for offer in offers.ticked)
    is_shown = all(offer.was_shown(request.POST) for offer in offers.ticked)
    is_offered = set(request.POST.getlist("allow")) <= {offer.key for offer in offers.ticked}
    if is_meant and is_shown:
        allow = [offer.terms for offer in offers.ticked if offer.terms]
        return decide_gate(request, gate_id, allow=allow if is_offered else None)
    typed = request.POST or request.GET
    context = {
        "gate_context": gate_context,
        "gate": gate,
        "offers": offers,
        "typed": typed,
        "flags": typed.getlist("flag"),
        "error": DIFFERS if is_meant and is_whole else "",
    }
    if is_meant and ceremonies.wants_challenge(request):
        return JsonResponse({"error": DIFFERS if is_whole else gettext("Correct the bounds first.")})
    status = 200 if not is_meant else 409 if is_whole else 422
    return render(request, "approvals/allowance/allow.html", context, status=status)


@never_cache
def edit_terms(request: Request, gate_id: int) -> HttpResponse:
    request.user.require(english("edit an allowance"), Role.REVIEWER)
    gate = get_object_or_404(whole_gates(request.user), pk=gate_id)
    if gate.kind != Gate.Kind.ALLOWANCE or (request.method != "POST" and not gate.is_open):
        return redirect(gate)
    plan, policy, is_meant = gate.plan, viewer_of(request).policy, "decision" in request.POST
    form, status = TermsForm(policy, "terms", request.POST or Terms.of(gate.preview)), 422 if is_meant else 200
    if form.is_valid() and form.terms and is_meant:
        try:
            new = edit_allowance(gate, request.user, request.POST.get("digest", ""), form.terms)
        except REFUSALS as refusal:
            form.add_error(None, str(refusal))
            status = status_of(refusal)
        else:
            messages.success(
                request, gettext("Your edit is saved. Nothing is allowed until these new terms are approved.")
            )
            return redirect(new)
    calls = upcoming_calls.waiting(plan, policy, gate.preview["tool"])
    covered = upcoming_calls.coverage(form.terms, calls, plan, policy, [request.user]) if form.terms else None
    offer = Offer("terms", form, form.terms, covered, is_ticked=True, is_optional=False, delegates=delegates(plan))
    context = {"gate_context": GateContext(gate, viewer_of(request)), "gate": gate, "offer": offer}
    return render(request, "approvals/allowance/edit.html", context, status=status)
