"""Checking, from a stream alone, that different people met each gate's requirements, and what their passkeys signed."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ledger import assertions
from ledger.canonical import digest
from ledger.chain import EXPORT_END
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Approver, Requirement
from plans.core.verify.shared_lines import draws_of

Memberships = Mapping[str, list[str] | None]  # each person who was counted, with their groups if those are on record


class People(NamedTuple):
    """The `owners` of public keys, as they are known apart from the server."""

    owners: Mapping[str, str]
    allows_unsigned: bool = False


class Approval(NamedTuple):
    via: str
    auth_method: str
    key: str | None  # the fingerprint of the passkey that signed it
    is_proven: bool  # by one of the people's keys
    vouchers: list[str]
    is_own: bool


@dataclass(slots=True)
class GateRecord:
    kind: str
    digest: str
    step: str | None
    tool: str | None
    terms: dict[str, Any] | None  # of an allowance
    opened_at: datetime
    requirements: list[Requirement]
    approvals: dict[str, Approval] = field(default_factory=dict)
    counted: Memberships | None = None  # while it stands approved
    was_approved: bool = False
    attempts: int = 0
    agent: str = ""  # of a standing allowance


class Borrowed(NamedTuple):
    """What calls of a child needed of an allowance from above."""

    holder: str
    allowance: int
    requirements: list[Requirement]
    counted: Memberships


class Authority:
    def __init__(self, people: People | None = None) -> None:
        self.people, self.wants_proof = people, bool(people and not people.allows_unsigned)
        self.gates: dict[int, GateRecord] = {}
        self.borrowed: list[Borrowed] = []
        self.ungated: Counter[str] = Counter()  # attempts, by tool
        self.unapproved: Counter[str] = Counter()  # calls that their agent made all the same, by tool
        self._holders: dict[int, str] = {}
        self._seen_with: dict[str, str] = {}  # for each key, the first person that it signed for
        self._signed: set[str] = set()  # each statement, with its nonce

    @property
    def signatures(self) -> int:
        return len(self._signed)

    def objection(self, event: dict[str, Any], data_text: str) -> str | None:
        """Take note of the event. Returns what is wrong with it, if anything."""
        type = event["type"]
        if type == "attempt.unapproved":
            self.unapproved[json.loads(data_text)["tool"]] += 1
        if not (type.startswith("gate.") or type in ("attempt.started", "allowance.inherited", EXPORT_END)):
            return None
        data, at = json.loads(data_text), datetime.fromisoformat(event["at"])
        if type == "attempt.started":
            causes = [self._started(event["step"], each, at) for each in draws_of(data) or [data]]
            return next(filter(None, causes), None)
        if type == EXPORT_END:
            return self._unused(at)
        id = data["allowance" if type == "allowance.inherited" else "gate"]
        if type == "allowance.inherited" and data["terms"].get("standing"):
            return self._carried(id, data, at)
        if type == "allowance.inherited":
            self._holders.setdefault(id, data["holder"])
            return f"gate {id} is this plan's own." if id in self.gates else None
        if type == "gate.opened":
            return self._opened(id, event["step"], data, at)
        if (gate := self.gates.get(id)) is None or (gate.kind, gate.digest) != (data["kind"], data["digest"]):
            return f"no gate {id} was opened with the digest {data['digest']}."
        if type == "gate.decided":
            cause = self._decided(event, data, gate, at)
            return cause and f"the decision of {event['actor']} at gate {id} {cause}"
        if type == "gate.changed":
            gate.requirements = _requirements(data)
            gate.counted = gate.counted and data.get("approvers", gate.counted)
        elif type == "gate.approved":
            gate.counted, gate.was_approved = data.get("approvers") or dict.fromkeys(gate.approvals), True
            # Whoever approved a call may yet do so again with a passkey, so that proof is asked for when it is used.
            is_final = gate.kind not in ("step", "allowance")
            cause = self.shortfall(gate, gate.requirements, gate.counted, _age(gate, at), proven=is_final)
            return cause and f"gate {id} was approved, though {cause}"
        elif type != "gate.escalated":
            gate.counted = None
        return None

    def shortfall(
        self, gate: GateRecord, needed: list[Requirement], counted: Memberships, age: float, *, proven: bool = True
    ) -> str | None:
        """Why the approvals that these people gave at the gate do not meet what was needed."""
        if strangers := sorted(set(counted) - set(gate.approvals)):
            return f"{strangers[0]} is counted, and had not approved."
        # 0.1.0 did not record the groups at the count. Each decision has been held against its own.
        named = [group for each in needed for group in each.groups(age)]
        people = {
            name: Approver(named if groups is None else groups, gate.approvals[name].auth_method)
            for name, groups in dict(counted).items()
        }
        for each in needed or [Requirement()]:
            if (count := each.count(people.values(), age)) < each.quorum:
                return f"it needed {each.quorum} from {each.group or 'the reviewers'}{each.how}, and had {count}."
        signers = [approver for name, approver in people.items() if gate.approvals[name].is_proven]
        if proven and self.wants_proof and not quorum.is_met(needed or [Requirement()], signers, age):
            unsigned = next(name for name in people if not gate.approvals[name].is_proven)
            return f"none of the people's keys signed the approval of {unsigned}. Only the server vouches for it."
        return None

    def _carried(self, id: int, data: dict[str, Any], at: datetime) -> str | None:
        """A standing allowance comes with its approvals, which are checked as they were in its holder's stream."""
        preview = {"plan_id": data["holder"], "goal": data["goal"], "agent": data["agent"], **data["terms"]}
        shown = {"gate": id, "kind": "allowance", "digest": digest(preview)}
        holder, earlier = Authority(self.people), self.gates.get(id)
        holder._seen_with = self._seen_with
        holder._opened(id, None, {**shown, "preview": preview, "requires": [{}]}, at)
        if earlier and earlier.agent != data["agent"]:
            return f"gate {id} is this plan's own."
        self.gates[id] = gate = holder.gates[id]
        gate.was_approved, gate.attempts = True, earlier.attempts if earlier else 0
        for approval in data["approvals"]:
            event = {"stream": data["holder"], "actor": approval["person"]}
            if cause := holder._decided(event, {**approval, **shown, "decision": "approve"}, gate, at):
                return f"the decision of {approval['person']} at gate {id} {cause}"
        self._signed |= holder._signed
        return None

    def _opened(self, id: int, step: str | None, data: dict[str, Any], at: datetime) -> str | None:
        if id in self.gates or id in self._holders:
            return f"gate {id} had been opened before."
        preview, kind = dict(data["preview"]), data["kind"]
        names = preview.keys() - {"plan_id", "goal", "agent"}
        terms = {key: preview[key] for key in names} if kind == "allowance" else None
        self.gates[id] = GateRecord(kind, data["digest"], step, preview.get("tool"), terms, at, _requirements(data))
        self.gates[id].agent = preview.get("agent", "") if terms else ""
        return None

    def _decided(self, event: dict[str, Any], data: dict[str, Any], gate: GateRecord, at: datetime) -> str | None:
        name, via, signed = event["actor"], data.get("via", quorum.UNRECORDED), data.get("passkey")
        if not any(each.admits(data["groups"], _age(gate, at)) for each in gate.requirements):
            return "comes from none of the groups that it asks for."
        if (via == "passkey") != (signed is not None):
            return "has a passkey's signature." if signed else "has no passkey's signature."
        if signed and (cause := self._signature_fault(event, data, gate)):
            return cause
        gate.approvals.pop(name, None)
        if data["decision"] == "approve":
            gate.approvals[name] = Approval(
                via,
                quorum.auth_method_of(data),
                signed and assertions.fingerprint(signed["key"]),
                bool(signed and self.people and self.people.owners.get(_plain(signed["key"])) == name),
                list(data.get("vouchers", ())),
                bool(data["self_approval"]),
            )
        return None

    def _signature_fault(self, event: dict[str, Any], data: dict[str, Any], gate: GateRecord) -> str | None:
        signed = data["passkey"]
        if "with_gate" in signed and gate.terms is not None and data["decision"] == "approve":
            statement = assertions.allowance(event["stream"], signed["with_gate"], gate.terms, gate.agent)
        else:
            statement = assertions.decision(event["stream"], data)
        if (leaf := assertions.leaf(statement, signed["nonce"])) in self._signed:
            return "has a signature that was used before."
        try:
            assertions.verify(signed, assertions.root(leaf, signed["path"]))
        except ValueError as error:
            return f"is not what its passkey signed. {error}."
        self._signed.add(leaf)
        key = _plain(signed["key"])
        owner = self.people.owners.get(key) if self.people else self._seen_with.setdefault(key, event["actor"])
        if owner != event["actor"] and (owner or signed["confirmed"]):
            whose = f"belongs to {owner}" if owner else "is not among the people's keys"
            return f"is signed with the passkey {assertions.fingerprint(signed['key'])}, which {whose}."
        return None

    def _started(self, step: str, data: dict[str, Any], at: datetime) -> str | None:
        if (id := data["gate"] or data.get("allowance")) is None:
            self.ungated[data["tool"] or ""] += 1
            return None
        if id in self._holders and not data["gate"]:
            borrowed = Borrowed(self._holders[id], id, _requirements(data), dict(data["approvers"]))
            self.borrowed += [] if borrowed in self.borrowed else [borrowed]
            return None
        gate = self.gates[id]
        gate.attempts += 1
        if data["gate"]:
            cause = self.shortfall(gate, gate.requirements, gate.counted or {}, _age(gate, at))
        else:
            cause = self.shortfall(gate, _requirements(data), data["approvers"], 0)
        return cause and f"{step} was started under gate {id}, though {cause}"

    def _unused(self, at: datetime) -> str | None:
        """An approval that still stands, and that no call has put to the test."""
        for id, gate in self.gates.items() if self.wants_proof else ():
            counted = dict.fromkeys(gate.approvals) if gate.kind == "allowance" else gate.counted or {}
            is_untried = gate.counted and not gate.attempts
            if is_untried and (cause := self.shortfall(gate, gate.requirements, counted, _age(gate, at))):
                return f"gate {id} stands approved, though {cause}"
        return None


def _requirements(data: dict[str, Any]) -> list[Requirement]:
    needed = [Requirement(**fields) for fields in data["requires"]]
    if not all(each.quorum >= 1 for each in needed):
        raise ValueError("A quorum of nobody would be met with no signature.")
    return needed


def _plain(key: str) -> str:
    """Base64 has several spellings of the same bytes."""
    return assertions.encoded(assertions.decoded(key))


def _age(gate: GateRecord, at: datetime) -> float:
    return (at - gate.opened_at).total_seconds()
