"""Drawing a graph: the whole of it if that can be had in time, and otherwise the part that matters."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy

from plans.core.base.sandbox import LimitExceeded
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy
from plans.drawing import svg
from plans.drawing.layouts import layout_of
from plans.drawing.picture import Picture
from plans.wording import Words

WAIT_SECONDS = 1.5
MOST_AT_FIRST = 1500  # a browser takes seconds to paint more boxes than this
ALWAYS_AWAITED = 150  # boxes and lines: so few take milliseconds, and any delay is the machine's

Reason = Literal["asked", "large", "pending", "failed"]
_REASONS: dict[Reason, Words] = {
    "asked": "",
    "large": gettext_lazy("A plan this large opens where it needs attention."),
    "pending": gettext_lazy("The whole graph is being laid out."),
    "failed": gettext_lazy("The whole graph could not be laid out in time."),
}


class Drawing(NamedTuple):
    svg: SafeString
    caption: str = ""  # what is left out
    partial: Reason | None = None  # why only some of the steps are drawn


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
    A graph that is too large to draw at once is cut down to the steps that matter, and says so.

    Show it with `{% include "approvals/plan/parts/graph.html" with svg=... %}`, and put
    `{% include "approvals/plan/parts/assets.html" %}` in the page's head.
    """
    drawing = sketch(Picture.of(graph, states, link, policy), chosen)
    return format_html('<p class="meta">{}</p>{}', drawing.caption, drawing.svg) if drawing.caption else drawing.svg


def sketch(picture: Picture, chosen: str | None = None, view: str | None = None) -> Drawing:
    """`view` is `near` for the chosen step's neighbourhood, `whole` for everything, or else whichever suits."""
    total = len(picture.boxes)
    why: Reason
    if total and view == "near":
        why = "asked"
    elif total > MOST_AT_FIRST and view != "whole":
        why = "large"
    else:
        try:
            return _drawn(picture, chosen, None if total + len(picture.lines) <= ALWAYS_AWAITED else WAIT_SECONDS)
        except TimeoutError:
            why = "pending"
        except LimitExceeded:
            why = "failed"
    part = picture.around(chosen) if chosen and chosen in picture.boxes else picture.where_needed()
    try:
        drawing = _drawn(part, chosen, None)
    except LimitExceeded:
        return Drawing(
            SafeString(), gettext("The graph could not be laid out. The table of steps has them all."), "failed"
        )
    showing = gettext("Showing {count:,} of {total:,} steps.").format(count=len(part.boxes), total=total)
    return Drawing(drawing.svg, f"{showing} {_REASONS[why]}".strip(), why)


def _drawn(picture: Picture, chosen: str | None, wait: float | None) -> Drawing:
    outline = svg.outline(picture)
    caption = gettext("Choose a step to see its dependencies: {count:,} are too many to draw at once.").format(
        count=len(picture.lines)
    )
    return Drawing(svg.render(picture, outline, layout_of(outline, wait), chosen), caption * outline.is_dense)
