"""Writing the series that `queries.tallies` reads. Call these under the lock of a series' tree or agent."""

from decimal import Decimal

from django.db.models import Q, QuerySet

from plans.models import Attempt, Tally
from plans.queries.tallies import Series


def bring_up_to_date(series: Series) -> None:
    latest: dict[str, Tally | None] = {}
    for batch in series.unstored():
        unsaved: list[Tally] = []
        for attempt_pk, at, (amount, per), counts in batch:
            rows, added = Tally.objects.filter(series=series.name, per=per), amount if counts else Decimal(0)
            before = last = latest[per] if per in latest else rows.order_by("at", "pk").last()
            if last and last.at > at:  # clocks disagree, and each call counts from its own time
                Tally.objects.bulk_create(unsaved)
                unsaved = []
                _add(rows.filter(at__gt=at), added)
                before = rows.filter(at__lte=at).order_by("at", "pk").last()
            running = added + Decimal(before.running if before else 0)
            tally = Tally(
                series=series.name, per=per, attempt_id=attempt_pk, at=at, amount=str(amount), running=str(running)
            )
            unsaved.append(tally)
            latest[per] = tally if before is last else rows.order_by("at", "pk").last()
        Tally.objects.bulk_create(unsaved)


def adjust(attempt: Attempt, *, counts: bool) -> None:
    """Take a call out of every total once it is known to have had no effect, or put it back."""
    for tally in Tally.objects.filter(attempt=attempt):
        from_here = Q(at__gt=tally.at) | Q(at=tally.at, pk__gte=tally.pk)
        rows = Tally.objects.filter(from_here, series=tally.series, per=tally.per)
        _add(rows, Decimal(tally.amount) * (1 if counts else -1))


def _add(rows: QuerySet[Tally], amount: Decimal) -> None:
    for row in (found := list(rows)):
        row.running = str(Decimal(row.running) + amount)
    Tally.objects.bulk_update(found, ["running"], batch_size=200)
