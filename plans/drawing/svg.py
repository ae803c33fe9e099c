"""A picture and its layout as SVG. Classes carry all colour and state; the stylesheet paints them.

This is written with f-strings because a template takes seconds over thousands of boxes.
So every text from a plan must go through `_label` or `escape`.
"""

import unicodedata
from html import escape
from itertools import pairwise
from typing import NamedTuple

from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy

from plans.drawing.geometry import Layout, Outline, Point
from plans.drawing.picture import Box, Line, Picture
from plans.wording import Words, codes

_STEP, _COMPARED_STEP = (200, 70), (140, 90)
_LINE, _MOST_LINES, _WIDTH_WITH_WORDS = 15, 2, 180
_MARGIN, _TIP = 24, 7
_WIDE = 1.85  # columns. Reckoned and not measured, since the server may have no font for Chinese
MARK_ICONS = {"checkpoint": "checkpoint", "will": "gate", "may": "doubt"}


class Look(NamedTuple):
    tone: str
    icon: str
    word: Words


LOOKS = {
    "pending": Look("pending", "pending", gettext_lazy("Pending")),
    "waiting_approval": Look("waiting", "waiting", gettext_lazy("Needs approval")),
    "ready": Look("running", "pending", gettext_lazy("Ready")),
    "running": Look("running", "running", gettext_lazy("Running")),
    "waiting": Look("waiting", "waiting", gettext_lazy("Waiting")),
    "in_doubt": Look("waiting", "doubt", gettext_lazy("In doubt")),
    "succeeded": Look("succeeded", "succeeded", gettext_lazy("Succeeded")),
    "failed": Look("failed", "failed", gettext_lazy("Failed")),
    "partial": Look("failed", "failed", gettext_lazy("Failed")),
    "skipped": Look("skipped", "skipped", gettext_lazy("Skipped")),
    "cancelled": Look("skipped", "skipped", gettext_lazy("Cancelled")),
    "blocked": Look("skipped", "skipped", gettext_lazy("Blocked")),
    "folded": Look("pending", "added", gettext_lazy("Show them")),
}


def outline(picture: Picture) -> Outline:
    numbers = {id: number for number, id in enumerate(picture.boxes)}
    edges = tuple((numbers[line.source], numbers[line.target]) for line in picture.lines)
    width, height = _COMPARED_STEP if any(box.fate for box in picture.boxes.values()) else _STEP
    if longest := max((_width(box.does) for box in picture.boxes.values()), default=0):
        width = max(width, _WIDTH_WITH_WORDS)
        height += _LINE * (1 if longest * 1.2 <= _columns(width) else _MOST_LINES)
    size = width, height
    return Outline(len(numbers), edges, size, picture.sideways)


def render(picture: Picture, shape: Outline, layout: Layout, chosen: str | None = None) -> SafeString:
    width, height = (side + 2 * _MARGIN for side in layout.size)
    # The critical path comes last, so that no other edge is painted over it.
    lines = sorted(zip(picture.lines, shape.edges, layout.routes, strict=True), key=lambda each: each[0].critical)
    if shape.is_large:
        edges = [_wire(line, ends, route, chosen) for line, ends, route in lines]
    else:
        edges = [_curve(line, route, shape.sideways) for line, _, route in lines]
        edges += [_caption(line, route) for line, _, route in lines if line.label and not shape.sideways]
    boxes = zip(picture.boxes.items(), layout.corners, strict=True)
    nodes = [_node(id, box, corner, shape.size, id == chosen) for (id, box), corner in boxes]
    label = escape(gettext("Steps and their dependencies"))
    return SafeString(
        f'<svg class="graph{" large" * shape.is_large}{" dense" * shape.is_dense}" width="{width}" height="{height}" '
        f'viewBox="-{_MARGIN} -{_MARGIN} {width} {height}" role="group" aria-label="{label}">'
        f'<g class="edges">{"".join(edges)}</g>{"".join(nodes)}</svg>'
    )


def _node(id: str, box: Box, corner: Point, size: Point, is_chosen: bool) -> str:
    (x, y), (width, height), look = corner, size, LOOKS[box.state]
    top = _COMPARED_STEP[1] - _STEP[1] if box.fate else 0
    room = height - top - _STEP[1]  # for what it does
    marks = [
        mark for mark in (("checkpoint", gettext("Has a checkpoint")) if box.checkpoint else None, box.mark) if mark
    ]
    stops = f' data-stops="{box.mark.stops}"' if box.mark else ""
    current = ' aria-current="true"' * is_chosen
    return (
        f'<a class="node {box.fate or look.tone}" href="{escape(box.href)}" data-step="{escape(id)}"{current}{stops} '
        f'transform="translate({x} {y})">'
        f'<rect class="ring" x="-3.5" y="-3.5" width="{width + 7}" height="{height + 7}" rx="10"/>'
        f'<rect class="box" width="{width}" height="{height}" rx="7"/>'
        + (_strip(box.fate, width) if box.fate else "")
        + f'<text class="id" x="12" y="{top + 21}">{_label(box.title, (width - 24 - 20 * len(marks)) / 8.2)}</text>'
        + _does(box.does, top + 38, _columns(width), room // _LINE)
        + f'<text class="tool" x="12" y="{top + room + 38}">{_label(box.subtitle, (width - 20) / 7.2)}</text>'
        + "".join(_mark(*mark, width - 27 - 20 * place, top + 9) for place, mark in enumerate(marks))
        + f'<g class="status {look.tone}">'
        f'<use href="#i-{look.icon}" x="11" y="{top + room + 47}" width="14" height="14"/>'
        f'<text class="word" x="30" y="{top + room + 58}">{look.word}</text></g>'
        f'<text class="end" x="{width - 12}" y="{17 if box.fate else room + 58}">'
        f"{_label(box.note, 14)}</text></a>"
    )


def _columns(width: int) -> float:
    return (width - 20) / 6.6


def _does(words: str, y: int, columns: float, most: int) -> str:
    """On as many lines as there is room for. The last holds all the rest, and is cut like any label."""
    rest, lines = _visible(words), list[str]()
    while len(lines) < most - 1 and (end := _fitting(rest, columns)) < len(rest):
        if " " in rest[1 : end + 1] and not (_is_wide(rest[end - 1]) or _is_wide(rest[end])):  # Chinese breaks anywhere
            end = rest.rfind(" ", 0, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    return "".join(
        f'<text class="does" x="12" y="{y + _LINE * place}">{_label(line, columns, words)}</text>'
        for place, line in enumerate([*lines, rest] if rest else lines)
    )


def _strip(fate: str, width: int) -> str:
    return (
        f'<path class="strip" d="M.5 24V7A6.5 6.5 0 0 1 7 .5H{width - 7}A6.5 6.5 0 0 1 {width - 0.5} 7V24z"/>'
        f'<use href="#i-{fate}" x="11" y="6" width="13" height="13"/>'
        f'<text class="word" x="30" y="17">{codes.word(fate).capitalize()}</text>'
    )


def _mark(kind: str, title: str, x: int, y: int) -> str:
    return (
        f'<use class="mark {kind}" href="#i-{MARK_ICONS[kind]}" x="{x}" y="{y}" width="16" height="16">'
        f"<title>{escape(_visible(title))}</title></use>"
    )


def _visible(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c in "\n\t" else f"⟨U+{ord(c):04X}⟩" for c in text[:500])


def _classes(line: Line) -> str:
    return " ".join(filter(None, ["edge", line.kind, "critical" * line.critical, line.fate]))


def _wire(line: Line, ends: tuple[int, int], route: list[Point], chosen: str | None) -> str:
    """One element for an edge of a large graph, where there may be ten thousand."""
    (x1, y1), (x2, y2) = route
    classes = _classes(line) + " touching" * (chosen in (line.source, line.target))
    return f'<path class="{classes}" data-ends="{ends[0]} {ends[1]}" d="M{x1} {y1}L{x2} {y2}"/>'


def _curve(line: Line, route: list[Point], sideways: bool) -> str:
    def at(across: float, along: float) -> str:
        return f"{along:g} {across:g}" if sideways else f"{across:g} {along:g}"

    *points, (x, y) = [point[::-1] if sideways else point for point in route]
    base = y - _TIP if y > points[-1][1] else y + _TIP
    path = f"M{at(*points[0])}" + "".join(
        f"C{at(x1, (y1 + y2) / 2)} {at(x2, (y1 + y2) / 2)} {at(x2, y2)}"
        for (x1, y1), (x2, y2) in pairwise([*points, (x, base)])
    )
    layers = ["band"] * line.critical + ["line"] + ["core"] * (line.kind == "approval")
    strokes = "".join(f'<path class="{layer}" d="{path}"/>' for layer in layers)
    tip = f'<path class="tip" d="M{at(x - 4, base)}L{at(x + 4, base)}L{at(x, y)}z"/>'
    return f'<g class="{_classes(line)}">{strokes}{tip}</g>'


def _caption(line: Line, route: list[Point]) -> str:
    (x1, y1), (x2, y2) = route[-2:]
    return f'<text class="caption" x="{(x1 + x2) // 2}" y="{(y1 + y2) // 2}">{_label(line.label, 26)}</text>'


def _label(text: str, columns: float, whole: str = "") -> str:
    """Escaped text that fits. If it was cut, the whole is its tooltip."""
    text = _visible(text)
    if (length := _fitting(text, columns)) == len(text):
        return escape(text)
    return f"{escape(text[: max(length - 1, 0)])}…<title>{escape(_visible(whole or text)[:500])}</title>"


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _width(text: str) -> float:
    return len(text) if text.isascii() else sum(_WIDE if _is_wide(character) else 1 for character in text[:100])


def _fitting(text: str, columns: float) -> int:
    """How many of its characters fit."""
    if text.isascii() and len(text) * 1.4 <= columns:
        return len(text)
    used = 0.0
    for length, character in enumerate(text):
        used += _WIDE if _is_wide(character) else 1.2 if character.isupper() else 1
        if used > columns:
            return length
    return len(text)
