"""Checking, from a stream alone, that each call behind a gate was made with the values that were approved."""

import json
from dataclasses import dataclass
from typing import Any

from ledger.canonical import digest

_ENDINGS = {"gate.rejected", "gate.expired", "gate.void"}
_WATCHED = {"gate.opened", "gate.decided", "gate.approved", "gate.reopened", "attempt.started", *_ENDINGS}


@dataclass(slots=True)
class _Gate:
    digest: str
    call: str
    signed: bool = False
    approved: bool = False


class GatedCalls:
    """Keeps a few hashes for each gate on a call, so it grows with a plan's steps and not with its events."""

    def __init__(self) -> None:
        self.checked = 0
        self._gates: dict[int, _Gate] = {}
        self._waiting: dict[str, int] = {}  # the open gate of each step

    def objection(self, event: dict[str, Any], data_text: str) -> str | None:
        """Take note of the event. Returns what is wrong with it, if anything."""
        type, step = event["type"], event["step"]
        if type not in _WATCHED:
            return None
        data = json.loads(data_text)
        if type == "attempt.started":
            return self._started(step, data)
        if type == "gate.opened" and digest(data["preview"]) != data["digest"]:
            return f"the preview of gate {data['gate']} does not have the digest that is given for it."
        if data["kind"] != "step":
            return None
        id = data["gate"]
        if type == "gate.opened":
            self._gates[id] = _Gate(data["digest"], _call(step, data["preview"]))
        gate = self._gates.get(id)
        if gate is None or gate.digest != data["digest"]:
            return f"no gate {id} stands with the digest {data['digest']}."
        if type == "gate.decided":
            gate.signed |= data["decision"] == "approve"
        elif type in ("gate.opened", "gate.reopened"):
            gate.approved, self._waiting[step] = False, id
        else:
            gate.approved = type == "gate.approved"
            self._waiting.pop(step, None)
            if type in _ENDINGS:
                del self._gates[id]
        return None

    def _started(self, step: str, data: dict[str, Any]) -> str | None:
        id = data["gate"] or self._waiting.get(step)
        if id is None:
            return None
        gate = self._gates.get(id)
        if not (gate and gate.approved and gate.signed):
            return f"{step} was started while its gate {id} was not approved by a person."
        if data["digest"] != gate.digest:
            return f"{step} was started under the digest {data['digest']}, and gate {id} approved {gate.digest}."
        if _call(step, data) != gate.call:
            return f"{step} was started with another call than the one that gate {id} showed."
        self.checked += 1
        return None


def _call(step: str, call: dict[str, Any]) -> str:
    return digest([step, call["tool"], call["args"], call.get("workspace")])
