"""Which of the policy's rules apply to a call. A rule that cannot be worked out applies."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from ledger.canonical import digest
from ledger.english import english
from plans.core.base import formatting
from plans.core.cel import expressions, interpreter
from plans.core.evaluation.binding import by_value
from plans.core.policy.document import PolicyRule

IN_PLAN, IN_TREE = english("in this plan"), english("in this tree of plans")
AMONG_LONE_CALLS = english("of the agent's calls with no run in the last day")


class Share(NamedTuple):
    """What one call adds to a rule's running total, and to which of the totals that `per` keeps."""

    amount: Decimal
    per: str


class Unknown(NamedTuple):
    """A share that cannot be worked out. With no `per`, it may belong to any of the rule's totals."""

    cause: str
    per: str | None = None


class RunningTotal(NamedTuple):
    """A call's share of a total, and what earlier calls have added to that, if it is known."""

    share: Share | Unknown
    before: Decimal | None
    span: str | None = IN_PLAN  # what the total covers, if the rule has no window; None if it may not be shown


class Match(NamedTuple):
    rule: PolicyRule
    why: str
    is_in_doubt: bool = False


def values_of(preview: dict[str, Any]) -> dict[str, Any]:
    """A call, as rules read it."""
    parts = {part: preview.get(part, {}) for part in ("context", "workspace")}
    origins = {"origins": preview["origins"]} if "origins" in preview else {}
    return {"args": preview["args"], "on_behalf_of": preview.get("on_behalf_of", ""), **parts, **origins}


def shares(rule: PolicyRule, calls: list[dict[str, Any]]) -> list[Share | Unknown]:
    """The share of each call, which is given as its `args` and `context`."""
    assert rule.sum
    rows = expressions.evaluate_apart([rule.sum, *filter(None, [rule.per])], _with_values(rule, calls))
    return [_share(rule.sum, *row) for row in rows]


def matches(
    rules: list[PolicyRule],
    call: dict[str, Any],
    earlier: Callable[[PolicyRule, Share], Decimal | None],
    span: Callable[[PolicyRule], str | None] = lambda rule: IN_PLAN,
) -> Iterator[Match]:
    for rule in rules:
        standing = None
        if rule.sum:
            (share,) = shares(rule, [call])
            standing = RunningTotal(share, earlier(rule, share) if isinstance(share, Share) else None, span(rule))
        yield from filter(None, match_each(rule, [call], [standing]))


def match_each(
    rule: PolicyRule, calls: list[dict[str, Any]], standings: list[RunningTotal | None]
) -> list[Match | None]:
    """One rule for many calls, in one trip to the sandbox. Each has a standing if the rule has a `sum`."""
    found: list[Match | None] = [None] * len(calls)
    scopes = {}
    for at, (call, standing) in enumerate(zip(calls, standings, strict=True)):
        if standing is None:
            scopes[at] = call
        elif isinstance(standing.share, Unknown):
            found[at] = _in_doubt(rule, standing.share.cause)
        elif standing.before is None:
            found[at] = _in_doubt(rule, _why_no_total(rule))
        else:
            scopes[at] = {**call, "total": float(standing.before + standing.share.amount)}
    asked = _with_values(rule, list(scopes.values()))
    rows = expressions.evaluate_apart([rule.when], asked) if rule.when else [[True]] * len(scopes)
    words = rule.words or (
        english("It applies when {when}.").format(when=rule.when)
        if rule.when
        else english("It applies to every such call.")
    )
    for at, (holds,) in zip(scopes, rows, strict=True):
        if holds is True:
            found[at] = Match(rule, f"{words.rstrip('.')}.{_total_in_words(rule, standings[at])}")
        elif holds is not False:
            found[at] = _in_doubt(
                rule, holds.message if isinstance(holds, interpreter.Error) else english("it is neither true nor false")
            )
    return found


def _with_values(rule: PolicyRule, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**call, "values": rule.values} for call in calls] if rule.values else calls


def _why_no_total(rule: PolicyRule) -> str:
    if "context" in rule.share_reads.variables:
        return (
            english(
                "an earlier call lacks the context that its total reads, as it does if it is older than "
                "the lookup, for up to {duration!s}"
            ).format(duration=formatting.duration(rule.window))
            if rule.window
            else english(
                "an earlier call lacks the context that its total reads, as it does if it is older than the lookup"
            )
        )
    return english("{names} is not known for an earlier call, so neither is the total").format(
        names=" or ".join(filter(None, [rule.sum, rule.per]))
    )


def _total_in_words(rule: PolicyRule, standing: RunningTotal | None) -> str:
    if standing is None or standing.before is None or isinstance(standing.share, Unknown):
        return ""
    if standing.span is None:
        return " " + english("The total may include other teams' calls, so it is not shown.")
    before, now = standing.before, standing.share.amount
    span = (
        english("over the last {duration!s}").format(duration=formatting.duration(rule.window))
        if rule.window
        else standing.span
    )
    total, earlier, added = (formatting.number(each) for each in (before + now, before, now))
    return (
        (
            " "
            + english("This call brings the total {span!s} to {total}: {earlier} earlier and {added} now.").format(
                span=span, total=total, earlier=earlier, added=added
            )
        )
        if before
        else (" " + english("This call brings the total {span!s} to {total}.").format(span=span, total=total))
    )


def _share(expression: str, value: Any, per: Any = None) -> Share | Unknown:
    if isinstance(per, interpreter.Error):
        return Unknown(value.message if isinstance(value, interpreter.Error) else per.message)
    key = digest(by_value(per))
    if isinstance(value, interpreter.Error):
        return Unknown(value.message, key)
    if type(value) not in (int, float):
        return Unknown(english("{expression} is not a number").format(expression=expression), key)
    return Share(abs(Decimal(str(value))), key)


def _in_doubt(rule: PolicyRule, cause: str) -> Match:
    return Match(
        rule,
        english("The rule could not be worked out for this call ({cause!s}), so it applies.").format(cause=cause),
        is_in_doubt=True,
    )
