"""What a new version does to each step of an earlier one. Data only: templates draw it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ledger.canonical import canonical, sha256
from plans.core.base import references
from plans.core.plan.graph import Graph, Node

FATES = ("added", "removed", "changed", "invalidated", "kept")

_COSMETIC = {"non_goals", "covers", "estimate", "budget", "metadata"}
_UNORDERED = {
    *("depends_on", "non_goals", "covers", "preconditions", "assumes", "allowed_capabilities", "rules"),
    *("choices", "constraints", "success_checks"),
}
_NESTED = {"args", "budget", "facts", "assumptions"}


@dataclass(frozen=True)
class FieldChange:
    """One field that differs, of a step or, with no `step`, of the plan. An absent side is left out of `values`."""

    step: str | None
    field: str
    values: dict[str, Any]
    restarts: bool = False

    def as_json(self) -> dict[str, Any]:
        return {"step": self.step, "field": self.field, **self.values, "restarts": self.restarts}


@dataclass(frozen=True)
class Diff:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    invalidated: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    fields: list[FieldChange] = field(default_factory=list)

    @property
    def fresh(self) -> list[str]:
        """The steps that start from nothing."""
        return [*self.added, *self.changed, *self.invalidated]

    @property
    def dropped(self) -> list[str]:
        """The earlier version's steps whose results and approvals are void."""
        return [*self.removed, *self.changed, *self.invalidated]

    @property
    def plan_fields(self) -> set[str]:
        return {change.field.partition(".")[0] for change in self.fields if change.step is None}

    @property
    def is_empty(self) -> bool:
        return not (self.fresh or self.removed or self.fields)

    def fates(self) -> dict[str, str]:
        return {id: fate for fate in FATES for id in getattr(self, fate)}

    def as_json(self) -> dict[str, Any]:
        return {fate: getattr(self, fate) for fate in FATES} | {"fields": [c.as_json() for c in self.fields]}


def compare(old: Graph | None, new: Graph, in_scope: Iterable[str] = ()) -> Diff:
    """`in_scope` are the steps in the scope of the triggers that the new version resolves."""
    if old is None:
        return Diff(added=list(new.nodes))
    heading = list(_changes(None, old.document.heading(), new.document.heading()))
    facts_differ = any(change.field.startswith("facts") for change in heading)
    shared = [id for id in new.nodes if id in old.nodes]
    fields: list[FieldChange] = []
    for id in shared:
        if old.nodes[id] is not new.nodes[id]:
            fields += _step_changes(old.nodes[id], new.nodes[id])
        if facts_differ:
            fields += _fact_changes(new.nodes[id], old.document.facts, new.document.facts)
    changed = {str(change.step) for change in fields if change.restarts}
    revised = {name for name, text in new.document.assumptions.items() if old.document.assumptions.get(name) != text}
    assuming = (id for id in shared if revised and not revised.isdisjoint(new.specs[id].assumes))
    touched = new.downstream([*changed, *assuming, *(id for id in in_scope if id in old.nodes)])
    return Diff(
        added=[id for id in new.nodes if id not in old.nodes],
        removed=[id for id in old.nodes if id not in new.nodes],
        changed=[id for id in shared if id in changed],
        invalidated=[id for id in shared if id in touched and id not in changed],
        kept=[id for id in shared if id not in touched],
        fields=[*heading, *fields],
    )


def _step_changes(old: Node, new: Node) -> Iterator[FieldChange]:
    if old.spec is new.spec and old.dependencies == new.dependencies:
        return
    cosmetic = _COSMETIC if new.spec.follows_objective else _COSMETIC | {"objective"}
    for change in _changes(new.spec.id, _meaning(old), _meaning(new)):
        yield replace(change, restarts=change.field.partition(".")[0] not in cosmetic)


def _meaning(node: Node) -> dict[str, Any]:
    """A step's fields, with its dependencies as they work out, however they were spelt."""
    fields = node.spec.as_json()
    fields.pop("input_artifacts", None)
    dependencies = {canonical(each): each for each in (dependency.as_json() for dependency in node.dependencies)}
    return fields | {"depends_on": list(dependencies.values())}


def _changes(step: str | None, old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[FieldChange]:
    for name in {**old, **new}:
        if not prefix and name in _NESTED:
            yield from _changes(step, old.get(name, {}), new.get(name, {}), f"{name}.")
            continue
        values = {side: fields[name] for side, fields in (("before", old), ("after", new)) if name in fields}
        # Compared as text, because Python holds 1, 1.0 and true to be equal and a tool may not.
        texts = {canonical(value if prefix else _unordered(name, value)) for value in values.values()}
        if len(values) == 1 or len(texts) == 2:
            yield FieldChange(step, prefix + name, values)


def _unordered(name: str, value: Any) -> Any:
    if name == "checkpoint":
        return {key: _unordered(key, inner) for key, inner in value.items()}
    return sorted(map(canonical, value)) if name in _UNORDERED else value


def _fact_changes(node: Node, old: dict[str, Any], new: dict[str, Any]) -> Iterator[FieldChange]:
    def seen(facts: dict[str, Any]) -> dict[str, Any]:
        names = facts if node.reads.all_of("facts") else node.reads.keys("facts")
        values = {name: facts[name] for name in names if name in facts}
        for use in node.uses:
            if use.step is None:
                try:
                    values[use.reference.text[7:-1].removeprefix(".")] = references.follow(
                        use.reference, facts, use.path
                    )
                except references.BadReference:
                    continue
        return values

    for change in _changes(node.spec.id, seen(old), seen(new), "facts."):
        yield replace(change, values={side: _abridged(value) for side, value in change.values.items()}, restarts=True)


def _abridged(value: Any) -> Any:
    """The change to the plan's facts holds a long value whole, and each step that reads it only names it."""
    text = references.as_text(value)
    return value if len(text) <= 500 else f"{text[:200]}… ({len(text):,} characters, SHA-256 {sha256(text)[:12]})"
