"""A step as `plans.core.judgement` needs it: its call as a case, and what came before, read from the tables."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from plans import progress
from plans.core import binding, matching
from plans.core.judgement import Case, History
from plans.core.policy import PolicyRule
from plans.core.quorum import Requirement
from plans.models import Attempt, Gate, Step
from plans.runtime import attempts, totals
from plans.runtime.change import Change


def case_of(change: Change, step: Step, preview: dict[str, Any], *, lacks_context: bool = False) -> Case:
    return Case(
        change.plan.owner.name,
        change.graph.document,
        change.spec(step),
        preview,
        lacks_context=lacks_context,
        is_undo=step.undoes_id is not None,
        is_edited=bool(step.edits),
        is_unplanned=step.is_call,
        vault=change.vault,
    )


class PlanHistory(History):
    def __init__(self, change: Change, step: Step, preview: dict[str, Any]) -> None:
        self._change, self._plan, self._step, self._preview = change, change.plan, step, preview
        self.added_constraints = change.added_constraints
        self.budget, self.spent = change.plan.budget, change.plan.spent
        deadline = progress.deadline(change.plan, change.graph)
        self.is_past_deadline = deadline is not None and change.now >= deadline

    @cached_property
    def call(self) -> str:
        return binding.call_hash(self._preview)

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._change.outputs(ids)

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal | None:
        earlier = totals.earlier_total(self._change, rule, share.per)
        # A retry of a doubtful attempt is the same call, which the total already holds.
        counted = share.amount if attempts.doubtful(self._change, self._step) else 0
        return None if earlier is None else max(earlier - counted, Decimal(0))

    def flags(self) -> list[str]:
        plan, step_id = self._plan, self._step.step_id
        found = {
            Gate.Flag.RAN_BEFORE: plan.writes and attempts.effects_of(self._change, self._step),
            Gate.Flag.REPEAT: self._was_sent and self._repeated.exclude(step__step_id=step_id).exists(),
            Gate.Flag.REJECTED_BEFORE: self._refusals,
        }
        return [flag.value for flag, applies in found.items() if applies]

    def rejections(self) -> int:
        return self._refusals.count(Gate.State.REJECTED)

    def needed_before(self) -> list[Requirement]:
        if not self._was_sent:
            return []
        # A person's word that it did not happen is no proof, so that sending counts too.
        denied = self._sent.filter(doubts__state=Gate.State.REJECTED)
        earlier = Q(pk__in=self._repeated.exclude(step=self._step).values("gate")) | Q(pk__in=denied.values("gate"))
        terms = Gate.objects.filter(earlier).order_by("pk").values_list("requires", flat=True)
        return [Requirement(**fields) for requires in terms for fields in requires]

    @property
    def _sent(self) -> QuerySet[Attempt]:
        return self._plan.attempts.filter(call=self.call, has_effects=True)

    @cached_property
    def _was_sent(self) -> bool:
        return bool(self._plan.writes and self._change.select(Attempt, Q(plan=self._plan.pk, call=self.call), limit=1))

    @property
    def _repeated(self) -> QuerySet[Attempt]:
        """The attempts that making this call would repeat."""
        if self._change.policy.tool(self._preview["tool"]).repeatable:
            return self._sent.filter(outcome=Attempt.Outcome.UNKNOWN).exclude(state=Attempt.State.RUNNING)
        return self._sent.filter(outcome__in=Attempt.COUNTED)

    @cached_property
    def _refusals(self) -> list[str]:
        """The states of the gates at which this same call was rejected, or edited into another."""
        if not self._plan.rejections:
            return []
        closed = self._plan.gates.filter(
            state__in=[Gate.State.REJECTED, Gate.State.VOID], call=self.call, kind=Gate.Kind.STEP
        )
        return [state for state, edited in closed.values_list("state", "edited") if edited or state == "rejected"]
