"""Where each value of a call also appears, in words, with the record around it."""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any, NamedTuple

from django.utils.text import Truncator

from plans.core.base import values
from plans.core.base.caches import purgeable_cache
from plans.core.base.problems import spell
from plans.core.evaluation.masks import masks_in
from plans.core.evaluation.secret_refs import is_handle
from plans.core.evaluation.subjects import is_id
from plans.core.policy.document import Tool
from plans.models import Artifact, Gate, Message
from plans.queries.sources import Source, results_of, sources_at

MOST_IN_ONE_ARGUMENT, MOST_FIELDS, MOST_COMPARED = 20, 6, 6
_LABELS = [
    re.compile(each, re.IGNORECASE)
    for each in ("name|title|label|subject", ".*name", "item|product|description", ".*(number|id|sku|code)")
]
_AMOUNT = re.compile("amount|price|total|cost|sum|fee|value|balance|cents", re.IGNORECASE)
_ADDRESS = re.compile("^(to|cc|bcc)$|iban|account|address|recipient|phone|wallet|host|(?<![a-z])number$", re.IGNORECASE)


class InResult(NamedTuple):
    source: Source
    field: str
    label: str  # of the record that has the field
    record: list[tuple[str, Any]]  # its other plain fields
    quote: str  # if the value is a part of a longer text
    is_its_record: bool  # the value is what names the record


class Appearance(NamedTuple):
    path: str  # inside its argument
    value: Any
    said: str  # the user's words around it
    result: InResult | None
    other_results: int

    @property
    def is_nowhere(self) -> bool:
        return not (self.said or self.result)


def appearances_at(gate: Gate, tool: Tool) -> dict[str, list[Appearance]]:
    """By argument. A value that is found nowhere is listed only if it is an id, an address or an amount."""
    sources, args = sources_at(gate), gate.preview["args"]
    has_evidence = any(sources.values()) or _has_evidence(gate)
    rows = [each.row for found in sources.values() for each in found if each.message is not None]
    said = dict(Message.objects.filter(plan=gate.plan_id, pk__in=rows[:1000]).values_list("pk", "text"))
    important = {pointer for pointer in sources if _matters(tool, pointer, values.at(args, values.parts_of(pointer)))}
    identified = {pointer.rpartition("/")[0] for pointer in important} - {""}
    listed: defaultdict[str, list[Appearance]] = defaultdict(list)
    for pointer, found in sources.items():
        parts = values.parts_of(pointer)
        if (key := values.key_of(value := values.at(args, parts))) is None or is_handle(value) or masks_in(value):
            continue
        if pointer not in important:  # in a record, its ids and amounts stand for the rest
            found = [] if pointer.rpartition("/")[0] in identified else _beyond_chance(key, found)
        if (found or (pointer in important and has_evidence)) and len(listed[parts[0]]) < MOST_IN_ONE_ARGUMENT:
            words = next((said.get(each.row, "") for each in found if each.message is not None), "")
            results = [each for each in found if each.message is None]
            described = (_in_result(gate.plan_id, each, key) for each in results[:MOST_COMPARED])
            name = _field_name(parts)
            best = max(
                described,
                key=lambda each: (each.is_its_record, each.field.endswith(name), len(each.record)),
                default=None,
            )
            others = len({each.row for each in results}) - bool(best)
            listed[parts[0]].append(Appearance(_spelt(parts[1:]), value, _quote(words, key), best, others))
    return dict(listed)


def _beyond_chance(key: values.Key, found: list[Source]) -> list[Source]:
    """A small number is everywhere, and a plain word is in many a result."""
    if isinstance(key, Decimal):
        return found if abs(key) >= 10 else []
    is_word = bool(re.fullmatch(r"[A-Za-z_-]{1,20}", key))
    return [each for each in found if not is_word or (each.message is not None and len(key) > 2)]


def _has_evidence(gate: Gate) -> bool:
    return bool(gate.plan.message_count) or results_of(gate.plan_id, gate.opened_at).exists()


def _matters(tool: Tool, pointer: str, value: Any) -> bool:
    parts = values.parts_of(pointer)
    name, format = _field_name(parts), tool.formats.get(parts[0])
    if isinstance(values.key_of(value), Decimal) and (_AMOUNT.search(name) or (format and format.kind == "money")):
        return bool(values.key_of(value))
    is_address = isinstance(value, str) and (values.is_address(value) or re.fullmatch(r"https?://\S+", value))
    return bool(is_id(pointer) or is_address or _ADDRESS.search(name))


@purgeable_cache(2048)
def _in_result(plan_pk: int, source: Source, key: values.Key) -> InResult:
    artifact = Artifact.objects.get(plan=plan_pk, pk=source.row)
    data, parts = values.as_data(artifact.output), values.parts_of(source.path)
    found = values.at(data, parts)
    quote = _quote(found, key) if isinstance(found, str) and values.key_of(found) != key else ""
    # The records around it, the nearest first. A value that appears as a key has its own below it.
    depths = range(len(parts) if isinstance(found, dict) else len(parts) - 1, -1, -1)
    records = [(depth, record) for depth in depths if isinstance(record := values.at(data, parts[:depth]), dict)]
    named = (each for each in records if each[0] == len(parts) or _names(each[1]) or _is_row(data, parts[: each[0]]))
    depth, record = next(named, records[0] if records else (0, {}))
    names = _names(record)
    is_its_record = bool(parts) and (depth == len(parts) or (bool(names) and values.key_of(names[0]) == key))
    label = "" if is_its_record or not names else str(names[0])
    plain = [(name, value) for name, value in record.items() if _is_plain(value) and values.key_of(value) != key]
    others = [(name, value) for name, value in plain if str(value) != label]
    others = others if label or is_its_record or _is_row(data, parts[:depth]) else []
    field = parts[-2:-1] if depth == len(parts) else parts[max(depth - 2, 0) :] if is_its_record else parts[depth:]
    return InResult(source, _spelt(field), label, others[:MOST_FIELDS], quote, is_its_record)


def _is_row(data: Any, parts: list[str]) -> bool:
    """Whether the record is one of a list. Only its own fields tell it from the others, whatever they are called."""
    return bool(parts) and isinstance(values.at(data, parts[:-1]), list)


def _names(record: dict[str, Any]) -> list[Any]:
    """What a person might call the record, the likeliest first."""
    names = (value for pattern in _LABELS for name, value in record.items() if pattern.fullmatch(name))
    return [each for each in names if _is_plain(each) and values.key_of(each) is not None]


def _is_plain(value: Any) -> bool:
    return value is not None and not isinstance(value, dict | list) and len(str(value)) <= 80


def _quote(text: str, key: values.Key) -> str:
    """The sentence that holds the value."""
    sought = values.Sought(key)
    sentences = re.split(r"(?<=[^\d\s][.!?])\s+|(?<=[。！？])|\n", text[:200_000])
    return Truncator(next((each for each in sentences if sought.is_in(each)), text).strip()).chars(200)


def _field_name(parts: list[str]) -> str:
    return next((part for part in reversed(parts) if not part.isdecimal()), "")


def _spelt(parts: list[str]) -> str:
    return spell(tuple(int(part) if part.isascii() and part.isdecimal() and len(part) < 7 else part for part in parts))
