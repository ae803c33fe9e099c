"""What is wrong with a document, in words that let its author mend it."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from ledger.english import english

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    code: str
    message: str
    path: Path = ()
    step: str | None = None
    severity: Literal["error", "warning"] = "error"
    line: int | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": self.severity,
            "path": spell(self.path),
            "step": self.step,
            "message": self.message,
            "line": self.line,
        }

    def __str__(self) -> str:
        place = ", ".join(
            filter(None, [english("line {line}").format(line=self.line) if self.line else "", spell(self.path)])
        )
        return f"{place}: {self.message}" if place else self.message


class InvalidDocument(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        found = errors(self.problems)
        return str(found[0]) + (
            (" " + english("(and {number} more)").format(number=len(found) - 1)) if len(found) > 1 else ""
        )


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def spell(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no choice is close."""
    # Both bounds keep a huge plan full of typos from costing its size squared.
    known = {choice.casefold(): choice for choice in islice(choices, 40)}
    close = difflib.get_close_matches(word[:128].casefold(), known, n=1)
    return (" " + english("Did you mean '{known}'?").format(known=known[close[0]])) if close else ""
