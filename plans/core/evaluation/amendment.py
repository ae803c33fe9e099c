"""A reviewer's corrections to a version, worked out as a patch."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from pydantic import Field

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import references
from plans.core.base.base_schema import BaseSchema, Id
from plans.core.base.problems import InvalidDocument, Problem, suggestion
from plans.core.evaluation import binding, secret_refs
from plans.core.evaluation.secret_refs import Vault
from plans.core.plan import dropping
from plans.core.plan.graph import Graph, Node
from plans.core.policy.document import Policy, Tool


class Amendment(BaseSchema):
    drop: Annotated[list[Id], Field(description="Steps that need their results go with them.")] = []
    step_args: Annotated[dict[Id, dict[str, Any]], Field(description="New values, by step and argument.")] = {}
    stop_at: Annotated[list[Id], Field(description="Steps that must wait for a person.")] = []

    @property
    def is_empty(self) -> bool:
        return not (self.drop or self.step_args or self.stop_at)


class Dropped(TypedDict):
    step: str
    needs: str | None  # the dropped step that took it along


class Value(TypedDict):
    step: str
    name: str
    before: NotRequired[Any]
    after: Any


class Changes(TypedDict):
    """What an amendment did, as its version and the ledger hold it."""

    dropped: list[Dropped]
    values: list[Value]
    stops: list[str]
    weakened: list[str]  # the steps that lost a condition, a checkpoint or an approval


class Amended(NamedTuple):
    patch: list[dict[str, Any]]
    changes: Changes


def steps_in(changes: Changes) -> set[str]:
    return {*(each["step"] for each in (*changes["dropped"], *changes["values"])), *changes["stops"]}


def refused_calls(policy: Policy, before: Graph, changes: Changes) -> Iterator[dict[str, Any]]:
    """The `tool` and `args` of each call that a person chose to drop or to change, as `before` had written it."""
    chosen = [each["step"] for each in changes["dropped"] if not each["needs"]]
    for id in dict.fromkeys([*chosen, *(each["step"] for each in changes["values"])]):
        if tool := (spec := before.specs[id]).tool:
            yield {"tool": tool, "args": binding.literal_args(before, spec, "args", policy.tool(tool))}


def amendment_in_words(changes: Changes, longest: int = 200) -> str:
    """For a log or a model. A value is cut at the `longest` number of characters."""

    def shown(value: Any) -> str:
        return text if len(text := canonical(value)) <= longest else f"{text[:longest]}…"

    said = [
        english("Dropped {step}, which needed {needs}.").format(step=each["step"], needs=each["needs"])
        if each["needs"]
        else english("Dropped {step}.").format(step=each["step"])
        for each in changes["dropped"]
    ]
    for value in changes["values"]:
        after = shown(value["after"])
        if "before" in value:
            said.append(
                english("Changed {name} of {step} from {before} to {after}.").format(
                    name=value["name"], step=value["step"], before=shown(value["before"]), after=after
                )
            )
        else:
            said.append(
                english("Changed {name} of {step} to {after}.").format(
                    name=value["name"], step=value["step"], after=after
                )
            )
    return " ".join([*said, *(english("Made {id} stop for a person.").format(id=id) for id in changes["stops"])])


def why_fixed(tool: Tool, node: Node, name: str) -> str | None:
    """Why an amendment cannot change this argument, if it cannot."""
    if not tool.may_edit(name):
        return english("The policy does not allow editing {name}.").format(name=name)
    if any(use.field == "args" and use.at[0] == name and use.step for use in node.uses):
        return english(
            "The value of {name} comes from an earlier step. Stop here for a person, who can then edit the call."
        ).format(name=name)
    return None


def amended(policy: Policy, graph: Graph, amendment: Amendment, vault: Vault) -> Amended:
    """The patch is empty if nothing would change. Raises InvalidDocument."""
    if problems := list(_problems(policy, graph, amendment, vault)):
        raise InvalidDocument(*problems)
    dropped = dropping.with_followers(graph, amendment.drop)
    rewired = dropping.rewired(graph, dropped)
    values = {
        id: changed
        for id in graph.in_order(amendment.step_args.keys() - dropped)
        if (changed := new_values(policy, graph, id, amendment.step_args[id], vault))
    }
    stops = [id for id in graph.in_order(set(amendment.stop_at) - set(dropped)) if not graph.specs[id].approvals]
    patch: list[dict[str, Any]] = [{"op": "cancel", "id": id} for id in dropped]
    stopped = set(stops)
    for id in graph.in_order({*rewired, *values, *stops}):
        step = _changed_step(graph.nodes[id], rewired.get(id), values.get(id, []), is_stopped=id in stopped)
        patch.append({"op": "replace", "step": step})
    changes = Changes(
        dropped=[Dropped(step=id, needs=needs) for id, needs in dropped.items()],
        values=[value for of_step in values.values() for value in of_step],
        stops=stops,
        weakened=[id for id, each in rewired.items() if each.is_weakened],
    )
    return Amended(patch, changes)


def new_values(policy: Policy, graph: Graph, id: str, given: dict[str, Any], vault: Vault) -> list[Value]:
    """Those that differ from the step's own, with their secrets concealed."""
    tool = policy.tool(graph.specs[id].tool)
    old = binding.literal_args(graph, graph.specs[id], "args", tool)
    # With the others, since what is secret in `content` depends on the `path` beside it.
    new = secret_refs.concealed_args(tool, old | given, vault)
    return [
        Value(step=id, name=name, before=old[name], after=new[name])
        if name in old
        else Value(step=id, name=name, after=new[name])
        for name in given
        if name in new and (name not in old or canonical(old[name]) != canonical(new[name]))
    ]


def _problems(policy: Policy, graph: Graph, amendment: Amendment, vault: Vault) -> Iterator[Problem]:
    for field in ("drop", "step_args", "stop_at"):
        for id in (id for id in getattr(amendment, field) if id not in graph.nodes):
            yield Problem(
                "unknown_reference",
                (english("There is no step '{id}'.").format(id=id) + suggestion(id, graph.nodes)),
                (field,),
                id,
            )
    for id in graph.in_order(amendment.step_args):
        node = graph.nodes[id]
        for value in new_values(policy, graph, id, amendment.step_args[id], vault):
            if cause := why_fixed(policy.tool(node.spec.tool), node, value["name"]):
                yield Problem("not_editable", cause, ("step_args", id, value["name"]), id)


def _changed_step(
    node: Node, rewired: dropping.Rewired | None, values: list[Value], *, is_stopped: bool
) -> dict[str, Any]:
    spec, edits = node.spec, {value["name"]: value["after"] for value in values}
    if rewired:
        spec = spec.model_copy(update={"depends_on": rewired.depends_on, "join": rewired.join})
    step = spec.as_json()
    if edits:
        step["args"] = spec.args | (edits if spec.literal_args else references.escaped(edits))
    if is_stopped:
        step["depends_on"] = [*step.get("depends_on", ()), {"kind": "approval"}]
    return step
