"""A plan's rules: success checks, constraints, checkpoint rules and preconditions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, TypedDict

from pydantic import ValidationInfo, field_validator, model_validator

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import patterns, sandbox
from plans.core.base.base_schema import AnyCase, BaseSchema, Id, Name
from plans.core.base.problems import Path
from plans.core.cel import compiling, expressions, interpreter
from plans.core.cel.expressions import Reads

Shown = Callable[[Any], Any]

MOST_ITEMS, LONGEST_ITEM = 100, 2000  # of those that fail a rule, since they are stored


class Rule(BaseSchema):
    variables: ClassVar[frozenset[str]] = frozenset({"facts", "steps", "args", "output"})

    id: Id | None = None
    text: str | None = None
    each: str | None = None
    check: str | None = None
    source: Annotated[Literal["planner", "user"], AnyCase] = "planner"

    @field_validator("each", "check")
    @classmethod
    def _compiles(cls, expression: str, info: ValidationInfo) -> str:
        # `each` is missing from the data when it did not compile itself.
        has_item = info.field_name == "check" and info.data.get("each", True)
        return expressions.require_compiles(expression, cls.variables | ({"item"} if has_item else set()))

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.each and not self.check:
            raise ValueError(english("`each` needs a `check` to test on every item."))
        if not (self.text or self.check or self.id):
            raise ValueError(english("A rule needs `text` or a `check`."))
        return self

    @property
    def name(self) -> str:
        return self.id or self.words

    @property
    def words(self) -> str:
        return self.text or self.check or self.id or ""

    @property
    def reads(self) -> Reads:
        return expressions.reads(self.check) | expressions.reads(self.each)


class SuccessCheck(Rule):
    variables = frozenset({"facts", "steps"})


class Precondition(Rule):
    """One with no `check` is words for the agent, which gets them with its claim."""

    variables = frozenset({"facts", "steps", "args"})


class Constraint(Rule):
    tool: Name | None = None

    def applies(self, tool: str | None, *, to_output: bool) -> bool:
        is_about_it = self.tool is None or patterns.covers(self.tool, tool)
        return bool(self.check) and is_about_it and ("output" in self.reads.variables) == to_output


class AddedConstraint(Constraint):
    """A constraint added in mid-run. It cannot read facts, because a planner could change them."""

    variables = frozenset({"steps", "args", "output"})

    @classmethod
    def parse(cls, data: Any, at: Path = ()) -> Self:
        return compiling.compiled(partial(super().parse, data, at))


class Issue(TypedDict):
    rule: str
    item: Any
    observed: Any


def reads_of(rules: Iterable[Rule]) -> Reads:
    return Reads(frozenset(path for rule in rules for path in rule.reads.paths))


def issues(rules: Iterable[Rule], scope: dict[str, Any], shown: Shown = lambda value: value) -> list[Issue]:
    """How the rules that have a check fail. One that errors, or is not exactly true, fails.

    Each value that the evidence quotes goes through `shown`.
    """
    found: list[Issue] = []
    for rule in rules:
        try:
            found += _issues(rule, {name: scope[name] for name in rule.reads.variables if name in scope}, shown)
        except sandbox.LimitExceeded as error:
            # The verdict is already a failure, and further rules could each cost as much again.
            return [*found, Issue(rule=rule.name, item=None, observed=_error(str(error)))]
    return found


def describe(found: list[Issue], tested: Iterable[Rule] = ()) -> str:
    names = {rule.id: f"{rule.id} (“{rule.text}”)" for rule in tested if rule.id and rule.text}
    lines = [_broken(names.get(issue["rule"], issue["rule"]), issue) for issue in found[:20]]
    if (more := len(found) - 20) > 0:
        lines.append(
            (english("and at least {more} more") if len(found) >= MOST_ITEMS else english("and {more} more")).format(
                more=more
            )
        )
    return "\n".join(lines)


def _issues(rule: Rule, scope: dict[str, Any], shown: Shown) -> list[Issue]:
    if not rule.check:
        return []
    if rule.each:
        outcome = sandbox.run(interpreter.failing_items, rule.each, rule.check, scope)
        failing = [(None, outcome)] if isinstance(outcome, interpreter.Error) else outcome
    else:
        ((result,),) = sandbox.run(interpreter.values, [rule.check], [scope])
        failing = [] if result is True else [(None, result)]
    return [
        Issue(
            rule=rule.name,
            item=_abridged(shown(item)),
            observed=_observed(rule.check, result, {**scope, "item": item}, shown),
        )
        for item, result in failing[:MOST_ITEMS]
    ]


def _abridged(item: Any) -> Any:
    text = canonical(item)
    return item if len(text) <= LONGEST_ITEM else f"{text[:LONGEST_ITEM]}…"


def _observed(check: str, result: Any, scope: dict[str, Any], shown: Shown) -> Any:
    """The evidence for a failure: the error, or else the small values that the check read."""
    if isinstance(result, interpreter.Error):
        return _error(str(shown(result.message)))
    if result is not False:
        return _error(
            english("the check gave {result}, not true or false").format(result=canonical(shown(result))[:100])
        )
    seen = {}
    for path in expressions.paths(check):
        value: Any = scope
        with suppress(KeyError, TypeError):
            for key in path.split("."):
                value = value[key]
            if len(canonical(value)) <= 300:
                seen[path] = shown(value)
    return seen or False


def _error(message: str) -> dict[str, str]:
    return {"error": message}


def _broken(rule: str, issue: Issue) -> str:
    item = None if issue["item"] is None else canonical(issue["item"])[:500]
    if issue["observed"] is False:
        return (
            english("{rule} does not hold for {item}").format(rule=rule, item=item)
            if item
            else english("{rule} does not hold").format(rule=rule)
        )
    cause = _observation(issue["observed"])
    return (
        english("{rule} does not hold for {item}: {cause!s}").format(rule=rule, item=item, cause=cause)
        if item
        else english("{rule} does not hold: {cause!s}").format(rule=rule, cause=cause)
    )


def _observation(observed: dict[str, Any]) -> str:
    return observed.get("error") or ", ".join(
        english("{field} is {value}").format(field=path, value=canonical(value)) for path, value in observed.items()
    )
