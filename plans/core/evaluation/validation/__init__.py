"""Validation, layer by layer: shape, graph, permission and totals."""

from dataclasses import replace
from typing import Any

from plans.core.base.problems import InvalidDocument, Problem, errors
from plans.core.cel import compiling
from plans.core.cel.compiling import budget
from plans.core.evaluation.validation import permission, readings, shape, structure, totals
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy

__all__ = ["Situation", "budget", "check_graph", "check_run", "parse_document", "refuse_oversized"]


def parse_document(data: Any, policy: Policy) -> Document:
    refuse_oversized(data, "steps", policy)
    return compiling.compiled(lambda: Document.parse(data))


def refuse_oversized(data: Any, key: str, policy: Policy, per_step: int = 1) -> None:
    """Count before parsing, so that a huge plan is refused quickly."""
    items = data.get(key) if isinstance(data, dict) else None
    if isinstance(items, list) and len(items) > policy.limits.max_steps * per_step:
        raise InvalidDocument(totals.too_many_steps(len(items), policy))


def check_graph(graph: Graph, situation: Situation) -> list[Problem]:
    """The warnings of the first two layers. Raises InvalidDocument if there is an error."""
    with situation.budget.applied():
        _passed(graph, list(shape.problems(graph, situation)))
    return _passed(graph, list(structure.problems(graph, situation)))


def check_run(graph: Graph, situation: Situation, warnings: list[Problem]) -> list[Problem]:
    """All warnings, once the last two layers have passed too. Raises InvalidDocument if they do not."""
    copied = list(totals.reference_problems(graph, situation))  # first, since the permission layer fills them in
    with situation.budget.applied():
        found = [*(copied or permission.problems(graph, situation)), *totals.problems(graph, situation)]
        found += () if copied else readings.problems(graph, situation)
    return _passed(graph, [*found, *warnings])


def _passed(graph: Graph, problems: list[Problem]) -> list[Problem]:
    # The layers give a step's problems paths within the step.
    if any(problem.step for problem in problems):
        index = {spec.id: position for position, spec in enumerate(graph.document.steps)}
        problems = [
            replace(p, path=("steps", index[p.step], *p.path)) if p.step and p.path[:1] != ("steps",) else p
            for p in problems
        ]
    if errors(problems):
        raise InvalidDocument(*sorted(problems, key=lambda problem: problem.severity))
    return problems
