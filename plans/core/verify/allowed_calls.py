"""Checking, from streams alone, that each call under an allowance was inside its bounds, count, total and time."""

import json
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from ledger.canonical import digest
from ledger.chain import Chain
from ledger.errors import Broken
from plans.core.base.problems import InvalidDocument
from plans.core.base.workspace import Workspace
from plans.core.evaluation import binding, bounds
from plans.core.evaluation.allowance_terms import Drawn, Terms, outside_bounds, overdrawn
from plans.core.evaluation.masks import masks_in
from plans.core.verify import shared_lines
from plans.core.verify.authority import Authority, People
from plans.core.verify.evidence import Evidence
from plans.core.verify.shared_lines import draws_of

_ENDINGS = {"gate.rejected", "gate.expired", "gate.void"}
_PLAN_ENDINGS = {"plan.succeeded", "plan.failed", "plan.cancelled"}
_WATCHED = {"gate.opened", "gate.decided", "gate.approved", "attempt.started", "allowance.inherited", "allowance.drawn"}
_WATCHED |= {"delegation.accepted"}


@dataclass(slots=True)
class AllowanceRecord:
    terms: Terms
    holder: str | None = None  # the plan that holds it, if this one does not
    agent: str | None = None  # whose it is, if it is a standing one
    approvers: set[str] = field(default_factory=set)
    expires_at: datetime | None = None  # once it is granted
    ended_at: datetime | None = None
    drawn: Drawn = field(default_factory=Drawn)
    own: Drawn = field(default_factory=Drawn)  # by this plan alone
    shared: list[tuple[str, str, str]] = field(default_factory=list)  # a child, its call, and the call's amounts
    allowed_by: set[str] = field(default_factory=set)

    def lapse(self, at: datetime) -> str | None:
        if self.expires_at is None:
            return "no person had granted it."
        if self.ended_at and at >= self.ended_at:
            return "it had ended."
        return "its time was up." if at >= self.expires_at else None


class AllowedCalls:
    """Of one stream. A child's has the terms that it inherited, and a parent's the amounts that its children drew.

    It also has `authority` check the people behind each allowance, and behind every other gate.
    """

    def __init__(self, people: People | None = None) -> None:
        self.checked, self.authority = 0, Authority(people)
        self._evidence = Evidence()
        self.allowances: dict[int, AllowanceRecord] = {}
        self.unchecked = Counter[tuple[int, str]]()  # by allowance and argument, the calls with a mask in the way
        self._agents: list[str] = []  # its own, after those above it
        self._tried: dict[str, set[tuple[int, str]]] = {}  # by step, what its present run of attempts has drawn

    def objection(self, event: dict[str, Any], data_text: str) -> str | None:
        """Take note of the event. Returns what is wrong with it, if anything."""
        cause = self._overstep(event, data_text) or self.authority.objection(event, data_text)
        return cause or self._evidence.objection(event, data_text)

    def _overstep(self, event: dict[str, Any], data_text: str) -> str | None:
        type = event["type"]
        if type == "version.proposed" and not self._agents:
            self._agents = [event["actor"]]
        if not (type in _WATCHED or (self.allowances and type in _ENDINGS | _PLAN_ENDINGS)):
            return None
        if type == "attempt.started" and event["attempt"] == 1:
            self._tried.pop(event["step"], None)
        data, at = json.loads(data_text), datetime.fromisoformat(event["at"])
        try:
            return self._follow(type, event, data, at)
        except InvalidDocument:
            return "its terms are not those of an allowance."

    def _follow(self, type: str, event: dict[str, Any], data: dict[str, Any], at: datetime) -> str | None:
        if type in _PLAN_ENDINGS:
            for allowance in self.allowances.values():
                allowance.ended_at = allowance.ended_at or at
        elif type == "delegation.accepted":
            self._agents = [*data["chain"], event["actor"]]
        elif type == "allowance.inherited":
            cause = self._inherited(data)
            return cause and f"allowance {data['allowance']} {cause}"
        elif type == "allowance.drawn":
            cause = self._drawn_below(data)
            return cause and f"{data['child']} drew on allowance {data['allowance']}, though {cause}"
        elif type == "attempt.started":
            for draw in draws_of(data):
                if cause := self._started(event, draw, at):
                    return f"{event['step']} was started under allowance {draw['allowance']}, though {cause}"
            self.checked += "allowance" in data
        elif data["kind"] == "allowance":
            self._follow_gate(type, event["actor"], data, at)
        return None

    def _inherited(self, data: dict[str, Any]) -> str | None:
        terms, expires_at = _as_granted(data["terms"]), datetime.fromisoformat(data["expires_at"])
        self.allowances.setdefault(
            data["allowance"], AllowanceRecord(terms, data["holder"], data.get("agent"), expires_at=expires_at)
        )
        if not (terms.delegable or (terms.standing and len(self._agents) == 1)):
            return "is not for the plans below."
        if terms.standing:
            granted_at = min(datetime.fromisoformat(approval["at"]) for approval in data["approvals"])
            if expires_at > granted_at + timedelta(seconds=terms.expires):
                return "is said to last for longer than its terms."
            return None if data["agent"] in self._agents else "is another agent's."
        return None

    def _follow_gate(self, type: str, actor: str, data: dict[str, Any], at: datetime) -> None:
        if type == "gate.opened":
            self.allowances.setdefault(
                data["gate"], AllowanceRecord(_as_granted(data["preview"]), agent=data["preview"].get("agent"))
            )
        allowance = self.allowances[data["gate"]]
        if type == "gate.decided" and data["decision"] == "approve":
            allowance.approvers.add(actor)
        elif type == "gate.approved" and allowance.approvers:
            allowance.expires_at = allowance.expires_at or at + timedelta(seconds=allowance.terms.expires)
        elif type in _ENDINGS:
            allowance.ended_at = allowance.ended_at or at

    def _started(self, event: dict[str, Any], data: dict[str, Any], at: datetime) -> str | None:
        allowance, args, approver_names = self.allowances.get(data["allowance"]), data["args"], set(data["allowed_by"])
        if allowance is None:
            return "no such allowance is on record."
        if cause := "it had ended." if allowance.ended_at else allowance.lapse(at):
            return cause
        if data["tool"] != allowance.terms.tool:
            return f"that is for the tool {allowance.terms.tool}."
        if not approver_names or not (allowance.holder or approver_names <= allowance.approvers):
            return "those who are said to have allowed it had not approved it."
        if any(len(approver_names) < requirement["quorum"] for requirement in data["requires"]):
            return "the call needed more people than had approved it."
        masked = _behind_masks(allowance.terms, args)
        terms = allowance.terms.model_copy(update={"args": allowance.terms.args | dict.fromkeys(masked, bounds.ANY)})
        if "line" in data and data["line"]["argument"] not in masked:
            if cause := shared_lines.objection(terms, data):
                return cause
        elif outside := outside_bounds(terms, args, Workspace.of(data)):
            return _lowered(str(outside))
        self.unchecked.update((data["allowance"], name) for name in masked)
        tried, key = self._tried.setdefault(event["step"], set()), (data["allowance"], binding.call_hash(data))
        if key not in tried:
            if cause := _draw(allowance, args) or (_catch_up(allowance, data["used"]) if allowance.holder else None):
                return cause
            tried.add(key)
            if allowance.holder:
                allowance.own = allowance.own.plus(allowance.terms, args)
                amounts = {name: args[name] for name in allowance.terms.max_total}
                allowance.shared.append((event["stream"], data["digest"], digest(amounts)))
        allowance.allowed_by |= approver_names
        return None

    def _drawn_below(self, data: dict[str, Any]) -> str | None:
        allowance = self.allowances.get(data["allowance"])
        if allowance is None or allowance.holder or not (allowance.terms.delegable or allowance.terms.standing):
            return "this plan holds no such allowance for the plans below."
        allowance.shared.append((data["child"], data["call"], digest(data["amounts"])))
        return allowance.lapse(datetime.fromisoformat(data["at"])) or _draw(allowance, data["amounts"])


def check_shared(chains: Collection[Chain]) -> int:
    """Hold what each child says that it inherited and drew against the holder's stream, if both are here whole.

    Returns how many attempts the streams have under allowances.
    """
    by_name = {
        str(each.stream): each.check for each in chains if isinstance(each.check, AllowedCalls) and not each.purged
    }
    for name, calls in by_name.items():
        for id, own in calls.allowances.items():
            if own.holder is None:
                children = {
                    child for child, *_ in own.shared if child in by_name and id not in by_name[child].allowances
                }
                for child in sorted(children):
                    raise Broken(f"The stream of {child}", f"it has no call under allowance {id}, and {name} has one.")
            elif own.holder in by_name and not _agree(name, own, by_name[own.holder].allowances.get(id)):
                raise Broken(f"The stream of {name}", f"its use of allowance {id} is not what {own.holder} records.")
    for chain in chains:
        if isinstance(chain.check, AllowedCalls):
            _check_borrowed(str(chain.stream), chain.check.authority, {} if chain.purged else by_name)
    return sum(calls.checked for calls in by_name.values())


def unchecked_bounds(chains: Iterable[Chain]) -> Iterator[str]:
    """A sentence for each bound that a mask kept from being checked."""
    for chain in chains:
        for (id, name), count in chain.check.unchecked.items() if isinstance(chain.check, AllowedCalls) else ():
            calls = "1 call" if count == 1 else f"{count:,} calls"
            bound = f"the bound on {name!r} of allowance {id}"
            yield f"Not checked, because a secret is masked: {bound}, for {calls} of {chain.stream}."


def _behind_masks(terms: Terms, args: dict[str, Any]) -> list[str]:
    """The arguments whose bound only the real values can settle. Equal masks stand for equal values."""
    return [
        name
        for name, bound in terms.args.items()
        if name in args
        and not (bound.any or (bound.choices and bound.admits(args[name])))
        and masks_in([args[name], bound.as_json()])
    ]


def _check_borrowed(child: str, authority: Authority, holders: dict[str, AllowedCalls]) -> None:
    for holder, id, needed, counted in authority.borrowed:
        if holder in holders and (gate := holders[holder].authority.gates.get(id)):
            cause = authority.shortfall(gate, needed, counted, 0)
        else:
            cause = f"its approvals are in the stream of {holder}. Export the tree." if authority.wants_proof else None
        if cause:
            raise Broken(f"The stream of {child}", f"a call was started under allowance {id}, though {cause}")


def _agree(child: str, inherited: AllowanceRecord, held: AllowanceRecord | None) -> bool:
    return (
        held is not None
        and digest(held.terms.in_full() | {"why": ""}) == digest(inherited.terms.in_full())
        and held.expires_at == inherited.expires_at
        and inherited.allowed_by <= held.approvers
        and [draw for draw in held.shared if draw[0] == child] == inherited.shared
    )


def _draw(allowance: AllowanceRecord, args: dict[str, Any]) -> str | None:
    if outside := overdrawn(allowance.terms, allowance.drawn, args):
        return _lowered(str(outside))
    allowance.drawn = allowance.drawn.plus(allowance.terms, args)
    return None


def _catch_up(allowance: AllowanceRecord, used: dict[str, Any]) -> str | None:
    """A child's stream does not have the calls of other plans, only what all had come to with each of its own."""
    terms, own = allowance.terms, allowance.drawn
    whole = Drawn(used["calls"], {name: Decimal(used["totals"][name]) for name in terms.max_total})
    if whole.calls < own.calls or any(whole.total(name) < own.total(name) for name in terms.max_total):
        return "more had been drawn than it says."
    allowance.drawn = whole
    is_over = whole.calls > terms.max_calls or any(whole.left(terms, name) < 0 for name in terms.max_total)
    return "that overdrew it." if is_over else None


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _as_granted(recorded: dict[str, Any]) -> Terms:
    """Up to 0.2.0 a range with no `min` had no lower end. Every later one is recorded with its `min`."""
    args = {
        name: {"min": -sys.float_info.max, **bound} if "max" in bound else bound
        for name, bound in recorded["args"].items()
    }
    return Terms.of(recorded | {"args": args})
