"""Drawing a graph: the whole of it if that can be had in time, and otherwise the part that matters."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from plans.core.graph import Graph
from plans.core.policy import Policy
from plans.core.sandbox import LimitExceeded
from plans.drawing import svg
from plans.drawing.layouts import layout_of
from plans.drawing.picture import Picture

WAIT_SECONDS = 1.5
MOST_AT_FIRST = 1500  # a browser takes seconds to paint more boxes than this


class Drawing(NamedTuple):
    svg: SafeString
    shown: int
    total: int
    partial: Literal["asked", "large", "pending", "failed"] | None = None  # why it is only a neighbourhood


def draw(
    graph: Graph,
    states: Mapping[str, str],
    link: Callable[[str], str],
    *,
    policy: Policy | None = None,
    chosen: str | None = None,
) -> SafeString:
    """The graph as SVG that is safe to put in a page.

    `states` gives each step's state by its id; a step that is left out is pending. `link` gives the address of a
    step's node. With a `policy`, calls to its high-risk tools are marked as gated. The `chosen` step is ringed.
    A graph that is too large to draw at once is cut down to one step's neighbourhood, and says so.

    Show it with `{% include "plans/parts/graph.html" with svg=... %}`, and put
    `{% include "plans/parts/assets.html" %}` in the page's head.
    """
    drawing = sketch(Picture.of(graph, states, link, policy), chosen)
    if drawing.partial is None:
        return drawing.svg
    return format_html('<p class="meta">Showing {} of {} steps.</p>{}', drawing.shown, drawing.total, drawing.svg)


def sketch(picture: Picture, chosen: str | None = None, view: str | None = None) -> Drawing:
    """`view` is `near` for the chosen step's neighbourhood, `whole` for everything, or else whichever suits."""
    total = len(picture.boxes)
    partial: Literal["asked", "large", "pending", "failed"]
    if total and view == "near":
        partial = "asked"
    elif total > MOST_AT_FIRST and view != "whole":
        partial = "large"
    else:
        try:
            return Drawing(_svg(picture, chosen, WAIT_SECONDS), total, total)
        except TimeoutError:
            partial = "pending"
        except LimitExceeded:
            partial = "failed"
    centre = chosen if chosen in picture.boxes else picture.focus
    near = picture.around(centre) if centre else picture
    try:
        return Drawing(_svg(near, centre, None), len(near.boxes), total, partial)
    except LimitExceeded:
        return Drawing(SafeString(), 0, total, "failed")


def _svg(picture: Picture, chosen: str | None, wait: float | None) -> SafeString:
    outline = svg.outline(picture)
    return svg.render(picture, outline, layout_of(outline, wait if outline.is_large else None), chosen)
