"""What one plan adds to each of the figures in `audit.figures`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from audit.models import Measure
from audit.story import Story
from ledger.append import RUNTIME
from plans.core.plan.document import UNDO, Document
from plans.core.plan.graph import Graph
from plans.core.verify.replay import Replay
from plans.models import Plan
from plans.storage.graphs import excerpt_of, graph_of

MAX_LABEL = 200  # a tool's name can be any text, and an index takes only so much
NO_TRIGGER = "no_trigger"
_GRANT = ("gate.approved", "allowance")


class Share(NamedTuple):
    figure: str
    part: float
    whole: float = 0
    label: str = ""


def measures(plan: Plan, story: Story) -> list[Measure]:
    shares: dict[tuple[str, str], list[Share]] = defaultdict(list)
    own = [Share("children", 1)] if plan.parent_id else [Share("plans", 1), *_estimates(plan)]
    work = () if plan.is_holder else chain(own, _proposals(story), _course(plan, story))
    for share in chain(work, _gates(story), _questions(story)):
        shares[share.figure, share.label[:MAX_LABEL]].append(share)
    of_plan = {"plan": plan, "agent_id": plan.owner_id, "day": plan.created_at.date()}
    return [
        Measure(figure=figure, label=label, part=sum(s.part for s in same), whole=sum(s.whole for s in same), **of_plan)
        for (figure, label), same in shares.items()
    ]


def _proposals(story: Story) -> Iterator[Share]:
    for event in story.events:
        if (
            event["type"] == "version.proposed"
            and event["data"]["kind"] in ("plan", "addition")
            and not _is_a_call(event["data"])
        ):
            yield Share("valid", 1, 1)
        elif event["type"] == "version.refused":
            yield Share("valid", 0, 1)
            for code in {problem["code"] for problem in event["data"]["problems"]}:
                yield Share("problems", 1, label=code)


def _is_a_call(proposal: dict[str, Any]) -> bool:
    """An addition of literal values, which no planner wrote, or the empty version with which a run begins."""
    if "patch" not in proposal:
        return bool(proposal["document"].get("open") and not proposal["document"]["steps"])
    inserted = [operation["step"] for operation in proposal["patch"] if operation["op"] == "insert"]
    return proposal["kind"] == "addition" and len(inserted) == 1 and bool(inserted[0].get("literal_args"))


def _course(plan: Plan, story: Story) -> Iterator[Share]:
    """A tree is one task, which its root counts. A step that has a child counts through that child's steps."""
    replay = Replay()
    delegated = {event["step"] for event in story.events if event["type"] == "delegation.started"}
    passed: set[str] = set()  # the steps whose present artifact passed its checkpoint
    for event in story.events:
        data = event["data"]
        match event["type"]:
            case "step.succeeded" | "step.failed" if not (event["step"].endswith(UNDO) or event["step"] in delegated):
                yield Share("steps", event["type"] == "step.succeeded", 1)
                yield Share("violations", data.get("code") == "constraint_violated", 1)
            case "checkpoint.passed":
                passed.add(event["step"])
                yield Share("misses", 0, 1)
            case "trigger.raised" if missed := passed.intersection(data["steps"]):
                passed -= missed
                yield Share("misses", len(missed))
            case "version.published":
                dropped = {id for fate in ("removed", "changed", "invalidated") for id in data["diff"][fate]}
                passed -= dropped
                if story.is_replan(event):
                    yield from (Share("replans", 1, label=reason) for reason in story.reasons(event) or [NO_TRIGGER])
                    if done := {id for id, state in replay.stored.items() if state == "succeeded"}:
                        yield Share("kept", len(done - dropped), len(done))
        replay.apply(event)
    # A plan that is stuck counts, or leaving failures open would raise the rate of success.
    if replay.plan_state in (*Plan.FINAL, Plan.State.NEEDS_REPLAN):
        succeeded = replay.plan_state == Plan.State.SUCCEEDED
        if not plan.parent_id:
            if _is_judged(plan, story):
                yield Share("success", succeeded, 1)
            if story.triggers:
                yield Share("recovery", succeeded, 1)
        if due := [state for id, state in replay.stored.items() if state != "skipped" and id not in delegated]:
            yield Share("completion", due.count("succeeded"), len(due))


def _is_judged(plan: Plan, story: Story) -> bool:
    """Whether anything says what success is. Without that, a plan that ends has only run out of steps."""
    has_checks = plan.active_id is not None and bool(excerpt_of(plan.active_id).document.success_checks)
    return has_checks or any(gate.kind == "acceptance" for gate in story.gates.values())


def _estimates(plan: Plan) -> Iterator[Share]:
    if plan.state != Plan.State.SUCCEEDED or not (plan.started_at and plan.ended_at):
        return
    first = plan.versions.filter(published_at__isnull=False).earliest("number")
    # Not through the cache of graphs, which is for the plans that are running.
    graph = Graph(Document.parse(first.document or graph_of(first.pk).document.as_json()), first.durations)
    if any(spec.estimate for spec in graph.specs.values()) and (seconds := graph.critical_path.seconds):
        yield Share("time", (plan.ended_at - plan.started_at).total_seconds(), seconds)
    if first.planned:
        yield Share("cost", float(plan.spent), float(first.planned))


def _gates(story: Story) -> Iterator[Share]:
    yield from (Share("saved", 1) for _ in story.allowed)
    yield from (Share("allowances", 1) for e in story.events if (e["type"], e["data"].get("kind")) == _GRANT)
    drawn = (e["data"].get("allowance") for e in story.events if e["type"] in ("attempt.started", "allowance.drawn"))
    yield from (Share("allowances_used", 1) for gate in set(drawn) if gate in story.gates)  # once, where it was granted
    for gate in story.gates.values():
        if gate.open_since is None:
            yield Share("waiting", gate.waited, 1, gate.kind)
        if gate.kind == "step" and gate.verdict and "delegate" not in gate.call:
            yield Share(f"tool_{gate.verdict}", 1, label=gate.call["tool"] or "")
            yield from (Share(f"rule_{gate.verdict}", 1, label=rule) for rule in gate.rules or [""])


def _questions(story: Story) -> Iterator[Share]:
    reached = ("attempt.started", "attempt.unapproved", "step.waiting_approval", "step.failed")
    if calls := len({event["step"] for event in story.events if event["type"] in reached}):
        yield Share("questions", 0, calls)
    # A gate that a person's own edit or grant opened is part of their answer.
    answers = (e for e in story.events if e["type"] in ("gate.decided", "gate.void") and e["actor"] != RUNTIME)
    own = {(e["at"], e["data"]["kind"], e["step"]) for e in answers}
    for gate in story.gates.values():
        if (gate.opened["at"], gate.kind, gate.opened["step"]) not in own:
            yield Share("questions", 1)
            if gate.verdict and gate.kind not in ("question", "in_doubt", "unapproved"):
                yield Share("changed", gate.verdict != "approved", 1)
