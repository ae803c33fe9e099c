"""How long each tool has taken lately, for steps that give no estimate."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

from plans.core.plan.document import Document
from plans.models import Attempt

SAMPLE = 50
MAX_TOOLS = 100


def durations(document: Document, known: Mapping[str, float] | None = None) -> dict[str, float]:
    """The median seconds of each tool that needs one. What is `known` stands, so a replan compares like with like."""
    found = dict(known or {})
    needed = Counter(
        spec.tool for spec in document.steps if spec.tool and spec.estimate is None and spec.tool not in found
    )
    for tool, _ in needed.most_common(MAX_TOOLS):
        recent = Attempt.objects.filter(tool=tool, state=Attempt.State.SUCCEEDED).order_by("-pk")[:SAMPLE]
        if seconds := [
            (end - start).total_seconds() for start, end in recent.values_list("started_at", "ended_at") if end
        ]:
            found[tool] = round(median(seconds), 3)
    return found
