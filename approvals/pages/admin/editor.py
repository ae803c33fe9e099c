"""Editing the policy: its text with any problems, then the difference and the trial, then Apply."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from accounts.http import Request
from approvals.pages.admin.policy import difference, plain
from approvals.pages.admin.trial import UNCONFIRMED, is_confirmed, page_with_trial, trial_as_file
from approvals.policy_admin import actions
from approvals.policy_admin.merge import merged
from approvals.policy_admin.operator_only import restorable
from approvals.policy_admin.policy_warnings import policy_warnings
from ledger.english import english
from plans import wording
from plans.core.analysis.weakened_methods import weakened_rules
from plans.core.base.parsing import with_lines
from plans.core.base.problems import InvalidDocument, Problem, spell
from plans.core.policy.document import Policy
from plans.errors import Conflict, Refusal, Unusable
from plans.models import PolicyProposal, PolicyVersion
from plans.models.in_force import InForce, in_force, numbered

EXAMPLE = """\
tools:
  pay: {risk: high, summary: "Pay {amount} to {payee}"}
agents:
  payroll-bot: {seen_by: [finance]}
rules:
  - id: large-payments
    tool: pay
    when: args.amount > 1000
    require: {group: finance, quorum: 2}
examples:
  - {tool: pay, args: {amount: 5000}, expect: stops, quorum: 2}"""


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: Request) -> HttpResponseBase:
    current = in_force()
    actions.require_editor(request.user, current.policy)
    if request.method != "POST":
        return _opened(request, current)
    text, why, step = plain(request.POST.get("text", "")), request.POST.get("reason", ""), request.POST.get("step")
    if (base := _version(request.POST.get("version", ""))).number != current.number:
        return _overtaken(request, base, text, why)
    if step == "edit":
        return _editor(request, current, text, why)
    if text == plain(current.text):
        return _editor(
            request, current, text, why, 422, error=gettext("This is the text that is in force. Change it first.")
        )
    try:
        policy = actions.checked(text, current.policy)
        if step == "apply":
            if not is_confirmed(request, policy):
                return review(request, current, policy, text, why=why, error=UNCONFIRMED)
            return _done(request, actions.submit(request.user, text, base.number, why))
    except InvalidDocument as error:
        return _editor(request, current, text, why, 422, error.problems)
    except Conflict:
        return _overtaken(request, base, text, why)
    except Unusable as refusal:
        return _editor(request, current, text, why, 422, error=refusal.message)
    return trial_as_file(request, policy) if step == "download" else review(request, current, policy, text, why=why)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def proposal(request: Request, proposal_id: int) -> HttpResponseBase:
    request.user.require(english("edit the policy"))
    current, step = in_force(), request.POST.get("step")
    found = PolicyProposal.objects.select_related("author").filter(pk=proposal_id).first()
    if found is None:
        messages.info(request, gettext("That proposal has been applied or withdrawn."))
        return redirect("policy")
    try:
        if step == "withdraw":
            actions.withdraw(request.user, found)
            messages.success(request, gettext("The proposal is withdrawn."))
            return redirect("policy")
        if step == "apply":
            if found.base == current.number and not is_confirmed(request, actions.checked(found.text, current.policy)):
                messages.error(request, gettext("Nothing was applied. {refusal}").format(refusal=UNCONFIRMED))
                return redirect("policy-proposal", found.pk)
            return _done(request, actions.agree(request.user, found))
        if step == "edit" or found.base != current.number:
            actions.require_editor(request.user, current.policy)
            if found.base != current.number:
                return _overtaken(request, numbered(found.base), found.text, found.why)
            return _editor(request, current, found.text, found.why)
        policy = actions.checked(found.text, current.policy)
    except (Refusal, InvalidDocument, PermissionDenied) as refusal:
        messages.error(request, gettext("Nothing was applied. {refusal}").format(refusal=wording.translated(refusal)))
        return redirect("policy")
    if step == "download":
        return trial_as_file(request, policy)
    obstacle = actions.obstacle_to_agreeing(request.user, found)
    return review(request, current, policy, found.text, proposal=found, obstacle=obstacle)


def _opened(request: Request, current: InForce) -> HttpResponse:
    if "restore" not in request.GET:
        return _editor(request, current, plain(current.text), "")
    old = _version(request.GET["restore"])
    text, is_rewritten = restorable(old, current)
    why = f"Restore v{old.number}." if old.number else "Restore the starter policy."
    notes = {"restored": old, "is_adapted": text != old.text, "is_rewritten": is_rewritten}
    return _editor(request, current, plain(text), why, 200, (), **notes)


def _overtaken(request: Request, base: InForce, text: str, why: str) -> HttpResponse:
    """Someone else was first. Nothing is applied, and the editor comes back with the changes of both."""
    current = in_force()
    theirs = difference(base.text, current.text, f"v{base.number}", f"v{current.number}")
    text, problems = merged(plain(base.text), text, plain(current.text)), []
    try:
        actions.checked(text, current.policy)
    except InvalidDocument as error:
        problems = error.problems
    first = PolicyVersion.objects.select_related("author").get(number=current.number)
    return _editor(request, current, text, why, 409, problems, first=first, theirs=theirs)


def _editor(
    request: Request,
    base: InForce,
    text: str,
    why: str,
    status: int = 200,
    problems: Sequence[Problem] = (),
    **more: Any,
) -> HttpResponse:
    at_line = {problem.line: problem.message for problem in reversed(problems)}
    lines = [(line, at_line.get(number)) for number, line in enumerate(f"{text}\n\n".split("\n"), 1)]
    context = {"base": base, "written": text, "why": why, "problems": _placed(problems), "lines": lines}
    return render(request, "approvals/admin/editor.html", context | more | {"example": EXAMPLE}, status=status)


def review(request: Request, base: InForce, policy: Policy, text: str, **more: Any) -> HttpResponseBase:
    context = {
        "base": base,
        "written": text,
        "difference": difference(base.text, text, f"v{base.number}" if base.number else "starter", "new"),
        "problems": _placed(with_lines(policy_warnings(policy, text, base.policy), text.encode())),
        "needs_second": actions.needs_second_admin(base.policy, policy),
        "weakened": weakened_rules(base.policy, policy),
        "longest_why": actions.LONGEST_WHY,
    }
    status = 409 if "error" in more else 200
    return page_with_trial(request, policy, context | more, "approvals/admin/review.html", status)


def _done(request: Request, outcome: InForce | PolicyProposal) -> HttpResponse:
    if isinstance(outcome, PolicyProposal):
        messages.success(request, gettext("Proposed. It takes effect when another admin agrees."))
    else:
        messages.success(
            request,
            gettext("Policy v{number} is in force. It reaches every call that has not been claimed.").format(
                number=outcome.number
            ),
        )
    return redirect("policy")


def _version(number: str) -> InForce:
    if number.isdecimal() and len(number) < 10 and int(number) <= in_force().number:
        return numbered(int(number))
    raise Http404("There is no such version of the policy.")


def _placed(problems: Sequence[Problem]) -> list[tuple[Problem, str]]:
    return [(problem, spell(problem.path)) for problem in problems]
