"""Making a version the active one: keep what it does not touch, and void what it does."""

from django.db.models import Q

from ledger.db import rows
from plans import progress
from plans.core.diff import Diff
from plans.core.graph import Graph
from plans.graphs import forget, graph_of
from plans.models import Step, Version
from plans.runtime.advance import examine_unclaimed
from plans.runtime.bind import one_to_await
from plans.runtime.change import Change
from plans.runtime.effects import offer_undos
from plans.runtime.ending import cancel_steps
from plans.runtime.triggers import refresh_holds


def publish(change: Change, version: Version, diff: Diff) -> None:
    plan, graph, was_active = change.plan, graph_of(version.pk), change.plan.active_id
    dropped = change.steps(diff.dropped)
    had_holds = plan.open_triggers or plan.proposal_id or change.holds_changed
    if was_active:
        _retire(change, version, diff, list(dropped.values()))
    change.update(version, state=Version.State.ACTIVE, published_at=change.now, diff=diff.as_json())
    plan.active_id, plan.version, plan.proposal = version.pk, version.number, None
    plan.goal, plan.budget = graph.document.goal, change.policy.budget(graph.document)
    plan.started_at = plan.started_at or change.now
    plan.due_at = progress.deadline(plan)
    plan.constraint_version += "constraints" in diff.plan_fields
    if version.resolves:
        plan.open_triggers -= plan.triggers.filter(pk__in=version.resolves, resolved_by=None).update(
            resolved_by=version
        )
    change.record("version.published", why=version.why, triggers=version.resolves, diff=version.diff)
    _add_steps(change, version, graph, diff, dropped)
    if was_active:
        forget(was_active)
        if had_holds:
            refresh_holds(change)
        change.note_possible_blocks()
        if diff.removed:
            offer_undos(change, plan.effects.filter(step_id__in=diff.removed))
        _review_kept(change, graph, diff)


def _retire(change: Change, version: Version, diff: Diff, dropped: list[Step]) -> None:
    states = {id: progress.reported(state) for id, state in progress.states(change.plan).items()}
    if dropped:
        cancel_steps(change, dropped, f"Version {version.number} does not keep this step.")
        Step.objects.filter(pk__in=[step.pk for step in dropped]).update(until=version.number, held=False)
    states |= {step.step_id: step.state for step in dropped}
    change.plan.versions.filter(state=Version.State.ACTIVE).update(state=Version.State.REPLACED, last_states=states)
    for step in dropped:
        step.until, step.held = version.number, False


def _add_steps(change: Change, version: Version, graph: Graph, diff: Diff, dropped: dict[str, Step]) -> None:
    fresh, same = set(diff.fresh), set(diff.invalidated if version.kind != Version.Kind.EDIT else diff.fresh)
    steps = [
        Step(
            plan=change.plan,
            step_id=id,
            since=version.number,
            writer_id=dropped[id].writer_id if id in same else version.writer_id,
            awaits=one_to_await(graph.nodes[id], fresh.intersection(graph.nodes[id].edges)),
        )
        for id in graph.in_order(fresh)
    ]
    for step in rows.insert(steps):
        edges = graph.nodes[change.track(step).step_id].edges
        if not edges or not fresh.issuperset(edges):
            change.consider(step)


def _review_kept(change: Change, graph: Graph, diff: Diff) -> None:
    """A kept step may have a new budget, new constraints, or a new place in the queue."""
    touched = {field.step for field in diff.fields if field.step}
    if diff.plan_fields or touched:
        examine_unclaimed(change, None if diff.plan_fields else Q(step_id__in=touched))
    ready = change.plan.steps.current().filter(state=Step.State.READY).values_list("pk", "step_id", "rank")
    for pk, id, rank in ready:
        if rank != graph.rank(id):
            change.update(change.get(Step, pk), rank=graph.rank(id))
    change.wake_claimers()
