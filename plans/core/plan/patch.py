"""A new version, written as a list of changes to an earlier one or as a whole document."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.alias_generators import to_snake

from ledger.english import english
from plans.core.base.base_schema import AnyCase, BaseSchema, Count, Id, Many, shorthand
from plans.core.base.problems import InvalidDocument, Path, Problem, suggestion
from plans.core.cel import compiling
from plans.core.plan.document import Dependency, Document, StepSpec

_KEYS = {"insert": {"step"}, "replace": {"step"}, "cancel": {"id"}, "rewire": {"id", "depends_on"}, "set": {"field"}}
_SETTABLE = sorted(Document.model_fields.keys() - {"plan_id", "steps"})


class Operation(BaseSchema):
    synonyms = {"dependencies": "depends_on"}

    op: Annotated[Literal["insert", "replace", "cancel", "rewire", "set"], AnyCase]
    step: StepSpec | None = None
    id: Id | None = None
    depends_on: Many[Annotated[Dependency, shorthand("step", Dependency)]] | None = None
    field: Annotated[str, BeforeValidator(lambda name: to_snake(str(name)[:64]))] | None = None
    value: Any = None

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        given = self.model_fields_set - {"op"} - ({"value"} if self.op == "set" else set())
        if given != _KEYS[self.op]:
            raise ValueError(
                english("`{op}` takes exactly: {names}.").format(op=self.op, names=", ".join(sorted(_KEYS[self.op])))
            )
        if self.field is not None and self.field not in _SETTABLE:
            raise ValueError(
                english("'{field}' cannot be set. These can: {names}.").format(
                    field=self.field, names=", ".join(_SETTABLE)
                )
            )
        return self


class Proposal(BaseSchema):
    base_version: Count
    why: Annotated[str, Field(pattern=r"\S")]
    resolves: Many[str] = []
    plan: Document | None = None
    patch: Many[Operation] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.plan is None) == (self.patch is None):
            raise ValueError(english("Give either `plan`, a whole document, or `patch`, a list of changes."))
        return self

    @classmethod
    def parse(cls, data: Any, at: Path = ()) -> Self:
        return compiling.compiled(partial(super().parse, data, at))

    def document(self, base: Document) -> Document:
        if self.plan is None:
            return compiling.compiled(partial(apply, base, self.patch or []))
        if self.plan.plan_id not in (None, base.plan_id):
            raise InvalidDocument(
                Problem(
                    "schema",
                    english("This plan's id is '{plan_id}'.").format(plan_id=base.plan_id),
                    ("plan", "plan_id"),
                )
            )
        return self.plan.model_copy(update={"plan_id": base.plan_id})


def apply(base: Document, patch: list[Operation]) -> Document:
    """The patched document. Untouched steps stay the same objects, which lets later work skip them."""
    steps = {spec.id: spec for spec in base.steps}
    fields: dict[str, Any] = {}
    problems = []
    for index, operation in enumerate(patch):
        id, at = operation.step.id if operation.step else operation.id, ("patch", index)
        if id is None:
            try:
                name = str(operation.field)
                fields[name] = getattr(Document.parse({"goal": "-", "steps": [], name: operation.value}, at), name)
            except InvalidDocument as error:
                problems += error.problems
        elif operation.op == "insert" and id in steps:
            problems.append(
                Problem("duplicate_id", english("There is already a step '{id}'. Use `replace`.").format(id=id), at, id)
            )
        elif operation.op != "insert" and id not in steps:
            message = english("There is no step '{id}' to {op}.").format(id=id, op=operation.op) + suggestion(id, steps)
            problems.append(Problem("unknown_reference", message, at, id))
        elif operation.step:
            steps[id] = operation.step
        elif operation.op == "cancel":
            del steps[id]
        else:
            steps[id] = steps[id].model_copy(update={"depends_on": operation.depends_on, "input_artifacts": []})
    if problems:
        raise InvalidDocument(*problems)
    return base.model_copy(update={**fields, "steps": list(steps.values())})
