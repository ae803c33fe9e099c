"""Which of many similar calls stand out from the rest."""

import re
from collections import Counter
from decimal import Decimal
from statistics import median
from typing import Any

from ledger.canonical import canonical
from plans.core.policy.document import Tool

ODD_BY = 3  # times the median, or that part of it
_NAMES_A_THING = re.compile(r"(?i)(\b|_)(id|no|number|code|year|port|order|ref)$|[a-z]Id$")


def is_amount(tool: Tool, name: str, column: list[Any]) -> bool:
    """Whether the argument's values can be added up, as an order's number cannot."""
    is_money = name in tool.formats and tool.formats[name].kind == "money"
    return any(type(value) in (int, float) for value in column) and (is_money or not _NAMES_A_THING.search(name))


def outlier_indexes(column: list[Any], *, is_amount: bool) -> set[int]:
    """The places of the values that stand out from a clear majority."""
    numbers = {n: Decimal(str(value)) for n, value in enumerate(column) if type(value) in (int, float)}
    if is_amount and len(numbers) > len(column) / 2 and (usual := median(numbers.values())):
        usual_ones = {n for n, number in numbers.items() if Decimal(1) / ODD_BY <= number / usual <= ODD_BY}
        # However spread out the rest are, one that dwarfs them is odd.
        if len(usual_ones) < 0.7 * len(column):
            usual_ones = {n for n, number in numbers.items() if 0 <= number / usual <= ODD_BY**2}
    else:
        texts = list(map(canonical, column))
        ((commonest, count),) = Counter(texts).most_common(1)
        usual_ones = {n for n, text in enumerate(texts) if text == commonest or count < 0.7 * len(column)}
    return set(range(len(column))) - usual_ones
