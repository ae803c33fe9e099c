"""An allowance's terms, and whether one more call stays inside them. The runtime and the verifier both ask here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from ledger.english import english
from plans.core.base import formatting, paths, patterns
from plans.core.base.base_schema import BaseSchema, Count, Name, Timeout
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.base.workspace import NOWHERE, Workspace, absolute
from plans.core.evaluation import binding, bounds
from plans.core.evaluation.bounds import Bound, Number
from plans.core.evaluation.masks import Masks, masks_in
from plans.core.policy.document import Policy

LONGEST_WHY = 2000
_EXACT = Context(prec=10_000)  # so that no sum of JSON numbers is rounded


def _positive(number: float) -> float:
    if number <= 0:
        raise ValueError(english("This should be more than 0."))
    return number


def _folder(text: str) -> str:
    if absolute(text) is None:
        raise ValueError(english("This should be the absolute path of a folder."))
    return text


Caps = dict[str, Annotated[Number, AfterValidator(_positive)]]


class AllowanceRequest(BaseSchema):
    """What an agent may ask for. `expires` counts from the first approval.

    One that is `standing` covers the agent's calls in any plan. With a `project`, it covers only calls made there.
    """

    tool: Name
    args: Annotated[dict[str, Bound], Field(max_length=200)] = {}
    max_calls: Count
    max_total: Caps = {}
    expires: Timeout
    why: Annotated[str, Field(max_length=LONGEST_WHY)] = ""
    standing: StrictBool = False
    project: Annotated[str, Field(max_length=paths.LONGEST), AfterValidator(_folder)] | None = None

    @model_validator(mode="after")
    def _totals_have_bounds(self) -> Self:
        for name in self.max_total.keys() - self.args.keys():
            raise ValueError(
                english("`max_total` names '{name}', which has no bound in `args` and so must be absent.").format(
                    name=name[:80]
                )
            )
        return self


class Terms(AllowanceRequest):
    """`delegable` lets the plans below this one draw on it. Only a person who decides can set it."""

    delegable: StrictBool = False

    @classmethod
    def of(cls, preview: Mapping[str, Any]) -> Self:
        return cls.parse({name: preview[name] for name in cls.model_fields if name in preview})

    def edited(self, changes: Mapping[str, Any]) -> Self:
        """Each key names an argument, to give it this bound or with null none, or else one of the other terms."""
        terms = self.in_full()
        for name, value in changes.items():
            if name in self.args or name not in type(self).model_fields:
                terms["args"][name] = value
            elif name == "args" and isinstance(value, dict):
                terms["args"] |= value
            elif name not in ("tool", "args"):
                terms[name] = value
            elif value != terms[name]:
                raise InvalidDocument(
                    Problem(
                        "schema", english("An edit cannot put that in place of `{name}`.").format(name=name), (name,)
                    )
                )
        return self.parse(terms | {"args": {name: bound for name, bound in terms["args"].items() if bound is not None}})

    def unmasked(self, masks: Masks) -> Self:
        """`masks` are those of the plan that holds the allowance."""
        given = {name: bound.as_json() for name, bound in self.args.items()}
        if (real := masks.unmasked(given)) is given:
            return self
        return self.model_copy(update={"args": {name: self.args[name].model_copy(update=real[name]) for name in real}})

    def in_full(self) -> dict[str, Any]:
        """`standing` and `project` are there only if they are set, so that stored terms keep their digests."""
        terms = self.model_dump(
            mode="json", exclude={name for name in ("standing", "project") if not getattr(self, name)}
        )
        return terms | {"args": {name: bound.as_json() for name, bound in self.args.items()}}

    @property
    def lacks_project(self) -> bool:
        """Whether it would mean something else in each project of its agent."""
        return self.standing and not self.project and any(bound.depends_on_project for bound in self.args.values())

    def in_project(self, project: str | None) -> Self:
        """As it is meant by someone who grants it in a plan with this project."""
        return self.model_copy(update={"project": project}) if project and self.lacks_project else self

    @property
    def by_argument(self) -> list[tuple[str, Bound, float | None]]:
        """Each argument with its bound, and its total if it has one."""
        return [(name, bound, self.max_total.get(name)) for name, bound in self.args.items()]

    @property
    def summary(self) -> str:
        calls = (
            english("1 call")
            if self.max_calls == 1
            else english("up to {max_calls:,} calls").format(max_calls=self.max_calls)
        )
        if self.standing:
            return english("Allow {calls!s} to {tool} in any of the agent's plans, for {duration!s}").format(
                calls=calls, tool=self.tool, duration=formatting.duration(self.expires)
            )
        return english("Allow {calls!s} to {tool}, for {duration!s}").format(
            calls=calls, tool=self.tool, duration=formatting.duration(self.expires)
        )


class Outside(NamedTuple):
    """Why an allowance does not cover a call. `about` is an argument or a rule, if the code speaks of one."""

    code: str
    about: str = ""

    def __str__(self) -> str:
        return _OUTSIDE[self.code].format(name=f"“{self.about}”")


_OUTSIDE = {
    "bound": english("The argument {name} is outside its bound."),
    "command": english("The command {name} is under no allowance, and needs a person."),
    "absent": english("The argument {name} has a bound, and the call leaves it out."),
    "unbound": english("The argument {name} has no bound, so it must be absent."),
    "uncountable": english("The argument {name} has a total, and is not a number here."),
    "max_total": english("It would take the total of {name} past its cap."),
    "project": english("It is for calls made inside another project."),
    "refused_before": english("A person rejected, edited or revoked this same call in one of the agent's plans."),
    "max_calls": english("All its calls have been used."),
    "ended": english("It has ended."),
    "authority": english("Its approvers, or the ways in which they approve, are not enough for this call."),
    "rule": english("The rule {name} takes no allowances."),
    "approval": english("The plan itself asks for approval of this step."),
    "flag": english("The call carries a warning, which a person must see."),
    "edited": english("A person edited this call."),
    "revoked": english("A person revoked this same call."),
    "undo": english("The call would undo an effect."),
    "sent_before": english("This same call was sent before, so a person must see it."),
}


@dataclass(frozen=True)
class Drawn:
    """What has been used of an allowance. Nothing is ever given back."""

    calls: int = 0
    totals: Mapping[str, Decimal] = field(default_factory=dict)

    def total(self, name: str) -> Decimal:
        return self.totals.get(name, Decimal(0))

    def plus(self, terms: Terms, args: Mapping[str, Any]) -> "Drawn":
        totals = {name: _EXACT.add(self.total(name), bounds.exact(args[name]).copy_abs()) for name in terms.max_total}
        return Drawn(self.calls + 1, totals)

    def left(self, terms: Terms, name: str) -> Decimal:
        return _EXACT.subtract(bounds.exact(terms.max_total[name]), self.total(name))

    def uses_up(self, terms: Terms) -> bool:
        return self.calls >= terms.max_calls or any(self.left(terms, name) <= 0 for name in terms.max_total)


def is_for_project(terms: Terms, workspace: Workspace) -> bool:
    if terms.project:
        return workspace.root == absolute(terms.project) and workspace.is_in_project
    return not (workspace.folder and terms.lacks_project)


def outside_bounds(terms: Terms, args: Mapping[str, Any], workspace: Workspace = NOWHERE) -> Outside | None:
    if not is_for_project(terms, workspace):
        return Outside("project")
    if (name := bounds.passed(terms.args, args, workspace, terms.tool)) is not None:
        return Outside("unbound" if name not in terms.args else "bound" if name in args else "absent", name)
    return next(
        (Outside("uncountable", name) for name in terms.max_total if not bounds.is_number(args.get(name))), None
    )


def overdrawn(terms: Terms, drawn: Drawn, args: Mapping[str, Any]) -> Outside | None:
    """Of one more call, which is inside the bounds."""
    if drawn.calls >= terms.max_calls:
        return Outside("max_calls")
    after = drawn.plus(terms, args)
    passed = (name for name in terms.max_total if after.left(terms, name) < 0 or drawn.left(terms, name) == 0)
    return next((Outside("max_total", name) for name in passed), None)


def not_permitted(policy: Policy, terms: Terms) -> str | None:
    """Why the policy does not let a plan hold this allowance, if it does not."""
    tool = policy.tool(terms.tool)
    if tool.allowances is None:
        return english("The policy gives no allowances for '{tool}'.").format(tool=terms.tool)
    if patterns.is_pattern(terms.tool):
        return english("An allowance is for one tool, and not for a pattern.")
    if terms.max_calls > tool.allowances.max_calls:
        return english("The policy lets an allowance for '{tool}' hold at most {max_calls:,} calls.").format(
            tool=terms.tool, max_calls=tool.allowances.max_calls
        )
    longest = tool.allowances.standing if terms.standing else tool.allowances.expires
    if longest is None:
        return english("The policy gives no standing allowances for '{tool}'.").format(tool=terms.tool)
    if terms.expires > longest:
        return english("The policy lets such an allowance for '{tool}' last at most {duration!s}.").format(
            tool=terms.tool, duration=formatting.duration(longest)
        )
    if terms.standing and masks_in(terms.in_full()["args"]):
        return english("A standing allowance cannot name a secret, since it outlives the plan that keeps it.")
    for name in tool.secret:
        if name in terms.max_total or not terms.args.get(name, bounds.ANY).any:
            return english("'{name}' is a secret, so its only bound is {{any: true}}.").format(name=name)
    return None


def withdrawn_by(before: Policy, after: Policy, terms: Terms) -> str | None:
    """Why this change of policy ends an allowance, if it does."""
    if binding.run_hash(before.tool(terms.tool)) != binding.run_hash(after.tool(terms.tool)):
        return not_permitted(after, terms) or english("The policy changed how its calls are made.")
    return not_permitted(after, terms)
