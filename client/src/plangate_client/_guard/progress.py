"""What a plan's events say about it. Reading the plan itself would cost more with every step that it gains."""

from collections.abc import Iterable
from typing import Any

import msgspec

from plangate_client.errors import Unavailable
from plangate_client.models import ENDED, Event, Failure, Trigger

# A step's states, with two more: `proposed` while its version is in review, and `gone` once no version has it.
UNCLAIMED = frozenset({"proposed", "pending", "waiting_approval", "ready"})


class Progress:
    def __init__(self) -> None:
        self.seq = 0
        self.version = 0  # the active one, if any
        self.latest_version = 0
        self.ending: str | None = None
        self.states: dict[str, str] = {}
        self.failures: dict[str, Failure] = {}
        self.started: set[str] = set()
        self.triggers: dict[int, Trigger] = {}
        self.from_reviews: set[int] = set()  # the triggers that only say that a version was sent back
        self._last_type = ""

    def steps_in(self, states: Iterable[str]) -> set[str]:
        wanted = set(states)
        return {id for id, state in self.states.items() if state in wanted}

    def apply(self, events: Iterable[Event]) -> None:
        """Events that were applied before are skipped, so several callers may poll at once."""
        for event in events:
            if event.seq > self.seq:
                try:
                    self._apply(event, event.data or {})
                except (KeyError, TypeError, msgspec.ValidationError) as error:
                    raise Unavailable("bad_answer", f"Event {event.seq} cannot be read: {error!r}") from None
                self.seq, self._last_type = event.seq, event.type

    def _apply(self, event: Event, data: dict[str, Any]) -> None:
        match event.type.split("."):
            case ["version", "proposed"]:
                self.latest_version = max(self.latest_version, event.version or 0)
                inserted = [change["step"] for change in data.get("patch", ()) if change["op"] == "insert"]
                for step in data["document"]["steps"] if "document" in data else inserted:
                    self.states.setdefault(step["id"], "proposed")
            case ["version", "published"]:
                self.version, diff = max(self.version, event.version or 0), data["diff"]
                self.states |= dict.fromkeys([*diff["added"], *diff["changed"], *diff["invalidated"]], "pending")
                self.states |= dict.fromkeys(diff["removed"], "gone")
                for id in data["triggers"]:
                    self.triggers.pop(id, None)
            case ["version", "rejected" | "superseded" as code]:
                for id in self.steps_in({"proposed"}):
                    self.states[id] = "gone"
                    self.failures[id] = Failure(code, f"{code.capitalize()} in review: {data['note']}")
            case ["step", state] if event.step:
                self.states[event.step] = state
                if state == "failed":
                    self.failures[event.step] = msgspec.convert(data, Failure)
            case ["attempt", "started"] if event.step:
                self.started.add(event.step)
            case ["trigger", "raised"]:
                self.triggers[data["trigger"]] = msgspec.convert({**data, "id": data["trigger"]}, Trigger)
                # Its reason would not tell: a person who wants the agent stopped may give the same one.
                if self._last_type == "version.rejected":
                    self.from_reviews.add(data["trigger"])
            case ["plan", state] if state in ENDED:
                self.ending = state
