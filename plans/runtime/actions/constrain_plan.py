"""Adding a constraint to a plan that is under way, and lifting one."""

from typing import Any

from django.core.exceptions import PermissionDenied

from accounts.models import User
from ledger.english import english
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.plan import rules
from plans.models import Constraint, Plan
from plans.queries import progress
from plans.queries.constraints import require_known_tool, why_cannot_lift_constraint
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.outputs import check_artifacts
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.state import feedback
from plans.runtime.transaction import live_plan_transaction


@retrying
def add_constraint(plan: Plan, user: User, data: Any) -> Constraint:
    """Add a constraint, and hold every unclaimed call and every earlier artifact against it."""
    rule = rules.AddedConstraint.parse({"text": data} if isinstance(data, str) else data)
    with live_plan_transaction(plan, user, english("add a constraint")) as change:
        active = progress.active_graph(change.plan)
        require_known_tool(change.policy, change.plan, rule)
        if rule.id and any(rule.id == c.id for c in (change.constraints if active else change.added_constraints)):
            raise InvalidDocument(
                Problem(
                    "duplicate_id", english("The plan already has a constraint '{rule}'.").format(rule=rule.id), ("id",)
                )
            )
        fields = rule.as_json() | ({} if user.is_agent else {"source": "user"})
        constraint = Constraint.objects.create(plan=plan, rule=fields, author=user, created_at=change.now)
        change.added_constraints = [*change.added_constraints, rules.Constraint.parse(fields)]
        change.plan.added_constraints += 1
        change.plan.constraint_version += 1
        change.record(
            "constraint.added", asked=True, constraint=fields, constraint_version=change.plan.constraint_version
        )
        change.concerns_children, change.new_constraints = True, change.added_constraints[-1:]
        feedback.add_constraint(change, rule)
        if active:
            check_artifacts(change, change.new_constraints)
            evaluate_unclaimed(change)
    return constraint


@retrying
def lift_constraint(plan: Plan, user: User, constraint_pk: int, reason: str = "") -> None:
    """Hold no further call against it. A step that it has failed stays failed until it is retried."""
    with live_plan_transaction(plan, user, english("lift a constraint")) as change:
        constraint = change.plan.constraints.select_related("author").get(pk=constraint_pk)
        # Read again under the lock: the request may have waited while they were deactivated.
        if cause := why_cannot_lift_constraint(change.get(User, user.pk), constraint, change.plan, change.policy):
            raise PermissionDenied(cause)
        if constraint.lifted_at:
            return
        constraint.lifted_by, constraint.lifted_at = user, change.now
        constraint.save(update_fields=["lifted_by", "lifted_at"])
        change.plan.added_constraints -= 1
        change.plan.constraint_version += 1
        change.added_constraints = progress.added_constraints(change.plan)
        change.record(
            "constraint.lifted",
            asked=True,
            constraint=constraint.rule,
            constraint_version=change.plan.constraint_version,
            reason=reason,
        )
        feedback.add_lifted_constraint(change, rules.Constraint.parse(constraint.rule), reason)
