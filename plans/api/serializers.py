"""Plans as the API gives them."""

from typing import Any

from django.conf import settings

from ledger.append import rfc3339
from ledger.db.transactions import snapshot
from plans.models import Feedback, Plan, Trigger
from plans.queries import progress
from plans.queries.listed_status import with_latest_version
from plans.queries.status import PlanStatus, StepStatus


@snapshot()  # or a step could show as failed beside a list of triggers that was read before it did
def plan_json(plan: Plan, version: int | None = None) -> dict[str, Any]:
    return status_json(PlanStatus(with_latest_version(Plan.objects.filter(pk=plan.pk)).get(), version))


def brief_json(plan: Plan) -> dict[str, Any]:
    """Of a plan that was read `with_latest_version`."""
    return {
        "plan_id": plan.plan_id,
        "url": settings.PLANGATE_URL + plan.get_absolute_url(),
        "goal": plan.goal,
        "agent": plan.owner.name,
        "on_behalf_of": plan.on_behalf_of or None,
        "parent": plan.parent and plan.parent.plan_id,
        "state": plan.state,
        "version": plan.version,
        "latest_version": plan.latest_version,  # type: ignore[attr-defined]
        "constraint_version": plan.constraint_version,
        "purged_at": plan.purged_at and rfc3339(plan.purged_at),
    }


def status_json(status: PlanStatus) -> dict[str, Any]:
    plan = status.plan
    return {
        **brief_json(plan),
        "stopped": None if plan.has_ended else status.stoppage,
        "open": progress.is_open(plan),
        "cost": {
            "spent": float(plan.spent),
            "reserved": float(plan.reserved),
            "budget": None if plan.budget is None else float(plan.budget),
            "at_risk": status.at_risk,
        },
        "steps": [_step_json(status, step) for step in (*status.steps.values(), *status.undos)],
        "triggers": [trigger_json(trigger, status.scope(trigger)) for trigger in status.triggers],
        "effects": [effect.as_json() for effect in status.effects],
        "feedback": [each.as_json() for each in status.feedback],
    }


def feedback_json(feedback: list[Feedback]) -> dict[str, Any]:
    """The field of an answer that has any."""
    return {"feedback": [each.as_json() for each in feedback]} if feedback else {}


def trigger_json(trigger: Trigger, scope: list[str]) -> dict[str, Any]:
    return {
        "id": trigger.pk,
        "reason": trigger.reason,
        "evidence": trigger.evidence,
        "steps": trigger.steps,
        "assumptions": trigger.assumptions,
        "scope": scope,
        "resolved_by": trigger.resolved_by.number if trigger.resolved_by else None,
        "withdrawn": trigger.withdrawn_at is not None,
    }


def _step_json(status: PlanStatus, step: StepStatus) -> dict[str, Any]:
    return {
        "id": step.id,
        "state": step.state,
        "waiting_on": status.waiting_on(step),
        "why": status.why(step),
        "attempts": step.row.attempts if step.row else 0,
        "output": step.output,
        "failure": step.failure,
        "child": child.plan_id if (child := status.child_of(step)) else None,
    }
