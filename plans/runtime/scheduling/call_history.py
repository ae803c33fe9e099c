"""The evaluator's input for a step, read through its change."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.db.models import Q

from plans.core.evaluation import running_totals
from plans.core.evaluation.request import EvaluationRequest
from plans.core.policy.document import PolicyRule
from plans.models import Attempt, Effect, Gate, Step, Tally
from plans.queries import tallies
from plans.queries.evaluation_input import REFUSED_GATES, PlanReader, StoredHistory, kinds_of
from plans.queries.tallies import Series
from plans.runtime.base.change import Change
from plans.runtime.state import totals


def evaluation_input(
    change: Change, step: Step, preview: dict[str, Any], *, lacks_context: bool = False
) -> tuple[EvaluationRequest, StoredHistory]:
    reader = ChangeReader(change)
    context = reader.context(change.excerpt())
    request = EvaluationRequest(context, change.spec(step), preview, kinds_of(step), lacks_context=lacks_context)
    return request, reader.history(preview, step)


class ChangeReader(PlanReader):
    """It keeps nothing, since the change goes on to alter what was read."""

    def __init__(self, change: Change) -> None:
        super().__init__(change.plan, change.policy, change.now)
        self._change = change
        self.above, self.added_constraints, self.vault = change.above, change.added_constraints, change.vault

    @property
    def tree(self) -> list[int]:
        return self._change.tree

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._change.outputs(ids)

    def had_effect(self, step_id: str) -> bool:
        return bool(self._change.select(Effect, Q(plan=self.plan.pk, step_id=step_id)))

    def was_sent(self, call: str) -> bool:
        return bool(self._change.select(Attempt, Q(plan__in=self.tree, call=call), limit=1))

    def refused_gates(self, call: str) -> list[Gate]:
        return self._change.select(Gate, REFUSED_GATES & Q(plan__in=self.tree, call=call))

    def complete(self, series: Series) -> None:
        totals.bring_up_to_date(series)

    def earlier_total(self, rule: PolicyRule, per: str) -> Decimal | None:
        scope = self.scope(rule)
        unknown = Tally.objects.filter(series__in=[scope.tree, *scope.agents], per__in=running_totals.unknown_keys(per))
        return running_totals.earlier_total(tallies.stored_sum, scope, per, may_be_unknown=unknown.exists())
