"""Validating a version against the plan as it stands, then publishing it or asking for review."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from ledger.english import english
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.evaluation import review, validation
from plans.core.evaluation.amendment import Changes
from plans.core.evaluation.validation import Situation
from plans.core.evaluation.validation.totals import planned_cost
from plans.core.plan.diff import Diff, compare
from plans.core.plan.graph import Graph
from plans.core.plan.patch import Proposal
from plans.core.policy.document import Policy
from plans.errors import Conflict
from plans.models import Gate, Plan, Version
from plans.queries import progress, timings
from plans.queries.amendments import undone_by
from plans.queries.evaluation_input import PlanReader
from plans.queries.lineage import steps_elsewhere
from plans.runtime.base.change import Change
from plans.runtime.outcomes.publish import publish, stored_diff
from plans.runtime.scheduling.acceptance import highest_risk
from plans.runtime.state.ending import supersede_proposal
from plans.runtime.state.gates import open_gate
from plans.runtime.state.triggers import diff_to, withdraw_acceptance
from plans.storage.graphs import graph_of, remember


class Candidate(NamedTuple):
    """A valid version that is not stored yet."""

    graph: Graph
    diff: Diff
    warnings: list[Problem]
    kind: Version.Kind
    planned: Decimal  # one attempt at each step that it would still run
    whole: dict[str, Any] | None = None  # its document as JSON, if that was written out before the lock was taken
    amendment: Changes | None = None

    @classmethod
    def first(cls, graph: Graph, policy: Policy, warnings: Sequence[Problem] = ()) -> "Candidate":
        cost = planned_cost(graph, policy)
        return cls(graph, compare(None, graph), list(warnings), Version.Kind.PLAN, cost, graph.document.as_json())


def prepare(change: Change | PlanReader, proposal: Proposal, kind: Version.Kind = Version.Kind.PLAN) -> Candidate:
    """Validate a proposal. Raises InvalidDocument, or Conflict if its base is stale."""
    plan = change.plan
    base = _base(plan, proposal.base_version)
    resolves = _resolved(plan, proposal, required=kind == Version.Kind.PLAN)
    document = proposal.document(base.document)
    graph = Graph(document, timings.durations(document, base.durations), base)
    situation = _situation(change, graph)
    warnings = validation.check_graph(graph, situation)
    diff = diff_to(plan, graph, resolves)
    # An amendment may well take a proposal back to what is active, and must still be on record.
    if diff.is_empty and not resolves and kind != Version.Kind.AMENDMENT:
        raise InvalidDocument(Problem("empty_replan", english("This version changes nothing and resolves no trigger.")))
    states = progress.states(plan)
    failed = {id for id, state in states.items() if progress.reported(state) == "failed"}
    if kind == Version.Kind.PLAN and progress.is_open(plan) and review.is_addition(diff, failed):
        kind = Version.Kind.ADDITION
    done = progress.needing_no_attempt(plan, states).intersection(diff.kept)
    situation = replace(
        situation,
        done=done,
        cleared=done if diff.plan_fields & {"constraints", "allowed_capabilities"} else frozenset(diff.kept),
        version_count=plan.versions.filter(kind=kind).count() + 1 if kind == Version.Kind.PLAN else 0,
    )
    warnings = validation.check_run(graph, situation, warnings)
    return Candidate(graph, diff, warnings, kind, planned_cost(graph, change.policy, done))


def store_version(
    change: Change, candidate: Candidate, proposal: Proposal | None = None, *, skip_review: bool = False
) -> Version:
    plan, (graph, diff, warnings, kind, planned, whole, amendment), author = change.plan, candidate, change.actor
    assert author
    number = change.stored.last_version_number() + 1
    patch = None if proposal is None or proposal.patch is None else [op.as_json() for op in proposal.patch]
    # A run grows by additions and edits without limit, so each is stored as no more than what was sent.
    is_whole = patch is None or kind in (Version.Kind.PLAN, Version.Kind.AMENDMENT)
    supersede_proposal(change, english("Version {number} was proposed in its place.").format(number=number))
    withdraw_acceptance(change, english("Version {number} was proposed.").format(number=number))
    is_correction = kind == Version.Kind.EDIT or (amendment and not amendment["weakened"])
    edited = plan.versions.filter(number=proposal.base_version) if proposal and is_correction else None
    version = Version(
        plan_id=plan.pk,
        number=number,
        base=proposal.base_version if proposal else None,
        kind=kind,
        state=Version.State.IN_REVIEW,
        author_id=author.pk,
        writer_id=author.pk if edited is None else edited.values_list("writer", flat=True).get(),
        why=proposal.why if proposal else "",
        resolves=sorted({int(id) for id in proposal.resolves}) if proposal else [],
        document=whole or graph.document.as_json() if is_whole else None,
        patch=None if is_whole else patch,
        amendment=amendment,
        durations=graph.durations,
        warnings=[warning.as_json() for warning in warnings],
        diff=stored_diff(kind, diff, graph),
        committed=plan.spent + plan.reserved,
        planned=planned,
        created_at=change.now,
    )
    remember(change.add(version).pk, graph)
    terms = {"kind": kind, "base_version": version.base, "why": version.why, "resolves": version.resolves}
    content = {"document": version.document} if patch is None else {"patch": patch}
    if amendment:
        terms["amendment"] = amendment
    if author.traceparent:
        terms["traceparent"] = author.traceparent
    change.record("version.proposed", asked=True, version=number, **terms, **content)
    if skip_review or not _needs_review(change, candidate, version):
        publish(change, version, diff)
    else:
        plan.proposal, change.holds_changed = version, plan.active_id is not None
        summary = (
            english("Review the plan “{goal}”").format(goal=graph.document.goal[:500])
            if number == 1
            else english("Review v{number} of “{goal}”").format(number=number, goal=graph.document.goal[:500])
        )
        document = version.document or graph.document.as_json()
        open_gate(change, Gate.Kind.REVIEW, document, summary, risk=highest_risk(change.policy, graph))
    return version


def _needs_review(change: Change, candidate: Candidate, version: Version) -> bool:
    plan = change.plan
    if candidate.amendment or undone_by(plan, change.policy, candidate.graph, version.number):
        return True
    resolved = (trigger for trigger in progress.open_triggers(plan) if trigger.pk in version.resolves)
    return review.needs_review(
        change.policy,
        change.above.lineage.strictest(change.policy, plan.owner.name),
        progress.active_graph(plan),
        candidate.graph,
        candidate.diff,
        addition=candidate.kind == Version.Kind.ADDITION,
        lifts_hold=version.author_id == plan.owner_id and any(trigger.is_a_hold_on(plan) for trigger in resolved),
    )


def _base(plan: Plan, number: int) -> Graph:
    if plan.active_id and number == plan.version:
        return graph_of(plan.active_id)
    base = plan.versions.filter(number=number, number__gte=plan.version or 0).values_list("pk", flat=True).first()
    if base is None:
        now = (
            english("The active version is {version}.").format(version=plan.version)
            if plan.version
            else english("Name one of the plan's proposals.")
        )
        raise Conflict(
            "stale_version", (english("Version {number} cannot be built on.").format(number=number) + " " + now)
        )
    return graph_of(base)


def _resolved(plan: Plan, proposal: Proposal, *, required: bool) -> list[int]:
    open_ids = [str(trigger.pk) for trigger in progress.open_triggers(plan)]
    listing = (
        english("The open triggers are: {names}.").format(names=", ".join(open_ids))
        if open_ids
        else english("No trigger is open.")
    )
    if unknown := [id for id in proposal.resolves if id not in open_ids]:
        message = (
            english("'{unknown}' is not an open trigger of this plan.").format(unknown=unknown[0][:40]) + " " + listing
        )
        raise InvalidDocument(Problem("unknown_reference", message, ("resolves",)))
    if required and open_ids and not proposal.resolves:
        message = english("Say in `resolves` which triggers this version answers.") + " " + listing
        raise InvalidDocument(Problem("resolves_required", message, ("resolves",)))
    return [int(id) for id in proposal.resolves]


def _situation(change: Change | PlanReader, graph: Graph) -> Situation:
    plan, active = change.plan, progress.active_graph(change.plan)
    current = active.nodes.keys() if active else set()
    gone = set(plan.steps.filter(until__isnull=False).values_list("step_id", flat=True)) - current
    returning = gone & graph.nodes.keys()
    return Situation(
        change.policy,
        plan.owner.name,
        now=change.now,
        started_at=plan.started_at,
        active=active,
        closed=plan.closed,
        constraints=change.added_constraints,
        vault=change.vault,
        lineage=change.above.lineage,
        steps_elsewhere=steps_elsewhere(plan),
        depth_above=change.above.depth,
        held_ids=frozenset(gone | current),
        spent_ids=frozenset(
            returning and plan.artifacts.filter(step_id__in=returning).values_list("step_id", flat=True)
        ),
        committed=plan.spent + plan.reserved,
    )
