"""After a restore: whatever was still to run when the backup was made may have run since, with no trace here."""

from datetime import datetime

from django.contrib.auth.hashers import make_password
from django.db.models import Q

from accounts.models import Role, User
from ledger.append import RUNTIME
from ledger.english import english
from plans.core.evaluation.quorum import Requirement
from plans.models import Gate, Plan, Step
from plans.runtime.base.change import Change
from plans.runtime.base.retry import following_up
from plans.runtime.scheduling.evaluate_step import require_new_approval
from plans.runtime.state import allowances
from plans.runtime.state.expiry import is_unclaimed
from plans.runtime.transaction import plan_transaction


def hold_unfinished(backed_up_at: datetime) -> int:
    """Let no call start until a person has looked. Returns the number of plans that were held."""
    reason = english("Restored from a backup of {when} UTC. Its calls may have been made since.").format(
        when=format(backed_up_at, "%Y-%m-%d %H:%M")
    )
    undos = Step.objects.filter(undoes__isnull=False).exclude(state__in=Step.ENDED)
    plans = Plan.objects.filter(Q(ended_at=None) | Q(pk__in=undos.values("plan")))
    plan_pks = list(plans.order_by("pk").values_list("pk", flat=True))
    holders = 0
    for plan_pk in plan_pks:
        with following_up(), plan_transaction(plan_pk) as change:
            holders += change.plan.is_holder
            if not (change.plan.has_ended or change.plan.is_holder):
                change.plan.paused_by = _runtime()
                change.record("plan.pause_set", reason=reason)
            allowances.end_all(change, allowances.Ending.RESTORED, reason)  # what is left of them is not known
            for step in change.rows(Step.objects.filter(plan=plan_pk, gate__isnull=False).order_by("pk")):
                if is_unclaimed(change, step) and _needs_more_than_a_pause(change, step):
                    require_new_approval(change, step, reason)
    return len(plan_pks) - holders


def _runtime() -> User:
    """A pause needs a user, and one who is not the plan's agent. Nobody can take this name or sign in under it."""
    defaults = {"role": Role.VIEWER, "is_active": False, "password": make_password(None)}
    return User.objects.get_or_create(name=RUNTIME, defaults=defaults)[0]


def _needs_more_than_a_pause(change: Change, step: Step) -> bool:
    """An undo runs in any state of its plan. And one reviewer can lift a pause, though some calls need more."""
    gate = change.get(Gate, step.gate_id)
    return bool(step.undoes_id) or not all(Requirement().implies(needed) for needed in gate.requirements)
