"""A plan's waits and calls, each once it has ended. Metrics count them, and traces show them as spans."""

from collections.abc import Iterator
from typing import NamedTuple

from audit.story import ATTEMPT_STARTS, CLOSINGS, Entry, GateStory, Story, authority_of
from ledger.append import RUNTIME
from plans.core.evaluation.evaluator import REFUSALS


class Wait(NamedTuple):
    """From a gate's opening, or reopening, to its closing."""

    gate: GateStory
    start: Entry
    end: Entry
    deciders: list[str]

    @property
    def outcome(self) -> str:
        return str(self.end["type"]).removeprefix("gate.")

    @property
    def seconds(self) -> float:
        return float((self.end["at"] - self.start["at"]).total_seconds())


class Call(NamedTuple):
    """One attempt, or a call that was stopped, which has no `start`."""

    tool: str
    outcome: str
    authority: str
    start: Entry | None
    end: Entry


def waits(story: Story) -> Iterator[Wait]:
    started: dict[int, tuple[Entry, list[str]]] = {}
    for event in story.events:
        type, id = event["type"], event["data"].get("gate")
        if type in ("gate.opened", "gate.reopened"):
            started[id] = event, []
        elif type == "gate.decided" and id in started:
            started[id][1].append(event["actor"])
        elif type in CLOSINGS and id in started:
            start, deciders = started.pop(id)
            if start["at"] < event["at"]:  # not one that a person's own edit or grant opened and closed
                yield Wait(story.gates[id], start, event, deciders)


def calls(story: Story) -> Iterator[Call]:
    """Those that name a tool. A step that delegates is counted through its child's."""
    return (call for call in _calls(story) if call.tool)


def _calls(story: Story) -> Iterator[Call]:
    running: dict[str, Entry] = {}
    asked: dict[str, str] = {}  # the tool of each step that has stopped at a gate
    delegated = {event["step"] for event in story.events if event["type"] == "delegation.started"}
    for event in story.events:
        type, step, data = event["type"], event["step"], event["data"]
        if type == "attempt.unapproved" and step is None:
            yield Call(data["tool"], "unknown", "unapproved", None, event)
        elif type in ATTEMPT_STARTS and step not in delegated:
            running[step] = event
        elif type in ("attempt.succeeded", "attempt.failed", "attempt.fenced") and step in running:
            start = running.pop(step)
            yield Call(start["data"]["tool"], _outcome(event), authority_of(start), start, event)
        elif type == "step.failed" and data["code"] in REFUSALS and (refused := story.refused_call(event)):
            yield Call(refused["tool"], "refused", "policy", None, event)
        elif type == "step.failed" and data["code"] == "withdrawn" and step in asked:
            yield Call(asked[step], "withdrawn", "none", None, event)
        elif type.startswith("gate.") and data["kind"] == "step":
            asked[step] = tool = story.gates[data["gate"]].tool
            if type == "gate.rejected":
                yield Call(tool, "rejected", "people", None, event)
            elif type == "gate.expired":
                yield Call(tool, "expired", "none", None, event)
            elif type == "gate.void" and event["actor"] != RUNTIME and data["gate"] not in story.edits:
                yield Call(tool, "revoked", "people", None, event)


def _outcome(ended: Entry) -> str:
    if ended["type"] == "attempt.fenced" or (ended["data"].get("failure") or {}).get("kind") == "unknown":
        return "unknown"
    return str(ended["type"]).removeprefix("attempt.")
