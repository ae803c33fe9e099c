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


class Unknown(NamedTuple):
    """A share that cannot be worked out. With no `per`, it may belong to any of the rule's totals."""

    cause: str
    per: str | None = None


class Match(NamedTuple):
    rule: PolicyRule
    why: str


def shares(rule: PolicyRule, calls: list[dict[str, Any]]) -> list[Share | Unknown]:
    """The share of each call, which is given as its `args` and `context`."""
    assert rule.sum
    found = [_share(rule.sum, *row) for row in expressions.evaluate_each([rule.sum, rule.per or "null"], calls)]
    if len(calls) > 1 and all(isinstance(share, Unknown) and share.per is None for share in found):
        # One call that runs out of time takes the whole batch with it.
        middle = len(calls) // 2
        return [*shares(rule, calls[:middle]), *shares(rule, calls[middle:])]
    return found


def matches(
    rules: list[PolicyRule], call: dict[str, Any], earlier: Callable[[PolicyRule, Share], Decimal | None]
) -> Iterator[Match]:
    for rule in rules:
        scope, detail = call, ""
        if rule.sum:
            (share,) = shares(rule, [call])
            if isinstance(share, Unknown):
                yield _in_doubt(rule, share.cause)
                continue
            before = earlier(rule, share)
            if before is None:
                yield _in_doubt(rule, f"{rule.sum} is not known for an earlier call, so neither is the total")
                continue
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


def _share(expression: str, value: Any, per: Any) -> Share | Unknown:
    if isinstance(per, cel.Error):
        return Unknown(value.message if isinstance(value, cel.Error) else per.message)
    key = digest(by_value(per))
    if isinstance(value, cel.Error):
        return Unknown(value.message, key)
    if type(value) not in (int, float):
        return Unknown(f"{expression} is not a number", key)
    return Share(abs(Decimal(str(value))), key)


def _in_doubt(rule: PolicyRule, cause: str) -> Match:
    return Match(rule, f"The rule could not be worked out for this call ({cause}), so it applies.")
