"""What a step does, in one line, before its call is bound."""

from contextlib import suppress
from typing import Any

from plans.core.analysis.planned_calls import arguments
from plans.core.base import formatting
from plans.core.base.references import BadReference, as_text
from plans.core.evaluation.masks import STAND_IN
from plans.core.evaluation.secret_refs import ECHO
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy

LONGEST = 500


def step_in_words(policy: Policy | None, graph: Graph, id: str, *, or_values: bool = True) -> str:
    """The policy's summary if its values are known, else the objective, else the values if they are wanted."""
    spec = graph.specs[id]
    words = spec.objective or ""
    if (
        policy
        and not spec.follows_objective
        and ((template := policy.tool(spec.tool).summary) or (or_values and not words))
    ):
        with suppress(BadReference):  # which validation reports
            words = _from_values(template, *arguments(policy, graph, id), words)
    return STAND_IN.sub(ECHO, words)[:LONGEST]


def _from_values(template: str | None, args: dict[str, Any], awaited: dict[str, str], objective: str) -> str:
    args = args | dict.fromkeys(awaited, "…")
    if template and not (objective and awaited.keys() & formatting.arguments_of(template)):
        with suppress(KeyError):
            return formatting.fill(template, args)
    return objective or ", ".join(f"{name} {as_text(value)[:LONGEST]}" for name, value in args.items())
