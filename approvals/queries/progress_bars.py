"""Bars. Their widths are attributes of SVG, because the content security policy allows no inline style."""

from decimal import Decimal
from typing import NamedTuple


class ProgressBar(NamedTuple):
    done: Decimal | int
    whole: Decimal | int | None
    promised: Decimal | int = 0

    @property
    def done_width(self) -> str:
        return percent(self.done, self.whole)

    @property
    def promised_width(self) -> str:
        return percent(self.promised, self.whole)


def percent(part: Decimal | float, whole: Decimal | float | None) -> str:
    return f"{max(0, min(100, 100 * float(part) / float(whole))):.2f}%" if whole else "0%"
