"""The calls of upcoming steps, as far as their values are known, and what they add to a history."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from ledger.canonical import digest
from ledger.english import english
from plans.core.analysis.call_order import CallOrder
from plans.core.base import references
from plans.core.cel.expressions import Reads
from plans.core.evaluation import binding, matching
from plans.core.evaluation.evaluator import FLAGS, History, NeedsApproval
from plans.core.evaluation.masks import Masks
from plans.core.evaluation.matching import Share
from plans.core.evaluation.quorum import Requirement
from plans.core.evaluation.request import CallKinds
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy, PolicyRule

_KNOWN_ONCE_BOUND = {
    "origins": english("where its values come from"),
    "on_behalf_of": english("for whom the agent acts"),
}


class Upcoming(NamedTuple):
    """A step's call that is still to be made. The defaults are those of one that is not bound yet."""

    field: str = "args"
    preview: dict[str, Any] | None = None
    digest: str = ""
    kinds: CallKinds = CallKinds()
    approval: NeedsApproval | None = None  # what its approvers were asked and told


class PlannedCall(NamedTuple):
    preview: dict[str, Any]
    awaited: dict[str, str]  # the arguments that earlier steps have yet to give, each with its reference
    is_bound: bool
    adds: dict[Hashable, Decimal]  # to each rule's total, and to the count of this same call
    shares: dict[str, Share]
    unsure: dict[str, str]  # the rules to whose totals it adds an unknown value, and that value

    def unknown(self, reads: Reads) -> list[str]:
        """The values among these that nobody has yet."""
        if self.is_bound:
            return []
        names = self.awaited if reads.all_of("args") else [name for name in reads.keys("args") if name in self.awaited]
        later = [
            [f"{variable}.{key}" for key in reads.keys(variable)] or [variable] * reads.all_of(variable)
            for variable in ("context", "steps")
        ]
        told = [words for variable, words in _KNOWN_ONCE_BOUND.items() if variable in reads.variables]
        return [*(self.awaited[name] for name in names), *later[0], *later[1], *told]


def arguments(policy: Policy, graph: Graph, id: str, field: str = "args") -> tuple[dict[str, Any], dict[str, str]]:
    """Of a step's call as far as they are known, and the references that are still to give the others."""
    node = graph.nodes[id]
    awaited = {str(use.at[0]): use.reference.text for use in node.uses if use.field == field and use.step is not None}
    return binding.literal_args(graph, node.spec, field, policy.tool(node.spec.call(field)[0])), awaited


class SameCall(NamedTuple):
    hash: str


class WithPlanned(History):
    """What has come before a call, and what some of the upcoming steps will add to that."""

    def __init__(self, past: History, planned: Mapping[Hashable, Decimal]) -> None:
        self._past, self._planned = past, planned

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return self._past.outputs(ids)

    def total(self, rule: PolicyRule, share: Share) -> Decimal | None:
        past = self._past.total(rule, share)
        return None if past is None else past + self._planned.get((rule.id, share.per), 0)

    def is_private(self, rule: PolicyRule) -> bool:
        return self._past.is_private(rule)

    def flags(self) -> list[str]:
        repeats = any(count for key, count in self._planned.items() if isinstance(key, SameCall))
        return sorted({*self._past.flags(), *["repeat"] * repeats}, key=list(FLAGS).index)

    def rejections(self) -> int:
        return self._past.rejections()

    def needed_before(self) -> list[Requirement]:
        return self._past.needed_before()


def _hash_without(args: dict[str, Any], names: set[str]) -> str:
    return digest(binding.by_value({name: value for name, value in args.items() if name not in names}))


def planned_call(policy: Policy, graph: Graph, id: str, upcoming: Upcoming, masks: Masks) -> PlannedCall:
    spec, preview, awaited = graph.specs[id], upcoming.preview, dict[str, str]()
    if preview is None:
        args: dict[str, Any] = {}
        with suppress(references.BadReference):  # which validation reports
            args, awaited = arguments(policy, graph, id, upcoming.field)
        preview = binding.preview_of("", id, spec, spec.call(upcoming.field)[0], args, {})
    call, tool = (
        PlannedCall(preview, awaited, upcoming.preview is not None, {}, {}, {}),
        policy.tool(preview["tool"]),
    )
    if tool.has_effects and not (tool.repeatable or awaited):
        call.adds[SameCall(binding.call_hash(preview))] = Decimal(1)
    for rule in policy.rules:
        if rule.sum and not spec.delegate and rule.covers(preview["tool"], tool):
            unknown = call.unknown(rule.share_reads)
            share = None if unknown else matching.shares(rule, [masks.unmasked(matching.values_of(preview))])[0]
            if isinstance(share, Share):
                call.shares[rule.id], call.adds[rule.id, share.per] = share, share.amount
            else:
                call.unsure[rule.id] = (
                    unknown[0] if unknown else english("{sum} of {step}").format(sum=rule.sum, step=id)
                )
    return call


def possible_repeats(
    policy: Policy, order: CallOrder, calls: dict[str, PlannedCall], history_of: Callable[[dict[str, Any]], History]
) -> set[str]:
    """The steps that differ from another call only in values that nobody has yet."""
    found: set[str] = set()
    for name in {call.preview["tool"] for call in calls.values() if call.awaited}:
        if not (tool := policy.tool(name)).has_effects or tool.repeatable:
            continue
        of_tool = {id: call for id, call in calls.items() if call.preview["tool"] == name}
        open_names = {argument for call in of_tool.values() for argument in call.awaited}
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for id, call in of_tool.items():
            alike[_hash_without(call.preview["args"], open_names)].append(id)
        past = history_of(next(iter(of_tool.values())).preview).earlier_arguments()
        made = {_hash_without(args, open_names) for args in past}
        for key, ids in alike.items():
            awaiting = [id for id in ids if of_tool[id].awaited]
            for id in ids:
                others = ids if of_tool[id].awaited else awaiting
                if (key in made and of_tool[id].awaited) or any(order.may_precede(o, id) for o in others):
                    found.add(id)
    return found
