"""What the document's models leave of the first layer."""

from collections.abc import Iterator

from ledger.canonical import canonical
from plans.core import sandbox, schemas
from plans.core.graph import Graph
from plans.core.problems import Problem
from plans.core.validation.situation import Situation


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    active = situation.active
    if not graph.nodes and not graph.document.open and not (active and active.document.open):
        yield Problem("schema", "A plan needs at least one step, unless it is `open`.", ("steps",))
    seen: dict[str, str | None] = {}
    for id, spec in graph.specs.items():
        if spec.output_schema is None or (active and active.specs.get(id) is spec):
            continue
        text = canonical(spec.output_schema)
        try:
            if text not in seen:
                seen[text] = sandbox.run(schemas.complaint, spec.output_schema, seconds=1)
        except sandbox.LimitExceeded as error:
            yield Problem("schema", f"This schema is too costly: {error}.", ("output_schema",), id)
            return
        if seen[text]:
            yield Problem("schema", f"This is not a usable JSON Schema: {seen[text]}", ("output_schema",), id)
