"""The stored series of `core.evaluation.running_totals`, read in a fixed number of lookups however long they are.

A series is a cache of attempts, and is brought up to date when it is read. So a new rule counts the calls that were
made before it.
"""

from collections.abc import Hashable, Iterator
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from django.db.models import Max, QuerySet

from accounts.models import User
from ledger.canonical import digest
from plans.core.base import patterns
from plans.core.evaluation import matching, running_totals
from plans.core.evaluation.matching import Share
from plans.core.plan.document import DELEGATE
from plans.core.policy.document import Policy, PolicyRule
from plans.models import Attempt, Plan, Tally
from plans.storage.vault import unmasked

_BATCH = 200


class Entry(NamedTuple):
    attempt_pk: int
    at: datetime
    share: Share
    counts: bool  # it does not once it is known to have had no effect


class Series:
    """The calls among `attempts` that a rule counts."""

    def __init__(self, policy: Policy, rule: PolicyRule, owner: list[object], attempts: QuerySet[Attempt]) -> None:
        self._policy, self._rule, self._attempts = policy, rule, attempts
        self._is_of_all = not (rule.tool or rule.capability)
        self._tools = rule.tool or sorted(name for name, tool in policy.tools.items() if rule.covers(name, tool))
        self._patterns = [name for name in self._tools if patterns.is_pattern(name) and not self._is_of_all]
        # An entry that a pattern covers may lack the pattern's capability, and its calls are then not in the series.
        within = (name for name in policy.tools if any(patterns.covers(pattern, name) for pattern in self._patterns))
        excepted = sorted(name for name in within if not rule.covers(name, policy.tools[name]))
        # Only the values that a share reads: a series under a new name has lost the calls of purged plans.
        reads = rule.share_reads
        values = {
            key: value for key, value in rule.values.items() if reads.all_of("values") or key in reads.keys("values")
        }
        read = [values] if values else []
        self.name = digest([owner, self._is_of_all or self._tools, rule.sum, rule.per, *excepted, *read])

    def unstored(self) -> Iterator[list[Entry]]:
        """Its calls that have no `Tally` yet, in batches."""
        rule, tools = self._rule, self._tools
        last = Tally.objects.filter(series=self.name).aggregate(last=Max("attempt"))["last"] or 0
        new = self._attempts.filter(pk__gt=last)
        if self._patterns:
            called = new.values_list("tool", flat=True).distinct()
            tools = [name for name in called if rule.covers(name, self._policy.tool(name))]
        new = new.exclude(tool=DELEGATE) if self._is_of_all else new.filter(tool__in=tools)
        rows = iter(new.order_by("pk").values_list("pk", "started_at", "outcome", "plan__pk", "preview"))
        while batch := list(islice(rows, _BATCH)):
            shares = matching.shares(rule, [unmasked(plan, matching.values_of(preview)) for *_, plan, preview in batch])
            yield [
                Entry(pk, at, running_totals.entry_of(share), outcome in Attempt.COUNTED)
                for (pk, at, outcome, *_), share in zip(batch, shares, strict=True)
            ]


def tree_series(policy: Policy, rule: PolicyRule, plan: Plan, tree: list[int]) -> Series:
    return Series(policy, rule, ["plan", plan.root_id or plan.pk], Attempt.objects.filter(plan__in=tree))


def agent_series(policy: Policy, rule: PolicyRule, plan: Plan, agents: set[User], now: datetime) -> list[Series]:
    """If the rule has a window for this plan, the series of each agent that it is about.

    An agent's holds the calls that others made below its plans, too.
    """
    if not (window := running_totals.window_of(rule, is_lone_call=plan.is_lone_call)):
        return []
    recent, found = Attempt.objects.filter(started_at__gte=now - window), []
    for agent in (agent for agent in agents if not rule.agent or agent.name in rule.agent):
        if not rule.window:
            calls = recent.filter(agent=agent, plan__kind=Plan.Kind.CALL)
        elif Plan.objects.filter(owner=agent, child_count__gt=0).exists():
            calls = recent.filter(plan__in=Plan.objects.under(agent))
        else:
            calls = recent.filter(agent=agent)
        found.append(Series(policy, rule, ["agent", agent.pk, rule.window], calls))
    return found


def stored_sum(series: Hashable, key: str, before: datetime | None) -> Decimal:
    rows = Tally.objects.filter(series=str(series), per=key, **({"at__lt": before} if before else {}))
    return Decimal(rows.order_by("-at", "-pk").values_list("running", flat=True).first() or 0)
