"""What the evaluator needs to know of a stored plan. The runtime and every prediction get it here, so they agree."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from plans.core.evaluation import binding, matching, running_totals, secret_refs
from plans.core.evaluation.evaluator import History
from plans.core.evaluation.quorum import Requirement
from plans.core.evaluation.request import CallKinds, PlanContext
from plans.core.evaluation.running_totals import MemorySums, Scope
from plans.core.plan.graph import Graph
from plans.core.plan.rules import Constraint
from plans.core.policy.document import Policy, PolicyRule, Tool
from plans.models import Attempt, Gate, Plan, Step, Tally
from plans.queries import lineage, progress, tallies
from plans.queries.amendments import was_amended_away
from plans.queries.session_writes import SESSION_LOST
from plans.queries.tallies import Series
from plans.storage.vault import StoredVault

REJECTIONS_LAPSE = timedelta(hours=1)
REFUSED_GATES = Q(kind=Gate.Kind.STEP, state__in=[Gate.State.REJECTED, Gate.State.VOID])


class PlanReader:
    """It takes no lock, writes nothing and reads in bulk. The runtime's subclass looks up one call at a time."""

    def __init__(self, plan: Plan, policy: Policy, now: datetime) -> None:
        self.plan, self.policy, self.now = plan, policy, now
        self._unstored = MemorySums()
        self._stored_keys: dict[Hashable, set[str]] = {}
        self._scopes: dict[str, Scope] = {}

    def context(self, graph: Graph) -> PlanContext:
        """Of the version with this graph."""
        plan, inherited = self.plan, self.above.lineage
        deadline = inherited.deadline(progress.deadline(plan, graph))
        return PlanContext(
            plan.owner.name,
            graph.document,
            inherited,
            self.added_constraints,
            self.vault,
            budget=plan.budget,
            spent=plan.spent,
            is_past_deadline=deadline is not None and self.now >= deadline,
            is_in_tree=plan.is_in_tree,
            is_lone_call=plan.is_lone_call,
        )

    def history(self, preview: dict[str, Any], step: Step | None = None) -> "StoredHistory":
        return StoredHistory(self, preview, step)

    @cached_property
    def above(self) -> lineage.Above:
        return lineage.above(self.plan)

    @cached_property
    def added_constraints(self) -> Sequence[Constraint]:
        return progress.added_constraints(self.plan)

    @cached_property
    def vault(self) -> StoredVault:
        return StoredVault(self.plan.plan_id, self.plan.pk)

    @cached_property
    def tree(self) -> list[int]:
        """The plans that share totals and flags with this one, itself among them."""
        return list(self.plan.tree().values_list("pk", flat=True)) if self.plan.is_in_tree else [self.plan.pk]

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return lineage.outputs_of(self.plan, ids)

    def had_effect(self, step_id: str) -> bool:
        return step_id in self._steps_with_effects

    def was_sent(self, call: str) -> bool:
        return call in self._calls_sent

    def refused_gates(self, call: str) -> list[Gate]:
        return self._refused_gates[call]

    def agent_series(self, rule: PolicyRule) -> list[Series]:
        return tallies.agent_series(self.policy, rule, self.plan, {*self.above.agents, self.plan.owner}, self.now)

    def scope(self, rule: PolicyRule) -> Scope:
        """Where the rule's total is read, once each series holds every call so far."""
        in_tree, of_agents = tallies.tree_series(self.policy, rule, self.plan, self.tree), self.agent_series(rule)
        for series in (in_tree, *of_agents):
            self.complete(series)
        start = self.now - running_totals.window_of(rule, is_lone_call=self.plan.is_lone_call)
        return Scope(in_tree.name, [series.name for series in of_agents], start, bool(self.plan.root_id))

    def complete(self, series: Series) -> None:
        if series.name not in self._stored_keys:
            keys = Tally.objects.filter(series=series.name).values_list("per", flat=True).distinct()
            self._stored_keys[series.name] = set(keys)
            for entry in (entry for batch in series.unstored() for entry in batch if entry.counts):
                self._unstored.add(series.name, entry.share, entry.at)

    def earlier_total(self, rule: PolicyRule, per: str) -> Decimal | None:
        def sum_of(series: Hashable, key: str, before: datetime | None) -> Decimal:
            stored = tallies.stored_sum(series, key, before) if key in self._stored_keys[series] else 0
            return stored + self._unstored.sum_of(series, key, before)

        if rule.id not in self._scopes:
            self._scopes[rule.id] = self.scope(rule)
        return running_totals.earlier_total(sum_of, self._scopes[rule.id], per, may_be_unknown=True)

    def holds_other_teams_calls(self, rule: PolicyRule) -> bool:
        """Whether someone who may read this plan might not see every call in the rule's total."""
        plan, policy = self.plan, self.policy
        if not policy.has_teams:
            return False
        if rule.window:
            return bool(plan.root_id) or Plan.objects.filter(owner=plan.owner_id, root__isnull=False).exists()
        team = policy.seen_by(plan.agents[0])
        return team is not None and any(set(policy.seen_by(agent) or ()) - set(team) for agent in plan.agents[1:])

    @cached_property
    def _steps_with_effects(self) -> set[str]:
        return set(self.plan.effects.values_list("step_id", flat=True))

    @cached_property
    def _calls_sent(self) -> set[str]:
        return set(Attempt.objects.filter(plan__in=self.tree, has_effects=True).values_list("call", flat=True))

    @cached_property
    def _refused_gates(self) -> defaultdict[str, list[Gate]]:
        found = defaultdict(list)
        for gate in Gate.objects.filter(REFUSED_GATES, plan__in=self.tree).defer("preview"):
            found[gate.call].append(gate)
        return found


class StoredHistory(History):
    """What came before one call. `step` is its row, if it has one yet."""

    def __init__(self, reader: PlanReader, preview: dict[str, Any], step: Step | None) -> None:
        self._reader, self._plan, self._step, self._preview = reader, reader.plan, step, preview

    @cached_property
    def call(self) -> str:
        args = secret_refs.comparable_args(self._tool, self._preview["args"], self._reader.vault)
        return binding.call_hash({**self._preview, "args": args})

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._reader.outputs(ids)

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal | None:
        earlier = self._reader.earlier_total(rule, share.per)
        # A retry of a doubtful attempt is the same call, which the total already holds.
        counted = share.amount if self._is_in_doubt else 0
        return None if earlier is None else max(earlier - counted, Decimal(0))

    def is_private(self, rule: PolicyRule) -> bool:
        return self._reader.holds_other_teams_calls(rule)

    def flags(self) -> list[str]:
        plan, step_id = self._plan, self._preview["step_id"]
        found = {
            Gate.Flag.RAN_BEFORE: plan.writes and self._reader.had_effect(step_id),
            Gate.Flag.REPEAT: self._was_sent and self._repeated.exclude(plan=plan, step__step_id=step_id).exists(),
            Gate.Flag.REJECTED_BEFORE: self._refusals or self._was_amended_away,
            Gate.Flag.SESSION_LOST: self._lost_its_session,
        }
        return [flag.value for flag, applies in found.items() if applies]

    def earlier_arguments(self) -> list[dict[str, Any]]:
        tree, tool = self._reader.tree, self._preview["tool"] or ""
        sent = Attempt.objects.filter(plan__in=tree, tool=tool).values_list("preview", flat=True)
        refused = Gate.objects.filter(REFUSED_GATES, plan__in=tree, step__tool=tool).values_list("preview", flat=True)
        return [preview["args"] for preview in (*sent, *refused)]

    def rejections(self) -> int:
        # A run can last for weeks, and cannot be replanned, so there people are asked again in the end.
        since = self._reader.now - REJECTIONS_LAPSE if self._plan.is_run else None
        rejected = [gate.closed_at for gate in self._refusals if gate.state == Gate.State.REJECTED]
        return sum(not (since and at and at < since) for at in rejected)

    def needed_before(self) -> list[Requirement]:
        if not self._was_sent:
            return []
        repeated = self._repeated.exclude(step=self._step) if self._step else self._repeated
        # A person's word that it did not happen is no proof, so that sending counts too.
        denied = self._sent.filter(doubts__state=Gate.State.REJECTED)
        earlier = Q(pk__in=repeated.values("pk")) | Q(pk__in=denied.values("pk"))
        terms = Attempt.objects.filter(earlier).order_by("pk").values_list("gate__requires", "allowance_requires")
        return [Requirement(**fields) for at_gate, allowed in terms for fields in at_gate or allowed or ()]

    @property
    def _tool(self) -> Tool:
        return self._reader.policy.tool(self._preview["tool"])

    @property
    def _is_in_doubt(self) -> bool:
        unknown = Attempt.objects.filter(step=self._step, has_effects=True, outcome=Attempt.Outcome.UNKNOWN)
        return bool(self._step and self._step.attempts and unknown.exists())

    @property
    def _was_amended_away(self) -> bool:
        """A step is reviewed with the version that brings it back, but a call that is asked about singly is not."""
        is_unreviewed = self._plan.has_amendments and self._step is not None and self._step.is_call
        return is_unreviewed and was_amended_away(self._plan, self._reader.policy, self._preview)

    @property
    def _lost_its_session(self) -> bool:
        if not (self._step and self._step.attempts and self._step.by_worker):
            return False
        failures = Attempt.objects.filter(step=self._step).values_list("failure", flat=True)
        return any(failure and failure["code"] == SESSION_LOST for failure in failures)

    @property
    def _sent(self) -> QuerySet[Attempt]:
        return Attempt.objects.filter(plan__in=self._reader.tree, call=self.call, has_effects=True)

    @cached_property
    def _was_sent(self) -> bool:
        may_be = self._plan.writes or (self._plan.is_in_tree and self._tool.has_effects)
        return bool(may_be and self._reader.was_sent(self.call))

    @property
    def _repeated(self) -> QuerySet[Attempt]:
        """The attempts that making this call would repeat."""
        if self._tool.repeatable:
            return self._sent.filter(outcome=Attempt.Outcome.UNKNOWN).exclude(state=Attempt.State.RUNNING)
        return self._sent.filter(outcome__in=Attempt.COUNTED)

    @cached_property
    def _refusals(self) -> list[Gate]:
        """The gates at which this same call was rejected, revoked or edited into another."""
        closed = self._reader.refused_gates(self.call) if self._plan.rejections or self._plan.is_in_tree else ()
        return [gate for gate in closed if gate.edited or gate.revoked or gate.state == Gate.State.REJECTED]


def kinds_of(step: Step) -> CallKinds:
    return CallKinds(is_undo=step.undoes_id is not None, is_edited=bool(step.edits), is_unplanned=step.is_call)
