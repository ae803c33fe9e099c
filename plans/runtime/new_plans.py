"""The row of a new plan, which is a root or, for a sub-agent's token, the child of the step that delegated."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import PermissionDenied
from django.db.models import F
from django.utils import timezone

from accounts.models import User
from ledger.english import english
from ledger.models import SYSTEM, Stream
from plans.core.plan.document import Document
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Attempt, Plan
from plans.queries.lineage import Above, above_new_plan, child_for
from plans.runtime.base.change import Change
from plans.runtime.base.plan_rows import lock_plan
from plans.runtime.state.limits import check_plan_limits
from plans.runtime.transaction import plan_transaction


def lock_tree_for(user: User) -> None:
    """So that of two requests with one sub-agent's token, the second sees the child that the first made."""
    if user.acts_for:
        lock_plan(Attempt.objects.values_list("plan__pk", flat=True).get(pk=user.acts_for), None)


@contextmanager
def new_plan_transaction(
    user: User, document: Document, policy: Policy, kind: Plan.Kind = Plan.Kind.PLAN
) -> Iterator[Change]:
    """The first change to a plan, which has no version yet. Call it under `lock_tree_for`, and the lock of its id."""
    above = above_new_plan(user)
    _require_permission(user, above, policy)
    if document.plan_id == SYSTEM or Plan.objects.filter(plan_id=document.plan_id).exists():
        raise Conflict(
            "plan_id_taken",
            english("The id '{plan_id}' is taken. To change a plan, add a version.").format(plan_id=document.plan_id),
        )
    check_plan_limits(user, policy)
    now = timezone.now()
    plan = Plan(
        plan_id=str(document.plan_id),
        owner=user,
        kind=kind,
        goal=document.goal,
        constraint_version=1 if document.constraint_version is None else document.constraint_version,
        policy_version=0,
        budget=above.lineage.budget_for(policy, document),
        created_at=now,
        moved_at=now,
    )
    if above.attempt:
        plan.root, (plan.parent, plan.parent_step) = above.links[0].plan, above.links[-1]
        plan.parent_attempt, plan.chain = above.attempt, [agent.name for agent in above.agents]
    plan.save()
    if above.attempt:
        plan.above.set([link.plan for link in above.links])
    with plan_transaction(plan.pk, user) as change:
        if above.attempt:
            _accept(change, above.attempt, above.links[-1].plan)
        yield change


def _require_permission(user: User, above: Above, policy: Policy) -> None:
    if above.attempt is None:
        if policy.is_delegated_only(user.name):
            raise PermissionDenied(
                english("The policy lets {user} do only work that is delegated to it.").format(user=user.name)
            )
    elif child := child_for(user):
        raise Conflict(
            "child_exists",
            english("This token is for one plan, and that is '{child}'. Add a version to it.").format(child=child),
        )
    elif above.attempt.state != Attempt.State.RUNNING:
        raise Conflict("delegation_ended", english("The step that delegated this work has ended."))


def _accept(change: Change, attempt: Attempt, parent: Plan) -> None:
    change.record(
        "delegation.accepted",
        asked=True,
        parent=parent.plan_id,
        step=attempt.step_name,
        attempt=attempt.number,
        digest=attempt.digest,
        chain=change.plan.chain,
        head=Stream.objects.values("seq", hash=F("head")).get(name=parent.plan_id),
    )
