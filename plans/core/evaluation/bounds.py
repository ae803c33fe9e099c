"""The bounds of an allowance's arguments. They are data, so that a page can say them and a verifier can check them."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import takewhile
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import paths, shell
from plans.core.base.base_schema import BaseSchema, Many
from plans.core.base.workspace import NOWHERE, Workspace
from plans.core.evaluation import secret_refs

MOST_CHOICES = 500
Kind = Literal["equals", "one_of", "range", "under", "commands", "reads_under", "any"]


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def exact(number: float) -> Decimal:
    """The decimal that was written."""
    return Decimal(str(number))


def _number(value: Any) -> Any:
    if not is_number(value) or not exact(value).is_finite():
        raise ValueError(english("This should be a number."))
    return value


def _root(text: str) -> str:
    if not paths.is_root(text):
        raise ValueError(english("This should be a plain path, or a URL with no query and no user name."))
    return text


def _run(text: str) -> str:
    if not shell.run_of_words(text):
        raise ValueError(
            english("This should be the first words of one command, such as `git status`, with no pattern.")
        )
    return text


Number = Annotated[int | float, PlainValidator(_number, json_schema_input_type=float)]
_Some = Field(min_length=1, max_length=MOST_CHOICES)


class Bound(BaseSchema):
    """One of `equals`, `one_of`, `min` and `max`, `under`, `commands`, `reads_under` and `any`."""

    equals: Any = None
    one_of: Annotated[list[Any], _Some] | None = None
    min: Number | None = None
    max: Number | None = None
    under: Annotated[str, AfterValidator(_root)] | None = None
    commands: Annotated[Many[Annotated[str, Field(max_length=2000), AfterValidator(_run)]], _Some] | None = None
    reads_under: Annotated[str, AfterValidator(_root)] | None = None
    any: Literal[True] | None = None

    @model_validator(mode="before")
    @classmethod
    def _null_is_a_value(cls, data: Any) -> Any:
        return {"one_of": [None]} if data == {"equals": None} else data

    @model_validator(mode="before")
    @classmethod
    def _starts_at_zero(cls, data: Any) -> Any:
        """Whoever allows refunds up to 20 does not mean one of minus a million."""
        is_up_to = isinstance(data, dict) and is_number(data.get("max")) and data["max"] >= 0
        return {**data, "min": 0} if is_up_to and data.get("min") is None else data

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if len({"range" if key in ("min", "max") else key for key in self.model_fields_set}) != 1:
            raise ValueError(
                english("Give exactly one of equals, one_of, min and max, under, commands, reads_under, any.")
            )
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(english("`min` is more than `max`, so no number fits."))
        return self

    @property
    def kind(self) -> Kind:
        kinds: tuple[Kind, ...] = ("equals", "one_of", "under", "commands", "reads_under", "any")
        return next((kind for kind in kinds if kind in self.model_fields_set), "range")

    @property
    def choices(self) -> list[Any]:
        return [self.equals] if self.kind == "equals" else self.one_of or []

    @property
    def is_of_commands(self) -> bool:
        return self.kind in ("commands", "reads_under")

    @property
    def depends_on_project(self) -> bool:
        return self.is_of_commands or paths.is_relative(self.under or "")

    def admits(self, value: Any, workspace: Workspace = NOWHERE, *, is_patch: bool = False) -> bool:
        if self.any or secret_refs.is_handle(value):
            return bool(self.any)
        if self.under is not None:
            named = (paths.patched_files(value) if is_patch else [value]) if isinstance(value, str) else []
            return bool(named) and all(workspace.is_under(path, self.under) for path in named)
        if self.is_of_commands:
            return isinstance(value, str) and self._admits_line(value, workspace)
        if self.kind == "range":
            is_above = is_number(value) and (self.min is None or value >= self.min)
            return is_above and (self.max is None or value <= self.max)
        return any(_is_same(value, choice) for choice in self.choices)

    def covers(self, command: shell.Command, workspace: Workspace) -> bool:
        """Whether it is one of `commands`. In a workspace it must stay in the project, but for the paths listed."""
        root = workspace.root or workspace.start
        if self.reads_under is not None:
            top, outside = workspace.top_of(self.reads_under), command.places_outside(root)
            return command.only_reads and all(place and top and place.is_in(top) for place in outside)
        runs = [run for text in self.commands or () if (run := shell.run_of_words(text))]
        if not workspace.folder and any(map(command.begins_with, runs)):
            return True
        return any((command.begins_with(r) or command.amounts_to(r)) and command.stays_in(root, r) for r in runs)

    def _admits_line(self, line: str, workspace: Workspace) -> bool:
        try:
            commands = shell.read_line(line, workspace)
        except shell.NotUnderstood:
            return False
        others = [command for command in commands if not self.covers(command, workspace)]
        return len(others) < len(commands) and all(command.activates_environment for command in others)


ANY = Bound(any=True)


def passed(
    bounds: Mapping[str, Bound], args: Mapping[str, Any], workspace: Workspace = NOWHERE, tool: str = ""
) -> str | None:
    """The first argument that is outside its bound, or that has none.

    Only `any` admits an absent one: the tool would use a default, which could be anything.
    """
    for name, bound in bounds.items():
        if not (bound.admits(args[name], workspace, is_patch=tool == paths.PATCH_TOOL) if name in args else bound.any):
            return name
    return next((name for name in args if name not in bounds), None)


def narrowest(calls: Sequence[Mapping[str, Any]], shell_lines: Collection[str] = ()) -> dict[str, Bound]:
    """The narrowest bounds of the usual kinds that admit these calls. `shell_lines` names arguments that are such."""
    names = dict.fromkeys(name for args in calls for name in args)
    return {
        name: fitting([args[name] for args in calls], is_shell=name in shell_lines)
        if all(name in args for args in calls)
        else ANY
        for name in names
    }


def fitting(values: Sequence[Any], *, is_shell: bool = False) -> Bound:
    distinct = list({canonical(value): value for value in values}.values())
    if any(map(secret_refs.is_handle, distinct)):
        return ANY
    if all(map(is_number, distinct)):
        return Bound(min=min(distinct), max=max(distinct))
    if all(isinstance(value, str) for value in distinct):
        if is_shell and (runs := _runs_of(distinct)):
            return Bound(commands=runs)
        if not is_shell and len(distinct) > 1 and (root := paths.common_root(distinct)) and paths.is_root(root):
            return Bound(under=root)
    if len(distinct) == 1:
        return Bound(equals=distinct[0])
    return Bound(one_of=distinct) if len(distinct) <= MOST_CHOICES else ANY


def _runs_of(lines: list[str]) -> list[str] | None:
    try:
        commands = [command for line in lines for command in shell.read_line(line)]
    except shell.NotUnderstood:
        return None
    beginnings = (takewhile(lambda word: not word.expands, command.written) for command in commands)
    runs = list(dict.fromkeys(shlex.join(word.text for word in words) for words in beginnings))
    return runs if len(runs) <= MOST_CHOICES and all(len(run) <= 2000 for run in runs) else None


def _is_same(one: Any, other: Any) -> bool:
    """As JSON sees it: 1 is 1.0, and is neither true nor "1"."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return (type(one) is type(other) or (is_number(one) and is_number(other))) and bool(one == other)
