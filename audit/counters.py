"""Totals of calls and decisions since the installation began. The index adds to them, so each counts once."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from audit import activity
from audit.models import Counter
from audit.story import Story
from ledger.canonical import digest
from plans.core.plan.document import THINK
from plans.core.policy.built_in import REVIEW
from plans.core.policy.document import Policy
from plans.models import Plan

BUCKETS = (10, 30, 60, 300, 900, 3600, 4 * 3600, 86400, 3 * 86400, inf)  # seconds
UNLISTED = "(unlisted)"


class Increment(NamedTuple):
    seq: int
    name: Counter.Name
    labels: dict[str, str]
    seconds: float = 0


def increments(story: Story, policy: Policy) -> Iterator[Increment]:
    for call in activity.calls(story):
        labels = {"tool": _tool_label(call.tool, policy), "outcome": call.outcome, "authority": call.authority}
        yield Increment(call.end["seq"], Counter.Name.CALLS, labels)
    for wait in activity.waits(story):
        if wait.deciders and wait.outcome in ("approved", "rejected"):
            bucket = next(str(bound) for bound in BUCKETS if wait.seconds <= bound)
            labels = {"tool": _tool_label(wait.gate.tool, policy), "kind": wait.gate.kind, "bucket": bucket}
            yield Increment(wait.end["seq"], Counter.Name.DECISIONS, labels, wait.seconds)


def add(plan: Plan, found: list[Increment]) -> None:
    """Call it under the index's lock."""
    keys = [digest([plan.agents, each.name, each.labels]) for each in found]
    rows = Counter.objects.in_bulk(set(keys), field_name="key")
    for key, each in zip(keys, found, strict=True):
        row = rows.setdefault(key, Counter(key=key, agents=plan.agents, name=each.name, labels=each.labels))
        row.count += 1
        row.seconds += each.seconds
    for row in rows.values():
        row.save()


def _tool_label(name: str, policy: Policy) -> str:
    """Only the policy's own words: an agent may make up names without end, and a purge could not take them back."""
    return name if name in ("", THINK, REVIEW) else policy.entry_for(name) or UNLISTED
