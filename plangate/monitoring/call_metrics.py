"""Calls and decisions by agent and tool, from `audit.counters`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from accounts.models import User
from audit.counters import BUCKETS
from audit.models import Counter
from plans.models.in_force import in_force
from plans.models.visibility import sees

MOST_PAIRS = 500  # of an agent and a tool
OTHER = "(other)", "(other)"

Labels = tuple[str, ...]


def call_metrics(user: User) -> Iterator[Metric]:
    calls: dict[Labels, int] = defaultdict(int)
    decisions: dict[Labels, list[Counter]] = defaultdict(list)
    for pair, row in _rows(user):
        if row.name == Counter.Name.CALLS:
            calls[*pair, row.labels["outcome"], row.labels["authority"]] += row.count
        else:
            decisions[*pair, row.labels["kind"]].append(row)
    yield _calls(calls)
    yield _decisions(decisions)


def _rows(user: User) -> Iterator[tuple[Labels, Counter]]:
    """The oldest pairs keep their names, so that nothing ever moves from one series to another."""
    policy, named = in_force().policy, set[Labels]()
    for row in Counter.objects.order_by("pk"):
        if sees(user, row.agents, policy):
            pair = row.agents[-1], row.labels["tool"]
            if len(named) < MOST_PAIRS:
                named.add(pair)
            yield pair if pair in named else OTHER, row


def _calls(counts: dict[Labels, int]) -> Metric:
    names = ["agent", "tool", "outcome", "authority"]
    family = CounterMetricFamily("plangate_calls", "Attempts that ended, and calls that were stopped.", labels=names)
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family


def _decisions(by_labels: dict[Labels, list[Counter]]) -> Metric:
    meaning = "From a gate's opening until people approved or rejected it."
    family = HistogramMetricFamily("plangate_decision_seconds", meaning, labels=["agent", "tool", "kind"])
    for labels, rows in by_labels.items():
        counts = (sum(row.count for row in rows if float(row.labels["bucket"]) == bound) for bound in BUCKETS)
        buckets = list(zip(map(floatToGoString, BUCKETS), accumulate(counts), strict=True))
        family.add_metric(labels, buckets, sum(row.seconds for row in rows))
    return family
