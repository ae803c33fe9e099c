"""Checking each standing allowance across all the plans that drew on it, which no one plan's export can do."""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal

from ledger.canonical import digest
from ledger.chain import Chain
from ledger.errors import Broken
from plans.core.evaluation.allowance_terms import Drawn
from plans.core.verify.allowed_calls import AllowanceRecord, AllowedCalls


class StandingUse:
    def __init__(self) -> None:
        # By holder and allowance, what each plan says that it drew.
        self._uses: defaultdict[tuple[str, int], dict[str, AllowanceRecord]] = defaultdict(dict)

    def note(self, chain: Chain) -> None:
        for id, record in _allowances(chain).items():
            if record.holder and record.terms.standing:
                self._uses[record.holder, id][str(chain.stream)] = record

    def check(self, verified: Callable[[str], Chain | None]) -> None:
        """`verified` reads a holder's stream as it is now, when it has every call that was noted. Raises Broken."""
        for (holder, id), uses in self._uses.items():
            if _is_overdrawn(list(uses.values())):
                raise Broken(f"Allowance {id}", "the calls of its agent's plans together overdrew it.")
            chain = verified(holder)
            if chain and chain.purged:
                continue
            held, calls = _allowances(chain).get(id) if chain else None, defaultdict(list)
            for draw in held.shared if held else ():
                calls[draw[0]].append(draw)
            for plan, use in uses.items():
                if not (held and _is_same(use, held) and calls[plan][: len(use.shared)] == use.shared):
                    raise Broken(f"The stream of {plan}", f"its use of allowance {id} is not what {holder} records.")


def _allowances(chain: Chain) -> dict[int, AllowanceRecord]:
    return chain.check.allowances if isinstance(chain.check, AllowedCalls) else {}


def _is_overdrawn(uses: list[AllowanceRecord]) -> bool:
    terms = uses[0].terms
    totals = {name: sum((use.own.totals.get(name, Decimal(0)) for use in uses), Decimal(0)) for name in terms.max_total}
    whole = Drawn(sum(use.own.calls for use in uses), totals)
    return whole.calls > terms.max_calls or any(whole.left(terms, name) < 0 for name in terms.max_total)


def _is_same(use: AllowanceRecord, held: AllowanceRecord) -> bool:
    terms = {digest(each.terms.in_full() | {"why": ""}) for each in (use, held)}
    is_same = len(terms) == 1 and (use.agent, use.expires_at) == (held.agent, held.expires_at)
    return is_same and use.allowed_by <= held.approvers
