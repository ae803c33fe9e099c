"""Two versions as one picture."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from django.utils.translation import gettext

from plans.drawing.picture import Box, Line, Picture

FOLD_ABOVE = 14  # steps in the picture
SHORTEST_RUN = 3
_LONGEST_SIDEWAYS = 60


def merged(old: Picture, new: Picture, fates: Mapping[str, str]) -> Picture:
    boxes = {id: box._replace(fate=fates[id]) for id, box in {**old.boxes, **new.boxes}.items()}
    before, after = ({(line.source, line.target, line.kind): line for line in side.lines} for side in (old, new))
    lines = [line if key in before else line._replace(fate="added") for key, line in after.items()]
    lines += [line._replace(fate="removed", critical=False) for key, line in before.items() if key not in after]
    return Picture(boxes, lines, sideways=len(boxes) <= _LONGEST_SIDEWAYS)


def folded(picture: Picture, link: Callable[[str], str]) -> Picture:
    """Each long run of kept steps as one box, which links to its first step. A step next to a change stays in sight."""
    if len(picture.boxes) <= FOLD_ABOVE:
        return picture
    runs = [run for run in _runs(picture) if len(run) >= SHORTEST_RUN]
    # No step's id holds a space, so a run's name is never a step's.
    homes = {id: f"{run[0]} and more" for run in runs for id in run}
    boxes = {id: box for id, box in picture.boxes.items() if id not in homes}
    for run in runs:
        boxes[homes[run[0]]] = Box(
            gettext("{count:,} steps").format(count=len(run)),
            gettext("{first} to {last}").format(first=run[0], last=run[-1]),
            "folded",
            link(run[0]),
            fate="kept",
        )
    lines: dict[tuple[str, str, str], Line] = {}
    for line in picture.lines:
        source, target = homes.get(line.source, line.source), homes.get(line.target, line.target)
        if source != target and ((source, target, line.kind) not in lines or line.critical):
            lines[source, target, line.kind] = line._replace(source=source, target=target)
    return replace(picture, boxes=boxes, lines=list(lines.values()), sideways=len(boxes) <= _LONGEST_SIDEWAYS)


def _runs(picture: Picture) -> list[list[str]]:
    """Kept steps far from any change, grouped by how many steps in sight lie on the longest way to them.

    Steps of one group cannot be both before and after a step in sight, so folding makes no loop.
    """
    changed = {id for id, box in picture.boxes.items() if box.fate != "kept"}
    parents, neighbours = defaultdict(list), defaultdict(set)
    for line in picture.lines:
        parents[line.target].append(line.source)
        neighbours[line.source].add(line.target)
        neighbours[line.target].add(line.source)
    # Next to the join of a wide fan is everything, and then nothing would fold.
    in_sight = changed.union(*(neighbours[id] for id in changed if len(neighbours[id]) <= FOLD_ABOVE * 2))
    stages: dict[str, int] = {}
    groups = defaultdict(list)
    for id in _in_order(picture, parents):
        stage = max((stages.get(parent, 0) for parent in parents[id]), default=0)
        stages[id] = stage + (id in in_sight)
        if id not in in_sight:
            groups[stage].append(id)
    return list(groups.values())


def _in_order(picture: Picture, parents: Mapping[str, list[str]]) -> list[str]:
    try:
        return list(TopologicalSorter({id: parents[id] for id in picture.boxes}).static_order())
    except CycleError:  # the versions order a pair both ways
        return list(picture.boxes)
