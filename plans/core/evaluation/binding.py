"""From a step's arguments as written to the exact values of its call."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ledger.canonical import canonical, digest
from ledger.english import english
from plans.core.base import formatting, json_schema, references
from plans.core.base.parsing import MAX_BYTES, checked
from plans.core.base.problems import InvalidDocument
from plans.core.base.references import BadReference, Reference
from plans.core.base.workspace import shell_of
from plans.core.plan.document import ROOTS, StepSpec
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy, Tool

# Each bound call is stored whole, so all that a plan's references copy has a limit that grows only with its outputs.
PLAN_BUDGET = MAX_BYTES
BUDGET_PER_OUTPUT_BYTE = 4
FREE_BYTES = 4096
OVER_BUDGET = english(
    "The plan's references add up to more than {number} MB plus {times} "
    "times its outputs. Refer to a smaller part, or pass an id or an address in place of the "
    "content."
).format(number=PLAN_BUDGET // 2**20, times=BUDGET_PER_OUTPUT_BYTE)


def bound_args(
    graph: Graph, spec: StepSpec, field: str, tool: Tool, outputs: Mapping[str, Any], budget: int
) -> tuple[dict[str, Any], int]:
    """The arguments with references resolved and defaults filled in, and the budget then left. Raises BadReference."""
    _, args = spec.call(field)
    if args and not spec.literal_args:
        args, budget = bound(graph, args, outputs, budget)
    return with_defaults(tool, args), budget


def bound(graph: Graph, value: Any, outputs: Mapping[str, Any], budget: int) -> tuple[Any, int]:
    copied, unpack = 0, cache(references.unpacked)

    @cache
    def value_of(reference: Reference) -> Any:
        if reference.root == "facts":
            return references.follow(reference, graph.document.facts, reference.path)
        source, path = reference.split(graph.specs)
        if source not in outputs:
            raise BadReference(
                english("{text} leads nowhere: the step '{source}' gave no output.").format(
                    text=reference.text, source=source
                )
            )
        return references.follow(reference, outputs[source], path, unpack)

    def look_up(reference: Reference) -> Any:
        nonlocal copied
        copied += len(canonical(value_of(reference)))
        if charge(copied) > budget:
            raise BadReference(OVER_BUDGET)
        return value_of(reference)

    try:
        value = checked(references.substitute(value, ROOTS, look_up))
    except InvalidDocument as error:
        raise BadReference(english("The bound arguments cannot be stored.") + " " + str(error)) from None
    return value, budget - charge(copied)


def literal_args(graph: Graph, spec: StepSpec, field: str, tool: Tool) -> dict[str, Any]:
    """The arguments with facts filled in. References to steps stay as their text."""

    def look_up(reference: Reference) -> Any:
        is_fact = reference.root == "facts"
        return references.follow(reference, graph.document.facts, reference.path) if is_fact else reference.text

    _, args = spec.call(field)
    return with_defaults(tool, args if spec.literal_args else references.substitute(args, ROOTS, look_up))


def charge(copied: int) -> int:
    """The budget that one call takes, if its references copy this much."""
    return max(copied - FREE_BYTES, 0)


def budget_for(output: Any) -> int:
    return BUDGET_PER_OUTPUT_BYTE * len(canonical(output))


def with_defaults(tool: Tool, args: dict[str, Any]) -> dict[str, Any]:
    return dict(json_schema.with_defaults(tool.args_schema, args)) if tool.args_schema else args


def preview_of(
    plan_id: str,
    step_id: str,
    spec: StepSpec,
    name: str | None,
    args: dict[str, Any],
    inputs: dict[str, str],
    workspace: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """What an approver signs. It holds no version number, so that an approval can outlive a replan."""
    preview: dict[str, Any] = {"plan_id": plan_id, "step_id": step_id, "tool": name, "args": args, "inputs": inputs}
    if spec.follows_objective and name == spec.tool:
        preview |= {"objective": spec.objective} | ({"delegate": spec.delegate} if spec.delegate else {})
    if language := shell_of(name):
        workspace = (workspace or {}) | {"shell": language}
    return preview | ({"workspace": workspace} if workspace else {})


def workspace_of(preview: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a preview that says where the call is made. Most calls have none."""
    return {"workspace": preview["workspace"]} if "workspace" in preview else {}


def run_hash(tool: Tool) -> str | None:
    """Covers an MCP server's definition too, or an approved call could be sent elsewhere under the same name."""
    if tool.run is None:
        return None
    return digest(tool.run.as_json() | ({"server": tool.run.mcp.definition.as_json()} if tool.run.mcp else {}))


def lookups_hash(policy: Policy, name: str | None) -> str:
    """Equal for two policies that would look up the same context, in the same places, for a call of this tool."""
    lookups = {key: (lookup, policy.tool(lookup.tool)) for key, lookup in policy.tool(name).context.items()}
    return digest(
        {
            key: [lookup.tool, with_defaults(tool, lookup.args), run_hash(tool)]
            for key, (lookup, tool) in lookups.items()
        }
    )


def call_hash(preview: Mapping[str, Any]) -> str:
    """Equal for two previews of the same call, whatever their steps are named."""
    what = {"tool": preview["tool"], **workspace_of(preview)}
    if "objective" in preview:
        what["objective"] = preview["objective"] or preview["step_id"]
    return digest([what, by_value(preview["args"])])


def by_value(value: Any) -> Any:
    """`value` with 90.0 as 90, so that numbers compare by value once they are text."""
    if isinstance(value, dict):
        return {key: by_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [by_value(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def resources_of(spec: StepSpec, tool: Tool, args: dict[str, Any]) -> list[str]:
    """The slots that the call holds, sorted because that is the order in which they are locked."""
    try:
        named = [formatting.fill(template, by_value(args)) for template in tool.resources]
    except KeyError as error:
        raise BadReference(
            english("The tool holds a resource named after the argument {cause!s}, which is absent.").format(
                cause=error
            )
        ) from None
    return sorted({*named, *(dependency.resource for dependency in spec.depends_on if dependency.resource)})
