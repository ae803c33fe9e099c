"""Where boxes and lines go. Boxes are numbered here, so no text of a plan reaches Graphviz or a cache."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from math import isqrt
from typing import NamedTuple

import graphviz

from plans.core.base import sandbox
from plans.drawing.engine import run_dot

Point = tuple[int, int]
Edge = tuple[int, int]

SECONDS = 20
_POINTS_PER_INCH = 72
_BOX_GAP, _ROW_GAP, _PORT_GAP = 32, 54, 36
_MOST_CURVED = 900  # boxes, plus the rows that edges cross
_MOST_WITH_TWO_PARENTS = 1500
_WIDEST_ROW = 40
_HASTY = {"nslimit": "0.2", "nslimit1": "0.2", "mclimit": "0.1", "splines": "false"}


@dataclass(frozen=True)
class Outline:
    """All that a layout depends on."""

    count: int
    edges: tuple[Edge, ...]
    size: Point
    sideways: bool = False

    @cached_property
    def parents(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {box: set() for box in range(self.count)}
        for source, target in self.edges:
            found[target].add(source)
        return found

    @cached_property
    def levels(self) -> list[int]:
        levels, sorter = [0] * self.count, TopologicalSorter(self.parents)
        with suppress(CycleError):  # two versions drawn as one may order a pair both ways
            sorter.prepare()
        while ready := sorter.get_ready():
            for box in ready:
                levels[box] = max((levels[parent] + 1 for parent in self.parents[box]), default=0)
            sorter.done(*ready)
        return levels

    @cached_property
    def is_large(self) -> bool:
        """Whether edges are drawn straight. Graphviz's work on curves grows with the rows that they cross."""
        work = self.count + sum(abs(self.levels[b] - self.levels[a]) or 1 for a, b in self.edges)
        return work > _MOST_CURVED or max(Counter(self.levels).values(), default=0) > _WIDEST_ROW

    @property
    def is_dense(self) -> bool:
        """Whether all the edges at once would be a grey blur."""
        return self.is_large and len(self.edges) > 3 * self.count


class Layout(NamedTuple):
    size: Point
    corners: list[Point]
    routes: list[list[Point]]  # for each edge, the points that it passes


def compute(outline: Outline) -> Layout:
    """Raises `sandbox.LimitExceeded`. The work is done top to bottom, and turned at the end if it is to be sideways."""
    turn = -1 if outline.sideways else 1
    width, height = outline.size[::turn]
    centres, splines = _read(sandbox.run(run_dot, _dot(outline, width, height), seconds=SECONDS))
    corners = [(x - width // 2, y - height // 2) for x, y in centres]
    if outline.is_large:
        corners = _wrapped(corners, width, height)
        routes = [
            [(corners[a][0] + width // 2, corners[a][1] + height), (corners[b][0] + width // 2, corners[b][1])]
            for a, b in outline.edges
        ]
    else:
        routes = _routes(outline.edges, corners, splines, width, height)
    points = [*corners, *((x + width, y + height) for x, y in corners), *(p for route in routes for p in route)]
    left, top = (min((point[axis] for point in points), default=0) for axis in (0, 1))

    def placed(point: Point) -> Point:
        x, y = point[0] - left, point[1] - top
        return (y, x) if outline.sideways else (x, y)

    size = placed((max((x for x, _ in points), default=0), max((y for _, y in points), default=0)))
    return Layout(size, [*map(placed, corners)], [[*map(placed, route)] for route in routes])


def _dot(outline: Outline, width: int, height: int) -> str:
    def inches(points: int) -> str:
        return f"{points / _POINTS_PER_INCH:.4f}"

    row_gap = _ROW_GAP * 2 if outline.is_large else _ROW_GAP - 12 * outline.sideways
    dot = graphviz.Digraph(
        graph_attr={"nodesep": inches(_BOX_GAP), "ranksep": inches(row_gap), **(_HASTY if outline.is_large else {})},
        node_attr={"shape": "box", "fixedsize": "true", "label": "", "width": inches(width), "height": inches(height)},
        edge_attr={"arrowhead": "none"},
    )
    for box in range(outline.count):
        dot.node(str(box))
    edges = _skeleton(outline) if outline.is_large else dict.fromkeys(outline.edges)
    dot.edges((str(source), str(target)) for source, target in edges)
    return str(dot.source)


def _skeleton(outline: Outline) -> Iterator[Edge]:
    """The few edges that put each box in its row and near its parents. The others are drawn but do not pull."""
    levels, most = outline.levels, 2 if outline.count <= _MOST_WITH_TWO_PARENTS else 1
    for box, parents in outline.parents.items():
        nearest = sorted(parent for parent in parents if levels[parent] == levels[box] - 1)
        yield from ((parent, box) for parent in nearest[:most])


def _read(plain: str) -> tuple[list[Point], dict[Edge, list[Point]]]:
    """The boxes' centres and the edges' control points, with y growing downward."""

    def points(words: list[str]) -> list[Point]:
        numbers = [round(float(word) * _POINTS_PER_INCH) for word in words]
        return [(x, -y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]

    centres, splines = {}, {}
    for kind, *words in map(str.split, plain.replace("\\\n", "").splitlines()):
        if kind == "node":
            (centres[int(words[0])],) = points(words[1:3])
        elif kind == "edge":
            splines[int(words[0]), int(words[1])] = points(words[3 : 3 + 2 * int(words[2])])
    return [centres[box] for box in range(len(centres))], splines


def _wrapped(corners: list[Point], width: int, height: int) -> list[Point]:
    """A fan of a thousand steps is one row a mile long. Break such rows, keeping Graphviz's order."""
    rows = defaultdict(list)
    for box in sorted(range(len(corners)), key=lambda box: corners[box][::-1]):
        rows[corners[box][1]].append(box)
    most = isqrt(len(corners))
    if max(map(len, rows.values())) <= max(_WIDEST_ROW, 3 * most):
        return corners
    lines = (row[start : start + most] for row in rows.values() for start in range(0, len(row), most))
    placed = {
        box: ((2 * column - len(line)) * (width + _BOX_GAP) // 2, number * (height + _ROW_GAP))
        for number, line in enumerate(lines)
        for column, box in enumerate(line)
    }
    return [placed[box] for box in range(len(corners))]


def _routes(
    edges: tuple[Edge, ...], corners: list[Point], splines: dict[Edge, list[Point]], width: int, height: int
) -> list[list[Point]]:
    """Each edge leaves and enters at a port of its own, and crosses a row where Graphviz left it room."""
    tops = sorted({y for _, y in corners})
    routes = []
    for edge in edges:
        (x1, y1), (x2, y2) = (corners[box] for box in edge)
        near, far = (height, 0) if y1 < y2 else (0, height)
        route = [(x1 + width // 2, y1 + near)]
        for top in (top for top in (tops if y1 < y2 else tops[::-1]) if min(y1, y2) < top < max(y1, y2)):
            x = min(_samples(splines[edge]), key=lambda point: abs(point[1] - top - height / 2))[0]
            x = route[-1][0] if abs(x - route[-1][0]) < _BOX_GAP / 3 else x
            route += [(x, top + far), (x, top + near)]
        routes.append([*route, (x2 + width // 2, y2 + far)])
    for end, beside in ((0, 1), (-1, -2)):
        sharing = defaultdict(list)
        for route in routes:
            sharing[route[end]].append(route)
        for (x, y), group in sharing.items():
            gap = min(_PORT_GAP, width / (len(group) + 1))
            for place, route in enumerate(sorted(group, key=lambda route: route[beside][0])):
                route[end] = round(x + (place - (len(group) - 1) / 2) * gap), y
    return routes


def _samples(spline: list[Point]) -> Iterator[Point]:
    for start in range(0, len(spline) - 1, 3):
        controls = spline[start : start + 4]
        for t in (step / 16 for step in range(17)):
            weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
            x, y = (sum(w * point[axis] for w, point in zip(weights, controls, strict=True)) for axis in (0, 1))
            yield round(x), round(y)
