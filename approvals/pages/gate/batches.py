"""Many similar calls as one table: what they share, what differs, the totals, and the odd ones."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from approvals.pages import values
from approvals.pages.gate.drawing import money
from approvals.pages.gate.gate_context import GateContext
from approvals.queries.similar_calls import FEWEST, is_tabular
from ledger.canonical import canonical
from plans import wording
from plans.core.analysis.outliers import ABSENT, COMMON, is_amount, outlier_indexes
from plans.core.base import formatting
from plans.core.base.invisible import spelt_out
from plans.models import Gate

LARGEST_CALL = 2000

Key = tuple[str, str]  # a part of the gate, and a name in it
NEEDS = ("terms", "needs")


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
        calls = list(map(_values, gate_contexts))
        keys = dict.fromkeys(key for call in calls for key in call)
        columns = {key: [call.get(key, ABSENT) for call in calls] for key in keys}
        differing = {key: column for key, column in columns.items() if not _is_constant(column)}
        shared = {key: column for key, column in columns.items() if key not in differing and key != NEEDS}
        self.spans_plans = len({each.gate.plan_id for each in gate_contexts}) > 1
        self.has_same_needs = NEEDS not in differing
        # A total means something only within one currency.
        self._adds_up = len({canonical(_currencies(each)) for each in gate_contexts}) == 1
        self.shared = [self._cell(self.first, key, column[0]) for key, column in shared.items()]
        self.totals = [self._total(key, column) for key, column in differing.items()]
        self.shared_totals = [total for key, column in shared.items() if (total := self._total(key, column)).html]
        odd = {
            key: outlier_indexes(column, is_amount=self._is_amount(key, column)) for key, column in differing.items()
        }
        lines = (
            Line(each, [self._cell(each, key, column[n], is_odd=n in odd[key]) for key, column in differing.items()])
            for n, each in enumerate(gate_contexts)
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

    def _cell(self, gate_context: GateContext, key: Key, value: Any, *, is_odd: bool = False) -> Cell:
        currency, is_number = self._currency(gate_context, key), type(value) in (int, float)
        if value is ABSENT:
            html = format_html('<span class="muted">{}</span>', gettext("Not given"))
        elif key == NEEDS:
            html = escape(spelt_out(value))
        else:
            html = money(value, currency) if is_number and currency is not None else values.as_html(value)
        name = gettext("Needs") if key == NEEDS else key[1]
        return Cell(
            gettext("{name} (looked up)").format(name=name) if key[0] == "context" else name, html, is_odd, is_number
        )

    def _total(self, key: Key, column: list[Any]) -> Cell:
        label = self._cell(self.first, key, ABSENT).label
        if not (self._adds_up and self._is_amount(key, column)) or any(
            type(value) not in (int, float) for value in column
        ):
            return Cell(label, SafeString(""))
        total, currency = sum(Decimal(str(value)) for value in column), self._currency(self.first, key)
        html = SafeString(f'<code class="v-plain">{formatting.number(total)}</code>')
        return Cell(label, html if currency is None else money(total, currency), is_number=True)

    def _is_amount(self, key: Key, column: list[Any]) -> bool:
        return key[0] == "args" and is_amount(self.first.tool, key[1], column)

    def _currency(self, gate_context: GateContext, key: Key) -> str | None:
        format = self.first.tool.formats.get(key[1]) if key[0] == "args" else None
        return format.filled(gate_context.gate.preview["args"]) if format and format.kind == "money" else None


def batched(gate_contexts: list[GateContext]) -> tuple[list[Batch], list[GateContext]]:
    """The tables, and the gates that stand alone."""
    of_tool: defaultdict[Hashable, list[GateContext]] = defaultdict(list)
    for each in filter(_fits_a_table, gate_contexts):
        gate = each.gate
        of_tool[gate.plan.owner_id, gate.preview["tool"], bool(gate.step and gate.step.undoes_id)].append(each)
    batches = [Batch(group) for calls in of_tool.values() if len(calls) >= FEWEST for group in _groups(calls)]
    tabled = {line.gate_context.gate.pk for batch in batches for line in batch.lines}
    return batches, [each for each in gate_contexts if each.gate.pk not in tabled]


def _groups(calls: list[GateContext]) -> list[list[GateContext]]:
    """A common kind of call gets its own table. A rare one goes into the largest, where it is seen to be odd."""
    kinds: defaultdict[str, list[GateContext]] = defaultdict(list)
    for each in calls:
        kinds[canonical([sorted(each.gate.preview["args"]), _currencies(each), _needs(each)])].append(each)
    largest, *others = sorted(kinds.values(), key=len, reverse=True)
    common = [group for group in others if len(group) >= max(FEWEST, COMMON * len(calls))]
    return [[*largest, *(each for group in others if group not in common for each in group)], *common]


def _is_constant(column: list[Any]) -> bool:
    return ABSENT not in column and len(set(map(canonical, column))) == 1


def _fits_a_table(gate_context: GateContext) -> bool:
    """One with a warning, a mask or much to read needs its own place."""
    gate = gate_context.gate
    if gate.kind != Gate.Kind.STEP or gate.all_flags or gate.note or "objective" in gate.preview or gate_context.masks:
        return False
    return is_tabular(gate_context.tool) and len(canonical([*_values(gate_context).values()])) <= LARGEST_CALL


def _currencies(gate_context: GateContext) -> list[Any]:
    args = gate_context.gate.preview["args"]
    return [args.get("currency"), *(format.filled(args) for format in gate_context.tool.formats.values())]


def _needs(gate_context: GateContext) -> str:
    rules = wording.series([each.rule for each in gate_context.gate.requirements if each.rule])
    people = wording.series(
        sorted(
            wording.filled(gettext("{needed} from {who}"), needed=count.needed, who=count.who)
            for count in gate_context.counts
        )
    )
    return gettext("{people}, under {rules}").format(people=people, rules=rules) if rules else people


def _values(gate_context: GateContext) -> dict[Key, Any]:
    """All that the gate's own page would show of the call, with nested values taken apart."""
    gate = gate_context.gate
    shown = {("shown", each["label"]): each.get("value", each.get("error")) for each in gate.shown}
    args, context, workspace = (
        {
            (part, path): leaf
            for name, value in sorted(gate.preview.get(part, {}).items())
            for path, leaf in _leaves(_quoted(name), value)
        }
        for part in ("args", "context", "workspace")
    )
    person = (
        {("shown", gettext("On behalf of")): gate.preview["on_behalf_of"]} if "on_behalf_of" in gate.preview else {}
    )
    return {**args, **workspace, **person, **shown, **context, NEEDS: _needs(gate_context)}


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A key that holds a dot or a bracket is quoted, so that no two paths are spelt alike."""
    if isinstance(value, list) and value:
        for place, item in enumerate(value):
            yield from _leaves(f"{path}[{place}]", item)
    elif isinstance(value, dict) and value:
        for key, item in sorted(value.items()):
            yield from _leaves(f"{path}.{_quoted(key)}", item)
    else:
        yield path, value


def _quoted(key: str) -> str:
    return canonical(key) if re.search(r'[.\[\]"]', key) else key
