"""Many similar calls as one table: what they share, what differs, the totals, and the odd ones."""

from collections.abc import Hashable
from decimal import Decimal
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from approvals.pages import values
from approvals.pages.gate.drawing import money
from approvals.pages.gate.gate_context import GateContext
from approvals.pages.gate.outliers import is_amount, outlier_indexes
from ledger.canonical import canonical
from plans.core.base import formatting
from plans.models import Gate

FEWEST = 4
MOST_COLUMNS, LARGEST_CALL = 6, 2000


class Cell(NamedTuple):
    label: str
    html: SafeString
    is_odd: bool = False
    is_number: bool = False


class Line(NamedTuple):
    gate_context: GateContext
    cells: list[Cell]

    @property
    def is_odd(self) -> bool:
        return any(cell.is_odd for cell in self.cells)


class Batch:
    def __init__(self, gate_contexts: list[GateContext]) -> None:
        self.first, self.size = gate_contexts[0], len(gate_contexts)
        calls = [_values(gate_context.gate) for gate_context in gate_contexts]
        columns = {key: [call[key] for call in calls] for key in calls[0]}
        differing = {key: column for key, column in columns.items() if len(set(map(canonical, column))) > 1}
        self.shared = [self._cell(key, column[0]) for key, column in columns.items() if key not in differing]
        self.totals = [self._total(key, column) for key, column in differing.items()]
        self.shared_totals = [
            total
            for key, column in columns.items()
            if key not in differing and (total := self._total(key, column)).html
        ]
        odd = {
            key: outlier_indexes(column, is_amount=self._is_amount(key, column)) for key, column in differing.items()
        }
        lines = (
            Line(gate_context, [self._cell(key, column[n], is_odd=n in odd[key]) for key, column in differing.items()])
            for n, gate_context in enumerate(gate_contexts)
        )
        self.lines = sorted(lines, key=lambda line: not line.is_odd)
        self.odd = sum(line.is_odd for line in self.lines)
        self.can_tick = any(
            gate_context.can_decide and gate_context.auth_methods.exist for gate_context in gate_contexts
        )

    @property
    def can_be_undone(self) -> bool:
        return all(line.gate_context.node and line.gate_context.node.spec.compensate for line in self.lines)

    @property
    def has_totals(self) -> bool:
        return any(total.html for total in self.totals)

    def _cell(self, key: tuple[str, str], value: Any, *, is_odd: bool = False) -> Cell:
        currency, is_number = self._currency(key), type(value) in (int, float)
        html = money(value, currency) if is_number and currency is not None else values.as_html(value)
        return Cell(f"{key[1]}{' (looked up)' * (key[0] == 'context')}", html, is_odd, is_number)

    def _total(self, key: tuple[str, str], column: list[Any]) -> Cell:
        label = self._cell(key, None).label
        if not self._is_amount(key, column) or any(type(value) not in (int, float) for value in column):
            return Cell(label, SafeString(""))
        total, currency = sum(Decimal(str(value)) for value in column), self._currency(key)
        html = SafeString(f'<code class="v-plain">{formatting.number(total)}</code>')
        return Cell(label, html if currency is None else money(total, currency), is_number=True)

    def _is_amount(self, key: tuple[str, str], column: list[Any]) -> bool:
        return key[0] == "args" and is_amount(self.first.tool, key[1], column)

    def _currency(self, key: tuple[str, str]) -> str | None:
        format = self.first.tool.formats.get(key[1]) if key[0] == "args" else None
        return format.filled(self.first.gate.preview["args"]) if format and format.kind == "money" else None


def batched(gate_contexts: list[GateContext]) -> tuple[list[Batch], list[GateContext]]:
    """The tables, and the gates that stand alone."""
    groups: dict[Hashable, list[GateContext]] = {}
    for gate_context in gate_contexts:
        groups.setdefault(_likeness(gate_context) or gate_context.gate.pk, []).append(gate_context)
    batches = [Batch(group) for group in groups.values() if len(group) >= FEWEST]
    batches = [batch for batch in batches if len(batch.totals) <= MOST_COLUMNS]
    tabled = {line.gate_context.gate.pk for batch in batches for line in batch.lines}
    return batches, [gate_context for gate_context in gate_contexts if gate_context.gate.pk not in tabled]


def _likeness(gate_context: GateContext) -> Hashable | None:
    """Equal for calls that can share a table. One with a warning, or with much to read, needs its own place."""
    gate = gate_context.gate
    if gate.kind != Gate.Kind.STEP or gate.all_flags or gate.note or "objective" in gate.preview:
        return None
    found, formats = _values(gate), gate_context.tool.formats
    if len(canonical(list(found.values()))) > LARGEST_CALL or any(each.kind != "money" for each in formats.values()):
        return None
    args = gate.preview["args"]
    # A total means something only within one currency.
    currencies = [args.get("currency"), *(format.filled(args) for format in formats.values())]
    needed = [(each.group, each.quorum, each.rule, sorted(each.auth_methods)) for each in gate.requirements]
    is_planned = gate.step and gate.step.undoes_id is None
    return canonical([gate.plan_id, gate.preview["tool"], list(found), currencies, needed, is_planned])


def _values(gate: Gate) -> dict[tuple[str, str], Any]:
    """All that the gate's own page would show of the call."""
    shown = {("shown", each["label"]): each.get("value", each.get("error")) for each in gate.shown}
    parts = {
        (part, name): value
        for part in ("args", "context")
        for name, value in sorted(gate.preview.get(part, {}).items())
    }
    return {**{key: value for key, value in parts.items() if key[0] == "args"}, **shown, **parts}
