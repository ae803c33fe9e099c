"""A call's arguments: where each came from, and how the call differs from another."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy

from approvals.pages.gate.drawing import PART_CHARACTERS, Drawing, before_of, draw
from ledger.canonical import canonical
from plans.core.base.problems import spell
from plans.core.base.references import EVERY
from plans.core.plan.graph import Node, Use
from plans.core.policy.document import Tool
from plans.models import Artifact, Gate, Step

_TYPES = {
    str: gettext_lazy("text"),
    bool: gettext_lazy("yes or no"),
    int: gettext_lazy("number"),
    float: gettext_lazy("number"),
    list: gettext_lazy("list"),
    dict: gettext_lazy("object"),
}
# The other parts of a preview, and what it means when each differs.
_PARTS = {
    "tool": gettext_lazy("It calls another tool."),
    "objective": gettext_lazy("Its objective is different."),
    "context": gettext_lazy("What was looked up is different."),
    "on_behalf_of": gettext_lazy("The agent has named the person for whom it acts."),
    "workspace": gettext_lazy("It is made in another place."),
    "inputs": gettext_lazy("The results that it builds on are different."),
    "run": gettext_lazy("The policy changed how the tool is called."),
}


class Source(NamedTuple):
    """What one reference read: a step's result or, with no `step`, a fact."""

    step: str | None
    artifact: Artifact | None
    path: str


class Origin(NamedTuple):
    kind: str  # planner, default, reference, mixed (references inside the planner's own value), edited, undo or agent
    sources: tuple[Source, ...] = ()
    editor: str = ""


class Difference(NamedTuple):
    """One argument that differs between two calls. Each side holds its value, or nothing if it was absent."""

    name: str
    old: list[Any]
    new: list[Any]

    @property
    def is_large(self) -> bool:
        return any(map(_is_large, self.old + self.new))

    @property
    def parts(self) -> list["Difference"]:
        """The values inside it that differ, each named by its path, if it is an object or a list on both sides."""
        if not (
            self.old and self.new and type(self.old[0]) is type(self.new[0]) and isinstance(self.old[0], dict | list)
        ):
            return [self]
        old, new = (dict(side if isinstance(side, dict) else enumerate(side)) for side in (self.old[0], self.new[0]))
        inner = (
            Difference(
                f"{self.name}[{key}]" if isinstance(key, int) else f"{self.name}.{key}",
                *([side[key]] if key in side else [] for side in (old, new)),
            )
            for key in {**new, **old}
        )
        return [part for each in inner if canonical(each.old) != canonical(each.new) for part in each.parts]

    @property
    def is_huge(self) -> bool:
        return len(canonical(self.old)) > PART_CHARACTERS // 5


class Comparison(NamedTuple):
    arguments: list[Difference]
    remarks: list[str]

    @property
    def parts(self) -> list[Difference]:
        return [part for argument in self.arguments for part in argument.parts]


class Argument(NamedTuple):
    name: str
    value: Any
    origin: Origin
    difference: Difference | None
    drawing: Drawing
    is_large: bool  # whether it needs the table's whole width

    @property
    def type(self) -> str:
        return str(_TYPES.get(type(self.value), "null"))


def compare(old: Mapping[str, Any], new: Mapping[str, Any]) -> Comparison:
    """How two previews differ. As text, like their digests: to Python, 1, 1.0 and True are all equal."""

    def side(preview: Mapping[str, Any], name: str) -> list[Any]:
        return [preview["args"][name]] if name in preview["args"] else []

    pairs = (Difference(name, side(old, name), side(new, name)) for name in {**new["args"], **old["args"]})
    return Comparison(
        [pair for pair in pairs if canonical(pair.old) != canonical(pair.new)],
        [str(words) for part, words in _PARTS.items() if canonical(old.get(part)) != canonical(new.get(part))],
    )


def arguments_of(gate: Gate, tool: Tool, node: Node | None, since: Comparison | None) -> list[Argument]:
    """The rows of the gate's call. A step that undoes an effect has no `node`."""
    differences = {difference.name: difference for difference in since.arguments} if since else {}
    origins = (
        _origins(gate, node) if node else dict.fromkeys(gate.preview["args"], Origin("undo" if gate.step else "agent"))
    )
    args = gate.preview["args"]
    formatted = {name for name, format in tool.formats.items() if format.kind not in ("money", "before")}
    befores = {name: before for name in args if (before := before_of(tool, args, name))}
    large = {name for name, value in args.items() if _is_large(value) or name in formatted or name in befores}
    # A "before" is shown in the difference, unless that would hide where it came from or that it has changed.
    folded = {b for name, b in befores.items() if origins[b] == origins[name] and b not in (*differences, *befores)}
    share = 1 / max(len(large - folded), 1)
    return [
        Argument(name, value, origins[name], differences.get(name), draw(tool, args, name, share=share), name in large)
        for name, value in args.items()
        if name not in folded
    ]


def _is_large(value: Any) -> bool:
    return (
        len(value) > 80 or "\n" in value if isinstance(value, str) else isinstance(value, dict | list) and bool(value)
    )


def _origins(gate: Gate, node: Node) -> dict[str, Origin]:
    assert gate.step
    field, inputs = _field(gate, gate.step, node), gate.preview["inputs"]
    written, uses = node.spec.call(field)[1], [use for use in node.uses if use.field == field]
    stored = Artifact.objects.filter(
        plan=gate.plan_id, step_id__in={use.step for use in uses} - {None}, created_at__lte=gate.opened_at
    )
    artifacts = {a.step_id: a for a in stored.defer("output").order_by("pk") if inputs.get(a.step_id) == a.hash}
    by_name: dict[object, list[Use]] = {}
    for use in uses:
        by_name.setdefault(use.at[0], []).append(use)

    def origin(name: str) -> Origin:
        if gate.step and name in gate.step.edits and field == gate.step.field:
            return Origin("edited", editor=gate.step.edits[name])
        if not (own := by_name.get(name)):
            return Origin("planner" if name in written else "default")
        sources = (Source(u.step, artifacts.get(u.step or ""), spell(u.path).replace(f"[{EVERY}]", "[*]")) for u in own)
        return Origin("reference" if own[0].whole and len(own[0].at) == 1 else "mixed", tuple(dict.fromkeys(sources)))

    return {name: origin(name) for name in gate.preview["args"]}


def _field(gate: Gate, step: Step, node: Node) -> str:
    """Which of the step's two calls the gate is on. The step may have gone on to its alternative since."""
    is_alternative = step.digest == gate.digest or gate.preview["tool"] != node.spec.tool
    return "alternative" if step.alternative and is_alternative else "args"
