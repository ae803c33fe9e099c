"""Where a plan stood after any of its events, rebuilt from the events alone."""

from collections.abc import Iterable, Mapping
from typing import Any

from plans.core.plan import joins, patch
from plans.core.plan.document import UNDO, Document
from plans.core.plan.graph import Graph

Event = Mapping[str, Any]

_PLAN_STATES = {
    *("in_review", "running", "paused", "needs_replan", "awaiting_acceptance"),
    *("succeeded", "failed", "cancelled"),
}


class Replay:
    """Takes a plan's events in order. Of a purged plan it knows no document, and only the steps that moved."""

    def __init__(self) -> None:
        self.seq = 0
        self.plan_state: str | None = None
        self.version: int | None = None  # the active one
        self.latest_version: int | None = None
        self.stored: dict[str, str] = {}  # the active version's steps, with `partial` and without `blocked`
        self._undos: dict[object, tuple[str, str]] = {}
        self._proposals: dict[int, Mapping[str, Any]] = {}

    def apply(self, event: Event) -> None:
        self.seq, data = event["seq"], event["data"] or {}
        match event["type"].split("."):
            case "plan", state if state in _PLAN_STATES:
                self.plan_state = state
            case "version", "proposed":
                self.latest_version = event["version"]
                if data:
                    self._proposals[event["version"]] = data
            case "version", "published":
                self.version = event["version"]
                if diff := data.get("diff"):
                    for id in diff["removed"]:
                        del self.stored[id]
                    self.stored |= dict.fromkeys([*diff["added"], *diff["changed"], *diff["invalidated"]], "pending")
            case "step", state if event["step"].endswith(UNDO):
                self._move_undo(event["step"], state, data.get("undoes"))
            case "step", state:
                self.stored[event["step"]] = "partial" if data.get("partial") else state

    @property
    def document(self) -> Document | None:
        """The active version's."""
        return self.document_of(self.version)

    @property
    def states(self) -> dict[str, str]:
        """The active version's steps and the undo steps, as the API reports them. Empty until a version is active."""
        document = self.document
        states = joins.with_blocked(Graph(document), self.stored) if document else self.stored
        reported = {id: "failed" if state == "partial" else state for id, state in states.items()}
        return reported | dict(self._undos.values())

    def document_of(self, version: int | None) -> Document | None:
        if version not in self._proposals:
            return None
        proposal, patches = self._proposals[version], []
        while "patch" in proposal:
            patches.append(proposal["patch"])
            proposal = self._proposals[proposal["base_version"]]
        operations = [patch.Operation.parse(operation) for each in reversed(patches) for operation in each]
        return patch.apply(Document.parse(proposal["document"]), operations)

    def _move_undo(self, id: str, state: str, effect: int | None) -> None:
        # A step that ran twice has two effects, whose undo steps share an id.
        last = next((key for key, (other, _) in reversed(self._undos.items()) if other == id), id)
        self._undos[effect or last] = id, state


def replay(events: Iterable[Event]) -> Replay:
    """`events` are one plan's, from its first, as the API gives them."""
    result = Replay()
    for event in events:
        result.apply(event)
    return result
