"""The form of a person's answer, as a JSON Schema: to a question, or to what a call in doubt gave."""

from typing import Any

from ledger.english import english
from plans.core.base import json_schema, sandbox
from plans.core.base.json_schema import Schema
from plans.core.base.problems import Path
from plans.core.plan.graph import Graph
from plans.core.plan.results import Failure


def of_question(failure: Failure) -> Schema | None:
    """One that cannot be used makes a plain question, since a report is never refused for it."""
    schema = failure.answer_schema or ({"enum": failure.choices} if failure.choices else None)
    try:
        return schema if schema and not sandbox.run(json_schema.complaint, schema, seconds=1) else None
    except sandbox.LimitExceeded:
        return None


def of_output(graph: Graph, step_id: str) -> Schema | None:
    """What the step's output must be like: its own schema, with the fields that later steps take from it."""
    if step_id not in graph.nodes:
        return None
    schema = graph.specs[step_id].output_schema or {}
    for dependent in graph.dependents[step_id]:
        for use in graph.nodes[dependent].uses:
            if use.step == step_id and use.field != "compensate":
                schema = _requiring(schema, use.path)
    return schema or None


def misfit(schema: Schema, answer: Any) -> str | None:
    try:
        return "; ".join(map(str, sandbox.run(json_schema.violations, schema, answer))) or None
    except (sandbox.LimitExceeded, ValueError) as error:
        return english("it could not be tested, because {cause!s}").format(cause=error)


def _requiring(schema: Any, path: Path) -> Any:
    if not path or not isinstance(schema, dict) or schema.get("type") == "string":  # a path can reach into text
        return schema
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        # What one item needs is not asked of the others.
        return {"type": "array", **schema, "minItems": max(schema.get("minItems", 0), key + 1)}
    if "$ref" in schema and key not in schema.get("properties", {}):
        return {**schema, "required": list(dict.fromkeys([*schema.get("required", ()), key]))}
    properties = schema.get("properties", {})
    return {
        "type": "object",
        **schema,
        "properties": {**properties, key: _requiring(properties.get(key, {}), rest)},
        "required": list(dict.fromkeys([*schema.get("required", ()), key])),
    }
