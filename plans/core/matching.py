"""Which of the policy's rules apply to a call. A rule that cannot be worked out applies."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from ledger.canonical import digest
from plans.core import cel, expressions, wording
from plans.core.binding import by_value
from plans.core.policy import PolicyRule


class Share(NamedTuple):
    """What one call adds to a rule's running total, and to which of the totals that `per` keeps."""

    amount: Decimal
    per: str


class Match(NamedTuple):
    rule: PolicyRule
    why: str


def shares(rule: PolicyRule, calls: list[dict[str, Any]]) -> list[Share | cel.Error]:
    """The share of each call, which is given as its `args` and `context`."""
    assert rule.sum
    return [_share(rule.sum, *row) for row in expressions.evaluate_each([rule.sum, rule.per or "null"], calls)]


def matches(
    rules: list[PolicyRule], call: dict[str, Any], earlier: Callable[[PolicyRule, Share], Decimal]
) -> Iterator[Match]:
    for rule in rules:
        scope, detail = call, ""
        if rule.sum:
            (share,) = shares(rule, [call])
            if isinstance(share, cel.Error):
                yield _in_doubt(rule, share.message)
                continue
            before = earlier(rule, share)
            scope = {**call, "total": float(before + share.amount)}
            span = f"over the last {wording.duration(rule.window)}" if rule.window else "in this plan"
            detail = f" This call brings the total {span} to {wording.number(before + share.amount)}" + (
                f": {wording.number(before)} earlier and {wording.number(share.amount)} now." if before else "."
            )
        (holds,) = expressions.evaluate([rule.when], scope) if rule.when else (True,)
        if holds is True:
            words = rule.text or (f"It applies when {rule.when}" if rule.when else "It applies to every such call")
            yield Match(rule, f"{words.rstrip('.')}.{detail}")
        elif holds is not False:
            yield _in_doubt(rule, holds.message if isinstance(holds, cel.Error) else "it is neither true nor false")


def _share(expression: str, value: Any, per: Any) -> Share | cel.Error:
    for result in (value, per):
        if isinstance(result, cel.Error):
            return result
    if type(value) not in (int, float):
        return cel.Error(f"{expression} is not a number")
    return Share(abs(Decimal(str(value))), digest(by_value(per)))


def _in_doubt(rule: PolicyRule, cause: str) -> Match:
    return Match(rule, f"The rule could not be worked out for this call ({cause}), so it applies.")
