"""Figures as words and as the lengths of bars. Lengths are percentages, so charts stretch with the page."""

from typing import NamedTuple

from django.utils.translation import gettext, gettext_lazy, ngettext_lazy

from audit.figures import FIGURES, VERDICTS
from audit.insights import Span, Total
from audit.measures import NO_TRIGGER
from plans import wording
from plans.core.base import formatting
from plans.models import Gate, Trigger

MAX_BARS = 12
HABIT = 5  # approvals in a row, below which it may be chance
NOT_DEFINED = gettext_lazy("Not defined")

_UNITS = {
    "allowances": ngettext_lazy("allowance", "allowances", "count"),
    "artifacts": ngettext_lazy("artifact", "artifacts", "count"),
    "calls": ngettext_lazy("call", "calls", "count"),
    "gates": ngettext_lazy("gate", "gates", "count"),
    "plans": ngettext_lazy("plan", "plans", "count"),
    "proposals": ngettext_lazy("proposal", "proposals", "count"),
    "questions": ngettext_lazy("question", "questions", "count"),
    "replans": ngettext_lazy("replan", "replans", "count"),
    "results": ngettext_lazy("result", "results", "count"),
    "steps": ngettext_lazy("step", "steps", "count"),
}
_LABELS = {
    "replans": {**dict(Trigger.Reason.choices), NO_TRIGGER: gettext_lazy("No trigger")},
    "waiting": dict(Gate.Kind.choices),
    "tool": {"": gettext_lazy("No tool")},
    "rule": {"": gettext_lazy("No rule: risk, a flag or the plan")},
}


class Reading(NamedTuple):
    """One number, with what it was worked out from."""

    total: Total
    label: str | None = None
    length: float = 0

    @property
    def name(self) -> str:
        return label_words(self.total.name, self.label or "")

    @property
    def words(self) -> str:
        value, kind = self.total.value, self.total.figure.kind
        if value is None:
            return str(NOT_DEFINED)
        if kind == "per_hundred":
            return f"{value:,.1f}"
        if kind == "rate":
            # Rounding must not hide the one failure in a thousand, or the one success.
            return "<1%" if 0 < value < 0.01 else ">99%" if 0.99 < value < 1 else f"{value:.0%}"
        return wording.duration(value) if kind == "mean" else f"{value:,.2f}×" if kind == "ratio" else f"{value:,.0f}"

    @property
    def basis(self) -> str:
        total, figure = self.total, self.total.figure
        if figure.kind == "count":
            return self._unit(total.part)
        if not total.whole:
            return gettext("Nothing to count")
        if figure.kind == "ratio":
            return gettext("{part} against {whole}").format(
                part=self.amount(total.part), whole=self.amount(total.whole)
            )
        if figure.kind == "per_hundred":
            return gettext("{part:,.0f} for {whole:,.0f} {unit}").format(
                part=total.part, whole=total.whole, unit=self._unit(total.whole)
            )
        if figure.kind == "mean":
            return gettext("{duration} in all, at {whole:,.0f} {unit}").format(
                duration=wording.duration(total.part), whole=total.whole, unit=self._unit(total.whole)
            )
        return gettext("{part:,.0f} of {whole:,.0f} {unit}").format(
            part=total.part, whole=total.whole, unit=self._unit(total.whole)
        )

    def amount(self, value: float) -> str:
        return wording.duration(value) if self.total.figure.unit == "seconds" else formatting.number(round(value, 2))

    def _unit(self, count: float) -> str:
        return str(_UNITS[self.total.figure.unit] % {"count": int(count)})


class Segment(NamedTuple):
    figure: str
    tone: str
    gates: int
    start: float
    length: float


class Stack(NamedTuple):
    label: str
    name: str
    segments: list[Segment]


class Columns(NamedTuple):
    span: Span
    readings: list[Reading]


def label_words(figure: str, label: str) -> str:
    return str(_LABELS.get(figure.partition("_")[0], {}).get(label, label))


def rate(total: Total) -> Reading:
    return Reading(total, length=_percent(total.part, total.whole))


def pair(total: Total) -> list[tuple[str, str, float]]:
    """Estimate and actual on one scale."""
    amounts = {"Estimate": total.whole, "Actual": total.part}
    return [(name, Reading(total).amount(n), _percent(n, max(amounts.values()))) for name, n in amounts.items()]


def bars(total: Total) -> list[Reading]:
    ranked = total.ranked[:MAX_BARS]
    return [Reading(each, label, _percent(each.value or 0, ranked[0][1].value or 0)) for label, each in ranked]


def stacks(totals: dict[str, Total], group: str) -> list[Stack]:
    """The verdicts on each tool or rule, the busiest first."""
    names = [f"{group}_{verdict}" for verdict in VERDICTS]
    counts = {
        label: [int(totals[name].by_label.get(label, Total(name)).part) for name in names]
        for label in sorted({label for name in names for label in totals[name].by_label})
    }
    most = max(map(sum, counts.values()), default=0)
    return [
        Stack(
            label,
            label_words(group, label),
            [
                Segment(name, tone, row[n], _percent(sum(row[:n]), most), _percent(row[n], most))
                for n, (name, tone) in enumerate(zip(names, ("succeeded", "failed", "changed", "skipped"), strict=True))
            ],
        )
        for label, row in sorted(counts.items(), key=lambda item: -sum(item[1]))
    ]


def always_approved(totals: dict[str, Total]) -> list[tuple[str, Stack]]:
    """The tools and the rules at whose gates people have never said anything but yes, the busiest first."""
    found = [
        (group, stack)
        for group in ("tool", "rule")
        for stack in stacks(totals, group)
        if stack.label and stack.segments[0].gates >= HABIT and not any(part.gates for part in stack.segments[1:])
    ]
    return sorted(found, key=lambda each: -each[1].segments[0].gates)[:MAX_BARS]


def columns(trend: list[Span]) -> list[Columns]:
    return [Columns(span, [rate(span.totals[name]) for name in FIGURES if name in span.totals]) for span in trend]


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 2) if whole else 0
