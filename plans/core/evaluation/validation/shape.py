"""What the document's models leave of the first layer."""

from collections.abc import Iterator

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import json_schema, sandbox
from plans.core.base.problems import Problem
from plans.core.cel import compiling
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan.graph import Graph


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    active = situation.active
    if not graph.nodes and not graph.document.open and not (active and active.document.open):
        yield Problem("schema", english("A plan needs at least one step, unless it is `open`."), ("steps",))
    steps_of: dict[str, list[str]] = {}
    for id, spec in graph.specs.items():
        if spec.output_schema is not None and not (active and active.specs.get(id) is spec):
            steps_of.setdefault(canonical(spec.output_schema), []).append(id)
    at, distinct = ("output_schema",), [(graph.specs[ids[0]].output_schema,) for ids in steps_of.values()]
    try:
        for ids, cause in zip(steps_of.values(), sandbox.run_each(json_schema.complaint, distinct), strict=True):
            yield from (
                Problem("schema", english("This is not a usable JSON Schema: {cause!s}").format(cause=cause), at, id)
                for id in ids
                if cause
            )
    except sandbox.ItemTooCostly as error:
        yield Problem(
            "schema",
            english("This schema is too costly: {cause!s}.").format(cause=error),
            at,
            steps_of[canonical(*error.item)][0],
        )
    except sandbox.BudgetSpent:
        yield Problem(
            "too_costly", (english("The schemas take too long to compile.") + " " + compiling.TOO_SLOW), ("steps",)
        )
