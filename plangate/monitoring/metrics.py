"""`/metrics`. The installation's figures are read from the database, so every process gives the same answer."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import InterfaceError, OperationalError
from django.db.models import Count, F, Min, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from accounts.http import TokenAuth
from accounts.models import User
from approvals.notifications.models import Delivery
from approvals.queries.inbox import stuck_plans
from audit.index import index_for_monitoring
from audit.telemetry.cursors import unsent
from ledger.db.outages import tolerating
from ledger.models import Stream
from plangate.api import errors
from plangate.monitoring import backlog
from plangate.monitoring.call_metrics import call_metrics
from plans.models import Gate, Plan, Step

_RUNNERS = {"worker": True, "agent": False}
_UNDER_WAY = [state for state in Step.State if state not in (Step.State.PENDING, *Step.ENDED)]


@login_not_required
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        if not (user := TokenAuth(rate_limited=False)(request)):
            return errors.unauthenticated()
        if user.is_agent:
            return errors.answer(403, "forbidden", "The role 'agent' may not read metrics.")
        with tolerating():  # a database that takes no writes is when metrics are needed most
            index_for_monitoring()
        text = generate_latest(_Installation(user)) + generate_latest(REGISTRY)
    except (InterfaceError, OperationalError):
        return errors.answer(503, "unavailable", "The database is not available.")
    return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Installation(Collector):
    """No query reads events or finished steps, and no label holds text that an agent sent."""

    def __init__(self, user: User) -> None:
        self.user = user

    def collect(self) -> Iterator[Metric]:
        now = timezone.now()
        for family in (_plans, _gates, _work):
            yield from family(self.user, now)
        yield from call_metrics(self.user)
        yield from _notifications()
        yield from _telemetry()
        yield from _ledger()


def _plans(user: User, now: datetime) -> Iterator[Metric]:
    plans = Plan.objects.visible_to(user).of_work()
    yield _by("plans", "Plans in each state.", "state", _counts(plans, "state", Plan.State.values))
    yield _gauge("stuck_plans", "Plans that the inbox lists as stuck.", stuck_plans(user, now).count())


def _gates(user: User, now: datetime) -> Iterator[Metric]:
    gates = Gate.objects.visible_to(user).open()
    yield _by("open_gates", "Gates that wait for a person.", "kind", _counts(gates, "kind", Gate.Kind.values))
    oldest = dict(gates.values_list("kind").annotate(Min("opened_at")))
    ages = {kind: backlog.age(oldest.get(kind), now) for kind in Gate.Kind.values}
    yield _by("oldest_open_gate_seconds", "The age of the oldest open gate, or 0.", "kind", ages)


def _work(user: User, now: datetime) -> Iterator[Metric]:
    steps = Step.objects.visible_to(user)
    yield _by("steps", "Steps that are under way.", "state", _counts(steps, "state", _UNDER_WAY))
    ready = {name: steps.startable().filter(by_worker=flag).count() for name, flag in _RUNNERS.items()}
    yield _by("ready_steps", "Ready steps that no pause, trigger or review holds.", "runner", ready)
    waits = {name: backlog.longest_wait(now, by_worker=flag) for name, flag in _RUNNERS.items()}
    yield _by("ready_wait_seconds", "The longest that a plan has stood still with a step to start.", "runner", waits)
    yield _gauge("overdue_timers", "Timers that nothing has acted on in time.", backlog.overdue_timers(now))


def _notifications() -> Iterator[Metric]:
    counts = _counts(Delivery.objects.failing(), "state", ["waiting", "sending", "failed"])
    failing = {"retrying": counts["waiting"] + counts["sending"], "given_up": counts["failed"]}
    yield _by("failing_notifications", "Kept deliveries whose last attempt failed.", "state", failing)


def _telemetry() -> Iterator[Metric]:
    behind = {signal: unsent(signal).count() for signal in settings.PLANGATE_TELEMETRY.signals}
    yield _by("unexported_plans", "Plans of which the collector has yet to be sent something.", "signal", behind)


def _ledger() -> Iterator[Metric]:
    sums = Stream.objects.aggregate(events=Sum("seq", default=0), unsealed=Sum(F("seq") - F("sealed"), default=0))
    yield CounterMetricFamily("plangate_events", "Events in the ledger.", sums["events"])
    yield _gauge("unsealed_events", "Events that no seal covers yet.", sums["unsealed"])


def _counts(rows: QuerySet[Any], column: str, values: Iterable[str]) -> dict[str, int]:
    """Zeros included: an alert cannot compare a series that is absent."""
    counts = dict.fromkeys(map(str, values), 0)
    return counts | dict(rows.filter(**{f"{column}__in": counts}).values_list(column).annotate(count=Count("*")))


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"plangate_{name}", meaning, value)


def _by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"plangate_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
