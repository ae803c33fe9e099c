"""Running totals for the policy's rules, in a fixed number of lookups however many calls came before.

A series is the calls that one rule counts, in one tree of plans or under one agent. Each `Tally` row holds the sum
up to and including its call, so any span is the difference of two rows. Series are filled from attempts when they
are read, which lets a new rule count the calls that were made before it.

A call whose share is not known has no amount to add. Such calls are counted apart, in the same way, and a total is
known only over a span that holds none of them.
"""

from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice

from django.db.models import Max, QuerySet

from ledger.canonical import digest
from plans.core.base import patterns
from plans.core.evaluation import matching
from plans.core.evaluation.matching import Share
from plans.core.plan.document import DELEGATE
from plans.core.policy.document import PolicyRule
from plans.models import Attempt, Plan, Tally
from plans.runtime.base.change import Change


def earlier_total(change: Change, rule: PolicyRule, per: str) -> Decimal | None:
    """The calls of this tree and, within the rule's window, the agent's other calls. None if that is not known.

    In a child it is the highest total that any agent of its chain has.
    """
    plan = change.plan
    in_plan = _series(change, rule, ["plan", plan.root_id or plan.pk], Attempt.objects.filter(plan__in=change.tree))
    of_agents = agent_series(change, rule) if rule.window else []

    def total(key: str) -> Decimal:
        def running(series: str, before: datetime | None) -> Decimal:
            return _running(series, key, before)

        start = change.now - timedelta(seconds=rule.window or 0)
        return matching.total_of(running, in_plan, of_agents, start, is_child=bool(plan.root_id))

    unknown = {matching.unknown_of(None), matching.unknown_of(per)}
    seen = Tally.objects.filter(series__in=[in_plan, *of_agents], per__in=unknown)
    return None if seen.exists() and any(map(total, unknown)) else total(per)


def agent_series(change: Change, rule: PolicyRule) -> list[str]:
    """For a rule with a window, the series of each agent of the plan's chain that it is about, brought up to date.

    An agent's holds the calls that others made below its plans, too.
    """
    assert rule.window
    recent = Attempt.objects.filter(started_at__gte=change.now - timedelta(seconds=rule.window))
    found = []
    for agent in {*change.above.agents, change.plan.owner}:
        if rule.agent and agent.name not in rule.agent:
            continue
        has_delegated = Plan.objects.filter(owner=agent, child_count__gt=0).exists()
        calls = recent.filter(plan__in=Plan.objects.under(agent)) if has_delegated else recent.filter(agent=agent)
        found.append(_series(change, rule, ["agent", agent.pk, rule.window], calls))
    return found


def adjust(attempt: Attempt, *, counts: bool) -> None:
    """Take a call out of every total once it is known to have had no effect, or put it back."""
    for tally in Tally.objects.filter(attempt=attempt):
        step = Decimal(tally.amount) * (1 if counts else -1)
        later = list(Tally.objects.filter(series=tally.series, per=tally.per, at__gte=tally.at, pk__gte=tally.pk))
        for row in later:
            row.running = str(Decimal(row.running) + step)
        Tally.objects.bulk_update(later, ["running"], batch_size=200)


def _series(change: Change, rule: PolicyRule, owner: list[object], attempts: QuerySet[Attempt]) -> str:
    """The name of the series, once it holds every one of these attempts that the rule counts."""
    policy, everything = change.policy, not (rule.tool or rule.capability)
    tools = rule.tool or sorted(name for name, tool in policy.tools.items() if rule.covers(name, tool))
    wide = [name for name in tools if patterns.is_pattern(name) and not everything]
    # An entry that a pattern covers may lack the pattern's capability, and its calls are then not in the series.
    within = (name for name in policy.tools if any(patterns.covers(pattern, name) for pattern in wide))
    excepted = sorted(name for name in within if not rule.covers(name, policy.tools[name]))
    series = digest([owner, everything or tools, rule.sum, rule.per, *excepted])
    last = Tally.objects.filter(series=series).aggregate(last=Max("attempt"))["last"] or 0
    new = attempts.filter(pk__gt=last)
    if wide:
        tools = [name for name in new.values_list("tool", flat=True).distinct() if rule.covers(name, policy.tool(name))]
    new = new.exclude(tool=DELEGATE) if everything else new.filter(tool__in=tools)
    rows = iter(new.order_by("pk").values_list("pk", "started_at", "outcome", "preview"))
    latest: dict[str, Tally] = {}
    while batch := list(islice(rows, 200)):
        calls = [{"args": preview["args"], "context": preview.get("context", {})} for *_, preview in batch]
        tallies = []
        for (pk, at, outcome, _), share in zip(batch, matching.shares(rule, calls), strict=True):
            amount, per = share if isinstance(share, Share) else (Decimal(1), matching.unknown_of(share.per))
            running = amount if outcome in Attempt.COUNTED else Decimal(0)
            if before := latest.get(per) or _last(series, per):
                # Rows are found by time, so one from a host whose clock is behind must still come last.
                running, at = running + Decimal(before.running), max(at, before.at)
            latest[per] = Tally(series=series, per=per, attempt_id=pk, at=at, amount=str(amount), running=str(running))
            tallies.append(latest[per])
        Tally.objects.bulk_create(tallies)
    return series


def _running(series: str, per: str, before: datetime | None = None) -> Decimal:
    last = _last(series, per, before)
    return Decimal(last.running if last else 0)


def _last(series: str, per: str, before: datetime | None = None) -> Tally | None:
    rows = Tally.objects.filter(series=series, per=per, **({"at__lt": before} if before else {}))
    return rows.order_by("-at", "-pk").first()
