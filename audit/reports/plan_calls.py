"""Each call with effects, from a plan's events: as it was first proposed, as it was approved, and as it ran."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils.translation import gettext

from audit.story import ATTEMPT_STARTS, Entry, Story, authority_of
from ledger.canonical import canonical
from plans.core.base import references
from plans.core.evaluation import binding
from plans.core.plan.document import DELEGATE, ROOTS, UNDO
from plans.core.policy.document import Policy


class Values(NamedTuple):
    """A call at one of its three stages."""

    tool: str | None
    args: dict[str, Any]
    event: Entry
    awaited: frozenset[str] = frozenset()  # the arguments that an earlier step was still to give


class Cell(NamedTuple):
    value: Any = None
    is_given: bool = False
    is_awaited: bool = False
    differs: bool = False  # from the stage before


@dataclass
class Call:
    step: str
    objective: str = ""
    proposed: Values | None = None
    approved: Values | None = None
    ran: Values | None = None
    approvals: list[Entry] = field(default_factory=list)  # of these very values, or of the allowance
    review: list[Entry] = field(default_factory=list)  # of the version that held it
    rewritten: frozenset[str] = frozenset()  # the arguments whose first reference a later version replaced
    attempts: int = 0
    outcome: str = "not_run"
    cause: Entry | None = None  # the event that says more about the outcome

    @property
    def last(self) -> Values:
        stage = self.ran or self.approved or self.proposed
        assert stage
        return stage

    @property
    def authority(self) -> str:
        return authority_of(self.ran.event) if self.ran else ""

    @property
    def tools(self) -> list[Cell]:
        """Nothing, unless the tool itself changed."""
        stages = [
            stage and stage._replace(args={"tool": stage.tool}, awaited=frozenset())
            for stage in (self.proposed, self.approved, self.ran)
        ]
        cells = _cells("tool", stages)
        return cells if any(cell.differs for cell in cells) else []

    @property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        stages = [self.proposed, self.approved, self.ran]
        names = sorted({name for stage in stages if stage for name in stage.args})
        return [(name, _cells(name, stages, is_rewritten=name in self.rewritten)) for name in names]

    @property
    def differs(self) -> bool:
        return bool(self.tools) or any(cell.differs for _, cells in self.rows for cell in cells)


class PlanCalls:
    """One pass over the events. `only_read` are the attempts that had no effect, by step, version and number."""

    def __init__(self, story: Story, policy_at: Callable[[Entry], Policy], only_read: set[tuple[Any, ...]]) -> None:
        self._story, self._policy_at, self._only_read = story, policy_at, only_read
        self._calls: dict[str, list[Call]] = {}  # by step. The last is the one that the next event is about
        self._facts: dict[int, dict[str, Any]] = {}
        self._approvals: defaultdict[int, dict[str, Entry]] = defaultdict(dict)
        self._reviewed: dict[str, tuple[Values, list[Entry]]] = {}
        self._reviewed_version: int | None = None
        self._attempts: dict[tuple[Any, ...], Call] = {}
        self._readers: set[str] = set()
        for event in story.events:
            self._follow(event)

    def __iter__(self) -> Iterator[Call]:
        """Those that ran, in that order, and then the rest."""
        calls = [call for of_step in self._calls.values() for call in of_step]
        yield from sorted((call for call in calls if call.ran), key=lambda call: call.last.event["seq"])
        for call in (call for call in calls if not call.ran and call.step not in self._readers):
            if call.approved is None and call.step in self._reviewed:
                call.approved, call.review = self._reviewed[call.step]
            if call.last.tool != DELEGATE and self._policy_at(call.last.event).tool(call.last.tool).has_effects:
                yield call

    def _follow(self, event: Entry) -> None:
        data, call = event["data"], self._calls.get(event["step"], [None])[-1]
        attempted = self._attempts.get((event["step"], event["version"], event["attempt"]))
        match event["type"]:
            case "version.proposed":
                self._proposed(event)
            case "version.published":
                self._published(event)
            case "gate.opened" if data["gate"] in self._story.edits and call and call.proposed and not call.ran:
                # What the editor changed is the value that was filled in.
                first, bound = call.proposed, data["preview"]["args"]
                known = {name: bound[name] for name in first.awaited - call.rewritten if name in bound}
                call.proposed = first._replace(args=first.args | known, awaited=first.awaited.difference(known))
            case "gate.decided":
                self._decided(event, call)
            case "gate.approved" if data["kind"] == "review":
                document, people = self._story.gates[data["gate"]].opened["data"]["preview"], self._people(data)
                facts, self._reviewed_version = document.get("facts", {}), event["version"]
                self._reviewed = {each["id"]: (self._written(each, facts, event), people) for each in document["steps"]}
            case type if type in ATTEMPT_STARTS:
                self._started(event)
            case "attempt.succeeded" | "effect.recorded" if attempted:
                attempted.outcome, attempted.cause = "happened", event
            case "attempt.failed" if attempted and attempted.outcome != "happened":
                is_unknown = (data.get("failure") or {}).get("kind") == "unknown"
                attempted.outcome, attempted.cause = "unknown" if is_unknown else "failed", event
            case "attempt.fenced" if attempted:
                attempted.outcome, attempted.cause = "unknown", event
            case "attempt.late" if attempted and attempted.outcome == "unknown":
                if (data["result"].get("failure") or {}).get("kind", "unknown") != "unknown":
                    attempted.outcome, attempted.cause = "failed", event | {"data": data["result"]}
            case "step.failed" | "step.cancelled" | "step.skipped" if call and not call.ran and not _is_dropped(call):
                call.outcome, call.cause = event["type"].replace(".", "_"), event

    def _proposed(self, event: Entry) -> None:
        data, patch = event["data"], event["data"].get("patch", ())
        facts = data["document"].get("facts", {}) if "document" in data else self._facts.get(data["base_version"], {})
        for operation in (each for each in patch if each.get("field") == "facts"):
            facts = operation.get("value") or {}
        self._facts[event["version"]] = facts
        steps = data["document"]["steps"] if "document" in data else [each["step"] for each in patch if "step" in each]
        for step in steps:
            if (call := self._calls.get(step["id"], [None])[-1]) and call.proposed and call.proposed.awaited:
                old, new = call.proposed, self._written(step, facts, event).args
                changed = frozenset(name for name in old.awaited if new.get(name) != old.args[name])
                call.rewritten = call.rewritten if call.ran else changed
            elif call is None:
                first = self._written(step, facts, event)
                self._calls[step["id"]] = [Call(step["id"], step.get("objective", ""), first)]
        for dropped in data.get("amendment", {}).get("dropped", ()):
            if not (call := self._calls[dropped["step"]][-1]).ran:
                call.outcome, call.cause = "dropped", event

    def _published(self, event: Entry) -> None:
        diff = event["data"]["diff"]
        if event["version"] != self._reviewed_version:
            for id in (*diff["changed"], *diff["removed"]):
                self._reviewed.pop(id, None)
        for id in (*diff["added"], *diff["changed"], *diff["invalidated"]):
            if not (call := self._calls[id][-1]).ran:
                call.outcome, call.cause = "not_run", None

    def _decided(self, event: Entry, call: Call | None) -> None:
        data = event["data"]
        if data["kind"] == "in_doubt":
            digest = data["digest"]
            sent = (each for each in self._calls.get(event["step"], ()) if each.ran)
            for each in (each for each in sent if each.last.event["data"]["digest"] == digest):
                if data["decision"] == "reject" and each.outcome == "unknown":
                    each.outcome, each.cause = "did_not_happen", event
        elif data["decision"] == "approve":
            self._approvals[data["gate"]][event["actor"]] = event
            if data["kind"] == "step" and call and not call.ran:
                call.approved, call.approvals = self._at_gate(data["gate"]), self._people(data)

    def _started(self, event: Entry) -> None:
        data, step, key = event["data"], event["step"] or "", (event["step"], event["version"], event["attempt"])
        if data["tool"] == DELEGATE or key in self._only_read:
            self._readers.add(step)
            return
        calls = self._calls.setdefault(step, [Call(step)])
        if (ran := calls[-1].ran) and not (step and event["attempt"] > 1 and _is_same_call(ran.event, event)):
            calls.append(Call(step, calls[0].objective, calls[0].proposed))
        call = self._attempts[key] = calls[-1]
        call.attempts, call.outcome, call.cause = call.attempts + 1, "running" if step else "happened", None
        call.ran = call.ran or Values(data["tool"], data["args"], event)
        call.approved, call.review = self._reviewed.get(step, (None, [])) if not step.endswith(UNDO) else (None, [])
        if gate := data.get("gate"):
            counted = self._story.gates[gate].approvers
            call.approved = self._at_gate(gate)
            call.approvals = [each for each in self._people(data) if each["actor"] in counted]
        else:
            granted = self._approvals[data.get("allowance", 0)].values()
            call.approvals = [each for each in granted if each["actor"] in data["allowed_by"]]

    def _people(self, data: dict[str, Any]) -> list[Entry]:
        return list(self._approvals[data["gate"]].values())

    def _at_gate(self, gate: int) -> Values:
        opened = self._story.gates[gate].opened
        return Values(opened["data"]["preview"]["tool"], opened["data"]["preview"]["args"], opened)

    def _written(self, step: dict[str, Any], facts: dict[str, Any], event: Entry) -> Values:
        """With its facts and its tool's defaults filled in, so that neither is taken for a difference."""
        args, awaited = step.get("args", {}), set()

        def look_up(reference: references.Reference) -> Any:
            if reference.root == "facts":
                return references.follow(reference, facts, reference.path)
            source, _, part = reference.text.removeprefix("${steps.").removesuffix("}").partition(".")
            return gettext("[{part} from step {source}]").format(part=part or gettext("the result"), source=source)

        with suppress(references.BadReference):
            if not step.get("literal_args"):
                awaited = {str(at[0]) for at, each, _ in references.find(args, ROOTS) if each.root == "steps"}
                args = references.substitute(args, ROOTS, look_up)
        tool = DELEGATE if "delegate" in step else step.get("tool")
        return Values(tool, binding.with_defaults(self._policy_at(event).tool(tool), args), event, frozenset(awaited))


def _is_dropped(call: Call) -> bool:
    return call.outcome == "dropped"


def _is_same_call(first: Entry, retry: Entry) -> bool:
    return all(first["data"].get(key) == retry["data"].get(key) for key in ("digest", "gate", "allowance"))


def _cells(name: str, stages: list[Values | None], *, is_rewritten: bool = False) -> list[Cell]:
    """A reference that is filled in is no difference, unless it was replaced first."""
    cells, earlier = list[Cell](), None
    for stage in stages:
        cell = Cell(stage.args.get(name), name in stage.args, name in stage.awaited) if stage else Cell()
        if stage and earlier:
            may_be_filled = earlier.is_awaited and not (is_rewritten and earlier is cells[0])
            is_filled_in = may_be_filled and cell.is_given and not cell.is_awaited
            cell = cell._replace(differs=not is_filled_in and canonical(earlier[:2]) != canonical(cell[:2]))
        cells.append(cell)
        earlier = cell if stage else earlier
    return cells
