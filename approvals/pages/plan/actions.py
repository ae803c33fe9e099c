"""What a reviewer can do from a plan's pages. Each view calls the function that the API calls."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from accounts.http import Request
from approvals.pages.plan.forms import CancelForm, CommentForm, ConstraintForm, PlanForm, TriggerForm
from approvals.pages.plan.links import address, get_plan
from plans.core.base.problems import InvalidDocument, errors
from plans.errors import Refusal
from plans.models import Plan
from plans.runtime.actions import constrain_plan, control_plan
from plans.runtime.actions.comment import add_comment
from plans.runtime.actions.raise_trigger import report_trigger, retry_steps, withdraw_trigger


@require_POST
def pause(request: Request, plan_id: str) -> HttpResponse:
    plan = get_plan(request, plan_id)
    return _press(request, plan, lambda: control_plan.pause(plan, request.user))


@require_POST
def resume(request: Request, plan_id: str) -> HttpResponse:
    plan = get_plan(request, plan_id)
    return _press(request, plan, lambda: control_plan.resume(plan, request.user))


@require_POST
def retry(request: Request, plan_id: str, trigger_id: int) -> HttpResponse:
    plan = get_plan(request, plan_id)
    trigger = get_object_or_404(plan.triggers, pk=trigger_id)
    return _press(request, plan, lambda: retry_steps(plan, request.user, trigger))


@require_POST
def withdraw(request: Request, plan_id: str, trigger_id: int) -> HttpResponse:
    plan = get_plan(request, plan_id)
    trigger = get_object_or_404(plan.triggers, pk=trigger_id)
    return _press(request, plan, lambda: withdraw_trigger(plan, request.user, trigger.pk))


@require_POST
def cancel(request: Request, plan_id: str) -> HttpResponse:
    def act(plan: Plan, reason: str) -> str:
        control_plan.cancel(plan, request.user, reason)
        return address(plan)

    return _submit(request, plan_id, CancelForm, act)


@require_POST
def comment(request: Request, plan_id: str) -> HttpResponse:
    def act(plan: Plan, version: int, step: str, text: str) -> str:
        add_comment(get_object_or_404(plan.versions, number=version), request.user, text, step)
        return address(plan, version=version, step=step) + "#comments"

    return _submit(request, plan_id, CommentForm, act)


@require_POST
def add_constraint(request: Request, plan_id: str) -> HttpResponse:
    def act(plan: Plan, tried: str, **rule: str) -> str:
        constrain_plan.add_constraint(plan, request.user, {name: value for name, value in rule.items() if value})
        return address(plan, tab="goal")

    return _submit(request, plan_id, ConstraintForm, act)


@require_POST
def lift_constraint(request: Request, plan_id: str, constraint_id: int) -> HttpResponse:
    plan = get_plan(request, plan_id)
    constraint = get_object_or_404(plan.constraints, pk=constraint_id)

    def act() -> None:
        constrain_plan.lift_constraint(plan, request.user, constraint.pk)
        messages.success(
            request, gettext("The constraint is lifted. Steps that it failed stay failed until they are retried.")
        )

    return _press(request, plan, act, tab="goal")


@require_POST
def raise_trigger(request: Request, plan_id: str) -> HttpResponse:
    def act(plan: Plan, reason: str, evidence: str, steps: list[str], assumptions: Any = ()) -> str:
        report_trigger(plan, request.user, reason, evidence, steps, list(assumptions))
        return address(plan)

    return _submit(request, plan_id, TriggerForm, act)


def _press(request: Request, plan: Plan, act: Callable[[], object], tab: str = "") -> HttpResponse:
    """A button with nothing typed, so a refusal needs only a message."""
    try:
        act()
    except (Refusal, InvalidDocument) as error:
        messages.error(request, str(error))
    return redirect(address(plan, tab=tab))


def _submit(request: Request, plan_id: str, kind: type[PlanForm], act: Callable[..., str]) -> HttpResponse:
    """`act` takes the plan and the form's fields, and gives the address to go to. A refusal keeps what was typed."""
    plan, status = get_plan(request, plan_id), 422
    form = kind(plan, request.POST)
    if form.is_valid():
        try:
            if form.is_confirmed():
                return redirect(act(plan, **form.cleaned_data))
            status = 200
        except Refusal as refusal:
            form.add_error(None, refusal.message)
            status = refusal.status
        except InvalidDocument as error:
            for problem in errors(error.problems):
                form.add_error(next((str(p) for p in problem.path[:1] if p in form.fields), None), problem.message)
    return render(request, "approvals/plan/refused.html", {"plan": plan, "form": form}, status=status)
