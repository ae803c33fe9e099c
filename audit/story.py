"""A plan's events, with the cross-references that no single one of them holds."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ledger.append import RUNTIME
from ledger.models import Event

Entry = dict[str, Any]

ATTEMPT_STARTS = ("attempt.started", "attempt.unapproved")
CLOSINGS = ("gate.approved", "gate.rejected", "gate.expired", "gate.void")


def entries(
    stream: str, types: Collection[str] | None = None, seqs: Collection[int] | None = None, upto: int | None = None
) -> Iterator[Entry]:
    """Events as the API gives them, but with their row's `id`, and `at` as a time."""
    filters = {"type__in": types, "seq__in": seqs, "seq__lte": upto}
    events = Event.objects.filter(stream__name=stream, **{k: v for k, v in filters.items() if v is not None})
    for id, hash, text, data in events.order_by("seq").values_list("pk", "hash", "text", "stored__text"):
        entry = json.loads(text)
        yield entry | {
            "id": id,
            "hash": hash,
            "at": datetime.fromisoformat(entry["at"]),
            "data": json.loads(data or "null"),
        }


def authority_of(started: Entry) -> str:
    """On whose word an attempt was made, as a `Record.Authority`."""
    data = started["data"]
    if started["type"] == "attempt.unapproved":
        return "unapproved"
    return "people" if data["gate"] else "allowance" if "allowance" in data else "policy"


@dataclass
class GateStory:
    opened: Entry
    requires: list[dict[str, Any]]
    open_since: datetime | None
    waited: float = 0
    verdict: str | None = None  # the last of approved, rejected, revoked and edited
    approvers: list[str] = field(default_factory=list)  # who was counted, or in an old record who approved

    @property
    def rules(self) -> list[str]:
        return [requirement["rule"] for requirement in self.requires if requirement["rule"]]

    @property
    def kind(self) -> str:
        return str(self.opened["data"]["kind"])

    @property
    def call(self) -> dict[str, Any]:
        """The preview, if it is of a call."""
        return dict(self.opened["data"]["preview"]) if self.kind in ("step", "in_doubt", "unapproved") else {}

    @property
    def tool(self) -> str:
        """Of its call, or of its allowance."""
        about = self.opened["data"]["preview"] if self.kind == "allowance" else self.call
        return "" if "delegate" in about else about.get("tool") or ""


class Story:
    def __init__(self, events: list[Entry]) -> None:
        self.events = [event for event in events if event["data"] is not None]
        self.gates: dict[int, GateStory] = {}
        self.triggers: dict[int, Entry] = {}
        self.proposals: dict[int, Entry] = {}
        self.edits: dict[int, Entry] = {}  # the version that an edit proposed, by the gate that it replaced
        self.allowed: set[int] = set()  # the first attempt at each call that an allowance covered
        self.waits: dict[int, float] = {}  # the seconds that each decision took
        self._asked: dict[str, dict[str, Any]] = {}  # the calls of a run, by their steps
        self._made: set[str] = set()
        voided_by_person, tried = None, set()
        for event in self.events:
            type, data = event["type"], event["data"]
            if type == "step.running":
                self._made.add(event["step"])
            elif type == "trigger.raised":
                self.triggers[data["trigger"]] = event
            elif type == "attempt.started" and "allowance" in data:
                if (call := (event["step"], data["digest"], data["allowance"])) not in tried or event["attempt"] == 1:
                    self.allowed.add(event["seq"])
                tried.add(call)
            elif type == "version.proposed":
                self.proposals[event["version"]] = event
                added = (change["step"] for change in data.get("patch", ()) if change["op"] == "insert")
                self._asked |= {step["id"]: step for step in added if step.get("literal_args") and "tool" in step}
                if data["kind"] == "edit" and voided_by_person:
                    self.edits[voided_by_person] = event
                    self.gates[voided_by_person].verdict = "edited"
            elif type.startswith("gate."):
                self._follow_gate(event)
                if type == "gate.void" and event["actor"] != RUNTIME and data["kind"] != "review":
                    voided_by_person = data["gate"]
                    self.gates[voided_by_person].verdict = "revoked"  # unless an edit follows

    def is_replan(self, published: Entry) -> bool:
        """Whether the version answers a trigger or rewrites the plan. Other edits and additions are not replans."""
        is_rewrite = published["version"] > 1 and self.proposals[published["version"]]["data"]["kind"] == "plan"
        return is_rewrite or bool(published["data"]["triggers"])

    def refused_call(self, failed: Entry) -> dict[str, Any] | None:
        """The tool and arguments of a refused call. Up to 0.2.0 only a run's were recorded, as it was asked."""
        if "args" in failed["data"]:
            return dict(failed["data"])
        step = None if failed["step"] in self._made else self._asked.get(failed["step"])
        return step and {"tool": step["tool"], "args": step.get("args", {})}

    def call_id(self, step: str | None) -> str | None:
        """The id that its agent gave to a call which it asked about by itself."""
        return self._asked[step].get("metadata", {}).get("call_id") if step in self._asked else None

    def reasons(self, published: Entry) -> list[str]:
        return sorted({self.triggers[id]["data"]["reason"] for id in published["data"]["triggers"]})

    def _follow_gate(self, event: Entry) -> None:
        type, data = event["type"], event["data"]
        if type == "gate.opened":
            self.gates[data["gate"]] = GateStory(event, [], event["at"])
        gate = self.gates[data["gate"]]
        if "requires" in data:
            gate.requires = data["requires"]
        if "approvers" in data:
            gate.approvers = list(data["approvers"])
        elif type == "gate.decided" and gate.open_since:
            self.waits[event["seq"]] = (event["at"] - gate.open_since).total_seconds()
            gate.approvers += [event["actor"]] * (data["decision"] == "approve")
        if type == "gate.reopened":
            gate.open_since, gate.verdict = event["at"], None
        elif type in CLOSINGS and gate.open_since:
            gate.waited += (event["at"] - gate.open_since).total_seconds()
            gate.open_since = None
            if type in ("gate.approved", "gate.rejected"):
                gate.verdict = type.removeprefix("gate.")
