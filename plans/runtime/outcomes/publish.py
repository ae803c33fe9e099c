"""Making a version the active one: keep what it does not touch, and void what it does."""

from typing import Any

from django.db.models import Q

from ledger.english import english
from plans.core.plan.diff import Diff
from plans.core.plan.graph import Graph
from plans.models import Step, Version
from plans.queries import progress
from plans.runtime.base.change import LEAST_SLICE, Change
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.scheduling.bind import one_to_await
from plans.runtime.state import allowances
from plans.runtime.state.effects import offer_undos
from plans.runtime.state.ending import cancel_steps
from plans.runtime.state.triggers import refresh_holds
from plans.storage.graphs import excerpt_of, forget, graph_of

MOST_KEPT_LISTED = 50


def publish(change: Change, version: Version, diff: Diff) -> None:
    plan, was_active = change.plan, change.plan.active_id
    graph = graph_of(version.pk) if diff.fields or diff.dropped else excerpt_of(version.pk, *diff.added)
    dropped = change.steps(diff.dropped)
    had_holds = plan.open_triggers or plan.proposal_id or change.holds_changed
    if was_active:
        _retire(change, version, diff, list(dropped.values()))
    change.update(
        version, state=Version.State.ACTIVE, published_at=change.now, diff=stored_diff(version.kind, diff, graph)
    )
    plan.active_id, plan.version, plan.proposal = version.pk, version.number, None
    has_new_goal = not was_active or plan.goal != graph.document.goal
    plan.goal, plan.budget = graph.document.goal, change.budget
    plan.started_at = plan.started_at or change.now
    plan.due_at = change.deadline
    plan.constraint_version += "constraints" in diff.plan_fields
    if version.resolves:
        plan.open_triggers -= plan.triggers.open().filter(pk__in=version.resolves).update(resolved_by=version)
    change.record("version.published", why=version.why, triggers=version.resolves, diff=version.diff)
    if has_new_goal:
        allowances.follow_goal(change)
    _add_steps(change, version, graph, diff, dropped)
    if was_active:
        forget(was_active)
        change.concerns_children |= version.kind != Version.Kind.ADDITION or version.author_id != plan.owner_id
        change.concerns_children |= bool(diff.removed)
        if had_holds:
            refresh_holds(change)
        if diff.removed:
            offer_undos(change, plan.effects.filter(step_id__in=diff.removed))
        if diff.fields or diff.dropped or any(graph.nodes[id].edges for id in diff.added):
            change.note_possible_blocks()
            _review_kept(change, graph, diff)


def stored_diff(kind: str, diff: Diff, graph: Graph) -> dict[str, Any]:
    """An addition keeps every step that it does not remove. To list them would store a long run whole at each call."""
    is_long = kind == Version.Kind.ADDITION and graph.size - len(diff.fresh) > MOST_KEPT_LISTED
    return {key: value for key, value in diff.as_json().items() if not (is_long and key == "kept")}


def _retire(change: Change, version: Version, diff: Diff, dropped: list[Step]) -> None:
    # Before an addition they are left to the events to tell, for the same reason as its `kept`.
    states = None if version.kind == Version.Kind.ADDITION else progress.states(change.plan)
    if dropped:
        cancel_steps(
            change, dropped, english("Version {number} does not keep this step.").format(number=version.number)
        )
        change.stored.update_where(Step, Q(id__in={step.pk for step in dropped}), until=version.number, held=False)
    if states is not None:
        states = {id: progress.reported(state) for id, state in states.items()} | {s.step_id: s.state for s in dropped}
    change.stored.update_where(Version, Q(id=change.plan.active_id), state=Version.State.REPLACED, last_states=states)


def _add_steps(change: Change, version: Version, graph: Graph, diff: Diff, dropped: dict[str, Step]) -> None:
    """If many might be bound at once they are left due, so that none is read back until `advance` has time for it."""
    fresh, same = set(diff.fresh), _not_rewritten(change, version, diff)
    rows = [
        (id, dropped[id].writer_id if id in same else version.writer_id, one_to_await(node, fresh & node.edges.keys()))
        for id in graph.in_order(fresh)
        for node in [graph.nodes[id]]
    ]
    change.stored.insert_steps(version.number, ("step_id", "writer_id", "awaits"), rows)
    first = {id for id in fresh if not (edges := graph.nodes[id].edges) or not fresh.issuperset(edges)}
    if len(first) > LEAST_SLICE:
        change.defer(Q(step_id__in=first, until=None))
    else:
        change.consider(*change.steps(graph.in_order(first)).values())


def _not_rewritten(change: Change, version: Version, diff: Diff) -> set[str]:
    """The fresh steps that keep their writer. To correct a step is not to write it, nor to take it off its writer."""
    if version.kind == Version.Kind.EDIT:
        return set(diff.fresh)
    written = version
    while written.amendment and not written.amendment["weakened"]:
        written = change.plan.versions.defer("document").get(number=written.base or 0)
        if written.published_at:
            return {*diff.invalidated, *diff.changed}
    return {*diff.invalidated, *set(diff.changed).difference(written.diff["changed"])}


def _review_kept(change: Change, graph: Graph, diff: Diff) -> None:
    """A kept step may have a new budget, new constraints, or a new place in the queue."""
    touched = {field.step for field in diff.fields if field.step}
    if diff.plan_fields or touched:
        evaluate_unclaimed(change, None if diff.plan_fields else Q(step_id__in=touched))
    ready = change.plan.steps.current().filter(state=Step.State.READY).values_list("pk", "step_id", "rank")
    for pk, id, rank in ready:
        if rank != graph.rank(id):
            change.update(change.get(Step, pk), rank=graph.rank(id))
    change.wake_claimers()
