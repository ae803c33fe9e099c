"""The calls of one agent to one tool that wait in any of its plans, as the Inbox sums them up."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import QuerySet

from plans.core.analysis.outliers import ABSENT, is_amount, outlier_indexes
from plans.core.base.caches import purgeable_cache
from plans.core.evaluation import bounds
from plans.core.evaluation.call_summary import attributed
from plans.core.policy.document import Policy, Tool
from plans.models import Gate

FEWEST = 4  # for a table, and so for a group
MOST_SUMMED = 1000


class Total(NamedTuple):
    argument: str
    amount: Decimal
    currency: str


class Group(NamedTuple):
    """`plans`, `totals` and `odd` are of its first `MOST_SUMMED` calls."""

    tool: str
    size: int
    plans: int
    totals: list[Total]
    odd: list[str]  # their summaries

    @property
    def is_summed_in_part(self) -> bool:
        return self.size > MOST_SUMMED


class Member(NamedTuple):
    gate: int
    digest: str
    plan: int


def is_tabular(tool: Tool) -> bool:
    """Code, patches and other texts need more room than a cell."""
    return all(each.kind == "money" for each in tool.formats.values())


def groupable(gates: QuerySet[Gate]) -> QuerySet[Gate]:
    """A call with a warning keeps its own row."""
    plain = gates.filter(kind=Gate.Kind.STEP, state=Gate.State.OPEN, flags=[], note="", step__held=False)
    unpaused = plain.filter(plan__paused_by=None, plan__paused_above=False, step__delegate="")
    return unpaused.exclude(step__undoes__isnull=False).exclude(step__tool="")


class Groups:
    """Of the gates with these numbers. Each group is known by the first of its gates among them."""

    def __init__(self, gates: QuerySet[Gate], pks: Sequence[int], policy: Policy) -> None:
        self._gates, self._policy = gates, policy
        rows = groupable(gates).values_list("pk", "digest", "plan__pk", "plan__owner", "step__tool")
        by_pk, found = {row[0]: row for row in rows} if len(pks) >= FEWEST else {}, defaultdict(list)
        for pk, digest, plan, owner, tool in filter(None, map(by_pk.get, pks)):
            found[owner, tool].append(Member(pk, digest, plan))
        self.members = {
            members[0].gate: (tool, members)
            for (_, tool), members in found.items()
            if len(members) >= FEWEST and is_tabular(policy.tool(tool))
        }
        inside = {member.gate for _, members in self.members.values() for member in members[1:]}
        self.rows = [pk for pk in pks if pk not in inside]

    def at(self, pk: int) -> Group | None:
        if pk not in self.members:
            return None
        name, members = self.members[pk]
        summed = tuple(members[:MOST_SUMMED])
        tool = self._policy.tool(name)
        # A preview never changes, so the live Inbox reads them again only when the group has.
        if not (known := _known(summed, tool.model_dump_json(include={"formats"}))):
            gates = self._gates.filter(pk__in=[each.gate for each in summed]).order_by("pk")
            rows = list(gates.values_list("preview", "summary"))
            calls = [preview["args"] for preview, _ in rows]
            known.append((_totals(tool, calls), [attributed(rows[n][1], rows[n][0]) for n in _odd(tool, calls)]))
        return Group(name, len(members), len({each.plan for each in summed}), *known[0])


@purgeable_cache(256)
def _known(members: tuple[Member, ...], formats: str) -> list[tuple[list[Total], list[str]]]:
    """A place for the totals and the odd ones of these calls."""
    return []


def _columns(calls: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    return {
        name: [args.get(name, ABSENT) for args in calls] for name in {name: None for args in calls for name in args}
    }


def _totals(tool: Tool, calls: Sequence[dict[str, Any]]) -> list[Total]:
    """A total means something only within one currency."""
    sums: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for name, column in _columns(calls).items():
        if is_amount(tool, name, column) and all(map(bounds.is_number, column)):
            format = tool.formats.get(name)
            for args in calls:
                currency = (format and format.filled(args)) or args.get("currency", "")
                sums[name, str(currency)] += bounds.exact(args[name])
    return [Total(name, amount, currency) for (name, currency), amount in sums.items()]


def _odd(tool: Tool, calls: Sequence[dict[str, Any]]) -> list[int]:
    columns = _columns(calls).items()
    odd = (outlier_indexes(column, is_amount=is_amount(tool, name, column)) for name, column in columns)
    return sorted(set[int]().union(*odd))
