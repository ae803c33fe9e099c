"""Which steps will stop for a person, said before their values are all known. It uses the runtime's evaluator.

It supposes that each step is approved and succeeds. Steps that do not wait for each other may start in any order, so a
call is evaluated twice: after only the calls that must come before it, and after all that can.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ledger.english import english
from plans.core.analysis.call_order import Bounds, CallOrder
from plans.core.analysis.planned_calls import PlannedCall, Upcoming, WithPlanned, planned_call, possible_repeats
from plans.core.base import formatting, sandbox
from plans.core.evaluation.evaluator import Allowed, History, NeedsApproval, Refused, Verdict, evaluate_call
from plans.core.evaluation.quorum import Requirement
from plans.core.evaluation.request import EvaluationRequest, PlanContext
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy, PolicyRule

SECONDS = 3


@dataclass(frozen=True)
class Forecast:
    """`requirements` say for whom it `will` stop, or `may`. `unknown` are the values on which a `may` turns."""

    stops: Literal["will", "may", "no"]
    requirements: list[Requirement] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    refusal: str | None = None  # it would stop for good

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "requirements": [requirement.as_json() for requirement in self.requirements]}


NO = Forecast("no")
AT_CHECKPOINT = Forecast("will", [Requirement(why=english("A person must judge its result."))])
IN_CHILD = Forecast("may", unknown=[english("the calls of its child plan")])
NO_TIME = Forecast("may", unknown=[english("rules that there was no time to work out")])
ORDER = english("the order in which the steps start")


class Forecaster:
    """Of one version, under one policy and one set of constraints. It remembers what it has worked out."""

    def __init__(self, policy: Policy, graph: Graph) -> None:
        self._policy, self._graph, self._order = policy, graph, CallOrder(graph)
        self._calls: dict[tuple[str, str, str], PlannedCall] = {}
        self._verdicts: dict[tuple[str, str, bool], tuple[object, Verdict]] = {}

    def forecast(
        self,
        plan: PlanContext,
        upcoming: Mapping[str, Upcoming] | None = None,
        history_of: Callable[[dict[str, Any]], History] = lambda preview: History(),
    ) -> dict[str, Forecast]:
        """Of the `upcoming` steps, or else of all. `history_of` gives what has already come before a preview."""
        upcoming = dict.fromkeys(self._graph.nodes, Upcoming()) if upcoming is None else upcoming
        # The budget and the deadline have their own warning, and ask nobody.
        plan, found = replace(plan, budget=None, is_past_deadline=False), dict.fromkeys(upcoming, NO_TIME)
        with suppress(sandbox.BudgetSpent), sandbox.Budget(SECONDS).applied():
            calls = {id: self._call(plan, id, each) for id, each in upcoming.items()}
            earlier = self._order.bounds({id: call.adds for id, call in calls.items()})
            unsure = [(id, call.unsure) for id, call in calls.items() if call.unsure]
            twins = possible_repeats(self._policy, self._order, calls, history_of)
            for id, call in calls.items():
                step = _Step(id, upcoming[id], earlier(id), unsure, id in twins, history_of)
                found[id] = self._of_step(plan, step, call)
        return found

    def _of_step(self, plan: PlanContext, step: "_Step", call: PlannedCall) -> Forecast:
        spec, found = self._graph.specs[step.id], self._of_call(plan, step, call)
        later = after_the_call(spec)
        if (found.stops, later.stops) in (("no", "will"), ("no", "may"), ("may", "will")):
            return later
        if found.stops == "no" and spec.alternative and step.upcoming.field == "args":
            instead = step._replace(upcoming=Upcoming("alternative"))
            other = self._of_call(plan, instead, self._call(plan, step.id, instead.upcoming))
            if other.stops != "no":
                return Forecast("may", other.requirements, [english("whether it fails, and its alternative is called")])
        return found

    def _of_call(self, plan: PlanContext, step: "_Step", call: PlannedCall) -> Forecast:
        history = step.history_of(call.preview)
        first = last = self._verdict(plan, step, call, WithPlanned(history, step.earlier.least), is_first=True)
        if step.earlier.most != step.earlier.least:
            last = self._verdict(plan, step, call, WithPlanned(history, step.earlier.most), is_first=False)
        stops = [verdict for verdict in (first, last) if isinstance(verdict, NeedsApproval | Refused)]
        asked = next((verdict.requirements for verdict in stops if isinstance(verdict, NeedsApproval)), [])
        if len(stops) == 2:
            return Forecast("will", asked, refusal=first.message if isinstance(first, Refused) and not asked else None)
        unknown = [ORDER] * len(stops)
        for rule in self._policy.rules_for(call.preview["tool"], plan.chain):
            if values := rule.when and (call.unknown(rule.reads) or self._open_total(plan, step, rule)):
                unknown += values
                if rule.require and rule.id not in (each.rule for each in asked):
                    asked = [*asked, Requirement.of(rule, rule.words or rule.when or "")]
        inherited = [each for up in plan.lineage.parents for each in (*up.document.constraints, *up.added_constraints)]
        for constraint in (*plan.added_constraints, *inherited):
            if constraint.applies(call.preview["tool"], to_output=False) and call.unknown(constraint.reads):
                unknown.append(english("whether it keeps to a constraint"))
        if step.may_repeat:
            unknown.append(english("whether it turns out to repeat another call"))
        return Forecast("may", asked, list(dict.fromkeys(unknown))) if unknown else NO

    def _open_total(self, plan: PlanContext, step: "_Step", rule: PolicyRule) -> list[str]:
        """What may yet add to the rule's total. A total that is passed without it was certain."""
        for other, values in step.unsure if rule.sum else ():
            if rule.id in values and self._order.may_precede(other, step.id):
                return [values[rule.id]]
        if rule.window:
            return [
                english("the agent's other calls in the last {duration!s}").format(
                    duration=formatting.duration(rule.window)
                )
            ]
        if rule.sum and plan.is_lone_call:
            return [english("the agent's other calls with no run")]
        return [english("the calls of the other plans in its tree")] * bool(
            rule.sum and (plan.is_in_tree or self._graph.delegates)
        )

    def _verdict(
        self, plan: PlanContext, step: "_Step", call: PlannedCall, history: History, *, is_first: bool
    ) -> Verdict:
        """Rules run in the sandbox, so a verdict is worked out again only if its grounds have changed."""
        rules = [rule for rule in self._policy.rules if rule.id in call.shares]
        totals = [(history.total(rule, call.shares[rule.id]), history.is_private(rule)) for rule in rules]
        grounds = step.upcoming.digest, totals, history.flags(), history.rejections(), history.needed_before()
        key = step.id, step.upcoming.field, is_first
        if key not in self._verdicts or self._verdicts[key][0] != grounds:
            spec, kinds = self._graph.specs[step.id], step.upcoming.kinds
            request = EvaluationRequest(plan, spec, call.preview, kinds, is_known=lambda reads: not call.unknown(reads))
            self._verdicts[key] = grounds, evaluate_call(self._policy, request, history)
        verdict, approval = self._verdicts[key][1], step.upcoming.approval
        return Allowed() if approval and isinstance(verdict, NeedsApproval) and _meets(approval, verdict) else verdict

    def _call(self, plan: PlanContext, id: str, upcoming: Upcoming) -> PlannedCall:
        if (key := (id, upcoming.field, upcoming.digest)) not in self._calls:
            self._calls[key] = planned_call(self._policy, self._graph, id, upcoming, plan.vault)
        return self._calls[key]


def after_the_call(spec: StepSpec) -> Forecast:
    if spec.checkpoint and spec.checkpoint.needs_person:
        return AT_CHECKPOINT
    return IN_CHILD if spec.delegate else NO


class _Step(NamedTuple):
    id: str
    upcoming: Upcoming
    earlier: Bounds
    unsure: list[tuple[str, dict[str, str]]]  # the upcoming steps that add unknown values to totals
    may_repeat: bool
    history_of: Callable[[dict[str, Any]], History]


def _meets(approval: NeedsApproval, needed: NeedsApproval) -> bool:
    is_enough = all(any(mine.implies(theirs) for mine in approval.requirements) for theirs in needed.requirements)
    return is_enough and set(needed.flags) <= set(approval.flags)
