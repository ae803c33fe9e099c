"""Joining two people's edits of one text, line by line."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

_MARK = re.compile(r"^(<{7} yours|={7}|>{7} theirs)$")


class _Edit(NamedTuple):
    start: int
    end: int
    lines: list[str]
    is_yours: bool


def merged(base: str, yours: str, theirs: str) -> str:
    """Where both changed the same lines, the text holds both between marks."""
    old = base.split("\n")
    edits = sorted([*_edits(old, yours, is_yours=True), *_edits(old, theirs, is_yours=False)])
    lines, done = [], 0
    while edits:
        together = [edits.pop(0)]
        start, end = together[0][:2]
        # Two insertions at one place clash too: their order may matter, and they may repeat a key.
        while edits and (edits[0].start < end or edits[0].start == start):
            together.append(edits.pop(0))
            end = max(end, together[-1].end)
        sides = [[edit for edit in together if edit.is_yours == side] for side in (True, False)]
        mine, other = (_applied(old, start, end, side) for side in sides)
        if all(sides) and mine != other:
            lines += [*old[done:start], "<<<<<<< yours", *mine, "=======", *other, ">>>>>>> theirs"]
        else:
            lines += [*old[done:start], *(mine if sides[0] else other)]
        done = end
    return "\n".join([*lines, *old[done:]])


def clashes(text: str) -> list[int]:
    """The lines at which a clash is still marked."""
    marks = [(number, line) for number, line in enumerate(text.split("\n"), 1) if _MARK.match(line)]
    return [number for number, line in marks if line[0] == "<"] or [number for number, _ in marks[:1]]


def _edits(old: list[str], text: str, *, is_yours: bool) -> list[_Edit]:
    new = text.split("\n")
    codes = SequenceMatcher(None, old, new).get_opcodes()
    return [_Edit(start, end, new[low:high], is_yours) for tag, start, end, low, high in codes if tag != "equal"]


def _applied(old: list[str], start: int, end: int, edits: list[_Edit]) -> list[str]:
    lines = []
    for edit in edits:
        lines += [*old[start : edit.start], *edit.lines]
        start = edit.end
    return lines + old[start:end]
