"""One policy, judging past calls in their order. Its totals are kept in memory, and its rules worked out in bulk."""

from bisect import insort
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from ledger.canonical import digest
from ledger.english import english
from plans.core.analysis.verdict_diff import VerdictSummary
from plans.core.base import json_schema
from plans.core.evaluation import binding, matching, review, running_totals, secret_refs
from plans.core.evaluation.allowance_terms import Terms, withdrawn_by
from plans.core.evaluation.evaluator import (
    FLAGS,
    Allowed,
    History,
    NeedsApproval,
    Refused,
    forbidden,
    required_approvers,
)
from plans.core.evaluation.masks import masks_in
from plans.core.evaluation.matching import Match, RunningTotal, Share, Unknown
from plans.core.evaluation.request import EvaluationRequest
from plans.core.evaluation.running_totals import MemorySums, Scope
from plans.core.plan.document import DELEGATE
from plans.core.policy.document import Policy, PolicyRule
from plans.models import Gate
from plans.storage.vault import StoredVault, unmasked
from plans.trial.calls import PastCall
from plans.trial.evidence import with_evidence


class Prepared(History):
    """A call as one policy would bind it, with the rules that it matches and its flags."""

    def __init__(self, preview: dict[str, Any], flagged: list[str], unread: Refused | None) -> None:
        self.preview, self.matched, self.flagged = preview, list[Match](), flagged
        self.values, self.unread = matching.values_of(preview), unread

    def matches(self, under: list[PolicyRule], request: EvaluationRequest) -> Iterable[Match]:
        return self.matched

    def flags(self) -> list[str]:
        return self.flagged


class _Totals:
    """One rule's series."""

    def __init__(self, rule: PolicyRule) -> None:
        self._rule, self._sums, self._has_unknown = rule, MemorySums(), False

    def earlier(self, call: PastCall, per: str) -> Decimal | None:
        # One that was never made is read after all that were, and must not count those that came later.
        end = None if call.is_made or call.is_waiting else call.at

        def sum_of(series: Hashable, key: str, before: datetime | None) -> Decimal:
            return self._sums.sum_of(series, key, before or end)

        return running_totals.earlier_total(sum_of, self._scope(call), per, may_be_unknown=self._has_unknown)

    def add(self, call: PastCall, share: Share | Unknown) -> None:
        self._has_unknown |= isinstance(share, Unknown)
        for series in (call.tree, *self._scope(call).agents):
            self._sums.add(series, running_totals.entry_of(share), call.at)

    def _scope(self, call: PastCall) -> Scope:
        rule, chain = self._rule, call.contract.chain
        window = running_totals.window_of(rule, is_lone_call=call.contract.is_lone_call)
        agents = {each for each in chain if not rule.agent or each in rule.agent} if window else set()
        return Scope(call.tree, agents, call.at - window, is_child=len(chain) > 1)


def _with_masks(verdict: Allowed | Refused | NeedsApproval, call: PastCall) -> Allowed | Refused | NeedsApproval:
    """Its words may quote a real value."""
    vault = StoredVault(call.preview["plan_id"], call.plan_pk)
    vault.values_of(masks_in(call.preview))
    if isinstance(verdict, NeedsApproval):
        worded = [replace(each, why=vault.remasked(each.why)) for each in verdict.requirements]
        return replace(verdict, requirements=worded)
    if isinstance(verdict, Refused):
        is_schema = verdict.code == "bad_args"  # whose messages cut a value short
        words = english("The arguments do not fit the schema.") if is_schema else vault.remasked(verdict.message)
        return replace(verdict, message=words)
    return verdict


class Simulator:
    """`in_force` is the policy under which the calls' defaults were filled in, and their context looked up."""

    def __init__(self, policy: Policy, in_force: Policy) -> None:
        self._policy, self._in_force = policy, in_force
        self._summing = [rule for rule in policy.rules if rule.sum]
        self._totals = {rule.id: _Totals(rule) for rule in self._summing}
        self._places = {rule.id: place for place, rule in enumerate(policy.rules)}
        self._made: dict[tuple[int, str], set[tuple[str, str]]] = defaultdict(set)
        self._applying = cache(lambda name, chain: {rule.id for rule in policy.rules_for(name, chain)})
        self._demands = {rule.id: rule.require and rule.require.as_json() for rule in policy.rules}
        self._terms = cache(self._terms_of)
        self._permits = cache(self._permits_terms)
        self._is_reviewed = cache(self._reviews)
        self._reads_evidence = cache(self._reads_stored)
        self._is_as_bound = cache(self._binds_alike)

    def prepare(self, calls: list[PastCall]) -> list[Prepared]:
        """Every call must come through here once, in its order, since it adds to the totals of the next."""
        found = [self._prepared(call) for call in calls]

        def match(rule: PolicyRule, standings: dict[int, RunningTotal | None]) -> None:
            matches = matching.match_each(rule, [found[at].values for at in standings], list(standings.values()))
            for at, each in zip(standings, matches, strict=True):
                if each:
                    insort(found[at].matched, each, key=lambda other: self._places[other.rule.id])

        for rule in self._policy.rules:
            if not rule.sum:
                match(rule, {at: None for at in self._covered(rule, calls) if self._judges(rule, calls[at])})
        standings = self._add_up(calls, found)
        for rule in self._summing:
            match(rule, standings[rule.id])
        return found

    def _prepared(self, call: PastCall) -> Prepared:
        preview, unread = self._as_bound(unmasked(call.plan_pk, call.preview)), None
        if self._reads_evidence(preview["tool"]):
            preview, unread = with_evidence(self._policy, call, preview)
        return Prepared(preview, self._flags(call), unread)

    def _reads_stored(self, name: str | None) -> bool:
        lookups = self._policy.tool(name).context.values()
        return self._policy.reads_origins(name) or any(self._policy.tool(each.tool).run is None for each in lookups)

    def grounds(self, call: PastCall, prepared: Prepared) -> object:
        """All that `treat` reads. Two policies that agree on it treat the call alike, and need not be asked."""
        demands = [self._demands[match.rule.id] for match in prepared.matched]
        return self._terms(call.preview["tool"], call.contract.chain), demands, prepared.flagged, prepared.unread

    def _covered(self, rule: PolicyRule, calls: list[PastCall]) -> list[int]:
        names = {call.preview["tool"] for call in calls} - {DELEGATE}
        names = {name for name in names if rule.covers(name, self._policy.tool(name))}
        return [at for at, call in enumerate(calls) if call.preview["tool"] in names]

    def _judges(self, rule: PolicyRule, call: PastCall) -> bool:
        return call.is_judged and rule.id in self._applying(call.preview["tool"], call.contract.chain)

    def _add_up(self, calls: list[PastCall], found: list[Prepared]) -> dict[str, dict[int, RunningTotal | None]]:
        """Where each call stands in each rule's total. One that waits adds nothing if this policy would refuse it."""
        shares: dict[int, list[tuple[PolicyRule, Share | Unknown]]] = defaultdict(list)
        for rule in self._summing:
            covered = self._covered(rule, calls)
            for at, share in zip(covered, matching.shares(rule, [found[at].values for at in covered]), strict=True):
                shares[at].append((rule, share))
        standings: dict[str, dict[int, RunningTotal | None]] = defaultdict(dict)
        for at in sorted(shares):
            call = calls[at]
            own = [(rule, self._standing(rule, call, share)) for rule, share in shares[at] if self._judges(rule, call)]
            for rule, standing in own:
                standings[rule.id][at] = standing
            if call.counts and not (call.is_waiting and self._refuses(call, found[at], own)):
                for rule, share in shares[at]:
                    self._totals[rule.id].add(call, share)
        return standings

    def _standing(self, rule: PolicyRule, call: PastCall, share: Share | Unknown) -> RunningTotal:
        before = self._totals[rule.id].earlier(call, share.per) if isinstance(share, Share) else None
        return RunningTotal(share, before, call.contract.context.span)

    def _refuses(self, call: PastCall, prepared: Prepared, standings: list[tuple[PolicyRule, RunningTotal]]) -> bool:
        over = (matching.match_each(rule, [prepared.values], [each])[0] for rule, each in standings if rule.deny)
        return self.treat(call, prepared).outcome == "refused" or any(over)

    def treat(self, call: PastCall, prepared: Prepared) -> VerdictSummary:
        request = EvaluationRequest(call.contract.context, call.contract.spec, prepared.preview, call.kinds)
        verdict = self._forbidden(request) or prepared.unread or required_approvers(self._policy, request, prepared)
        if prepared.preview is not call.preview and masks_in(call.preview):
            verdict = _with_masks(verdict, call)
        is_in_a_version = not (call.kinds.is_unplanned or call.kinds.is_undo)
        is_reviewed = is_in_a_version and self._is_reviewed(request.tool, call.contract.chain)
        team = self._policy.seen_by(call.contract.chain[0])
        signed = self._signed(request.tool) if call.is_waiting else None
        return VerdictSummary(
            verdict, is_reviewed, self._takes_allowance(call), None if team is None else frozenset(team), signed
        )

    def _takes_allowance(self, call: PastCall) -> bool:
        if call.allowance is None:
            return self._policy.tool(call.preview["tool"]).allowances is not None
        return self._permits(call.allowance)

    def _permits_terms(self, gate_pk: int) -> bool:
        preview = Gate.objects.filter(pk=gate_pk).values_list("preview", flat=True).first()  # none if purged meanwhile
        return preview is None or not withdrawn_by(self._in_force, self._policy, Terms.of(preview))

    def _signed(self, name: str | None) -> object:
        policy = self._policy
        return binding.run_hash(policy.tool(name)), binding.lookups_hash(policy, name), policy.reads_origins(name)

    def _forbidden(self, request: EvaluationRequest) -> Refused | None:
        """A trial never opens a declared secret. Otherwise a schema could be written to guess one."""
        refused, args = forbidden(self._policy, request), request.preview["args"]
        secret = {name for name, value in args.items() if secret_refs.is_handle(value)} if refused else ()
        if not (refused and refused.code == "bad_args" and secret):
            return refused
        misfits = json_schema.violations(self._policy.tool(request.tool).args_schema or {}, args)
        causes = [str(misfit) for misfit in misfits if not (misfit.path and misfit.path[0] in secret)]
        return (
            Refused("bad_args", english("The arguments do not fit the schema: {names}").format(names="; ".join(causes)))
            if causes
            else None
        )

    def _flags(self, call: PastCall) -> list[str]:
        """Whether it repeats a call depends on the policy. The other flags are as its gate had them."""
        tool, flags = self._policy.tool(call.preview["tool"]), set(call.flags) - {"repeat"}
        if tool.has_effects and not tool.repeatable:
            step, same = (call.preview["plan_id"], call.preview["step_id"]), self._made[call.tree, call.hash]
            is_in_turn = call.is_made or call.is_waiting
            if same - {step} if is_in_turn else "repeat" in call.flags:
                flags.add("repeat")
            if call.counts and len(same) < 2:
                same.add(step)
        return [flag for flag in FLAGS if flag in flags] if flags else []

    def _terms_of(self, name: str | None, chain: tuple[str, ...]) -> str:
        policy = self._policy
        agents = [[policy.terms_of(agent).as_json(), policy.review_for(agent)] for agent in chain]
        return digest(
            [
                policy.knows(name, chain),
                policy.tool(name).as_json(),
                agents,
                policy.limits.as_json(),
                self._signed(name),
            ]
        )

    def _reviews(self, name: str | None, chain: tuple[str, ...]) -> bool:
        return any(review.reviews_call(self._policy, agent, self._policy.tool(name)) for agent in chain)

    def _binds_alike(self, name: str | None) -> bool:
        tool, was = self._policy.tool(name), self._in_force.tool(name)
        return (tool.args_schema, tool.context) == (was.args_schema, was.context)

    def _as_bound(self, preview: dict[str, Any]) -> dict[str, Any]:
        """With this policy's defaults, and without what it would look up otherwise. A rule that reads that applies."""
        if self._is_as_bound(name := preview["tool"]):
            return preview
        tool, was = self._policy.tool(name), self._in_force.tool(name)
        known = [key for key, lookup in tool.context.items() if was.context.get(key, lookup) == lookup]
        context = {key: value for key, value in preview.get("context", {}).items() if key in known}
        return preview | {"args": binding.with_defaults(tool, preview["args"]), "context": context}
