"""Which of many similar calls stand out from the rest."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from statistics import median, quantiles
from typing import Any

from ledger.canonical import canonical
from plans.core.evaluation.binding import by_value
from plans.core.policy.document import Tool

ABSENT = object()  # in place of a value that a call does not have

ODD_BY = 3  # times the median, or that part of it
MAJORITY, COMMON = 0.7, 0.15  # parts of a column: what the usual values make up together, and each at least
_FEWEST_FOR_QUARTILES = 8
_NAMES_A_THING = re.compile(r"(?i)(\b|_)(id|no|number|code|year|port|order|ref)$|[a-z]Id$")
_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
_HOST = re.compile(r"(?:@|://)([^/\s]+)")


def is_amount(tool: Tool, name: str, column: Sequence[Any]) -> bool:
    """Whether the argument's values can be added up, as an order's number cannot."""
    is_money = name in tool.formats and tool.formats[name].kind == "money"
    return any(_number(value) is not None for value in column) and (is_money or not _NAMES_A_THING.search(name))


def outlier_indexes(column: Sequence[Any], *, is_amount: bool) -> set[int]:
    """The places of the values that stand out from a clear majority: by value, type, form or host, or by their size."""
    found = {n for trait in (_value, _type, _form, _host) for n in _rare(column, trait)}
    return found | _out_of_range(column) if is_amount else found


def _rare(column: Sequence[Any], trait: Callable[[Any], Hashable]) -> set[int]:
    traits = list(map(trait, column))
    usual = {each: count for each, count in Counter(traits).items() if count >= max(2, COMMON * len(column))}
    return {n for n, each in enumerate(traits) if each not in usual and sum(usual.values()) >= MAJORITY * len(column)}


def _out_of_range(column: Sequence[Any]) -> set[int]:
    numbers = {n: number for n, value in enumerate(column) if (number := _number(value)) is not None}
    if len(numbers) <= len(column) / 2:
        return set()
    usual, found = median(numbers.values()), set()
    if usual:
        found = {n for n, number in numbers.items() if not Decimal(1) / ODD_BY <= number / usual <= ODD_BY}
    if len(found) > (1 - MAJORITY) * len(column):  # however spread out the rest are, one that dwarfs them is odd
        found = {n for n, number in numbers.items() if not 0 <= number / usual <= ODD_BY**2}
    if len(numbers) >= _FEWEST_FOR_QUARTILES:
        low, _, high = quantiles(numbers.values())
        reach = max(ODD_BY * (high - low), abs(usual) / 10)
        found |= {n for n, number in numbers.items() if not low - reach <= number <= high + reach}
    return found


def _number(value: Any) -> Decimal | None:
    is_number = type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value))
    return Decimal(str(value)) if is_number else None


def _value(value: Any) -> Hashable:
    return ABSENT if value is ABSENT else canonical(by_value(value))


def _type(value: Any) -> Hashable:
    return "number" if type(value) in (int, float) else type(value).__name__


def _form(value: Any) -> Hashable:
    """Of an id or an address: its punctuation, with each run of plain letters and digits as one."""
    return re.sub(r"[A-Za-z0-9]+", "a", value) if isinstance(value, str) and " " not in value else None


def _host(value: Any) -> Hashable:
    return found[1].lower() if isinstance(value, str) and (found := _HOST.search(value)) else None
