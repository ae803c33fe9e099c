"""The input of the evaluator for a stored step: its call, and what came before it."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from plans.core.evaluation import binding, matching
from plans.core.evaluation.evaluator import EvaluationRequest, History
from plans.core.evaluation.quorum import Requirement
from plans.core.policy.document import PolicyRule
from plans.models import Attempt, Gate, Step
from plans.runtime.base.change import Change
from plans.runtime.state import attempts, totals


def request_for(
    change: Change, step: Step, preview: dict[str, Any], *, lacks_context: bool = False
) -> EvaluationRequest:
    return EvaluationRequest(
        change.plan.owner.name,
        change.graph.document,
        change.spec(step),
        preview,
        lacks_context=lacks_context,
        is_undo=step.undoes_id is not None,
        is_edited=bool(step.edits),
        is_unplanned=step.is_call,
        vault=change.vault,
        lineage=change.above.lineage,
    )


class PlanHistory(History):
    def __init__(self, change: Change, step: Step, preview: dict[str, Any]) -> None:
        self._change, self._plan, self._step, self._preview = change, change.plan, step, preview
        self.added_constraints = change.added_constraints
        self.budget, self.spent = change.plan.budget, change.plan.spent
        if change.plan.is_in_tree:
            self.span = matching.IN_TREE
        deadline = change.deadline
        self.is_past_deadline = deadline is not None and change.now >= deadline

    @cached_property
    def call(self) -> str:
        return binding.call_hash(self._preview)

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._change.outputs(ids)

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal | None:
        earlier = totals.earlier_total(self._change, rule, share.per)
        # A retry of a doubtful attempt is the same call, which the total already holds.
        counted = share.amount if attempts.attempt_in_doubt(self._change, self._step) else 0
        return None if earlier is None else max(earlier - counted, Decimal(0))

    def flags(self) -> list[str]:
        plan, step_id = self._plan, self._step.step_id
        found = {
            Gate.Flag.RAN_BEFORE: plan.writes and attempts.effects_of(self._change, self._step),
            Gate.Flag.REPEAT: self._was_sent and self._repeated.exclude(plan=plan, step__step_id=step_id).exists(),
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
        earlier = Q(pk__in=self._repeated.exclude(step=self._step).values("pk")) | Q(pk__in=denied.values("pk"))
        terms = Attempt.objects.filter(earlier).order_by("pk").values_list("gate__requires", "allowance_requires")
        return [Requirement(**fields) for at_gate, allowed in terms for fields in at_gate or allowed or ()]

    @property
    def _sent(self) -> QuerySet[Attempt]:
        return Attempt.objects.filter(plan__in=self._change.tree, call=self.call, has_effects=True)

    @cached_property
    def _was_sent(self) -> bool:
        change = self._change
        may_be = self._plan.writes or (self._plan.is_in_tree and change.policy.tool(self._preview["tool"]).has_effects)
        return bool(may_be and change.select(Attempt, Q(plan__in=change.tree, call=self.call), limit=1))

    @property
    def _repeated(self) -> QuerySet[Attempt]:
        """The attempts that making this call would repeat."""
        if self._change.policy.tool(self._preview["tool"]).repeatable:
            return self._sent.filter(outcome=Attempt.Outcome.UNKNOWN).exclude(state=Attempt.State.RUNNING)
        return self._sent.filter(outcome__in=Attempt.COUNTED)

    @cached_property
    def _refusals(self) -> list[str]:
        """The states of the gates at which this same call was rejected, or edited into another."""
        if not (self._plan.rejections or self._plan.is_in_tree):
            return []
        same = Q(plan__in=self._change.tree, call=self.call, kind=Gate.Kind.STEP)
        closed = self._change.select(Gate, same & Q(state__in=[Gate.State.REJECTED, Gate.State.VOID]))
        return [gate.state for gate in closed if gate.edited or gate.state == Gate.State.REJECTED]
