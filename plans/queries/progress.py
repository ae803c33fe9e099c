"""Reading where a plan stands. Nothing here changes anything."""

from collections.abc import Mapping
from datetime import datetime

from plans.core.base.json_schema import Schema
from plans.core.evaluation.validation import totals
from plans.core.plan import answer_forms, joins
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.core.plan.rules import Constraint
from plans.core.policy.document import Policy
from plans.models import Artifact, Gate, Plan, Step, Trigger
from plans.models.step import standing
from plans.storage.graphs import excerpt_of, graph_of

_STILL_TO_RUN = {"pending", "waiting_approval", "ready"}


def active_graph(plan: Plan) -> Graph | None:
    return graph_of(plan.active_id) if plan.active_id else None


def active_excerpt(plan: Plan) -> Graph | None:
    return excerpt_of(plan.active_id) if plan.active_id else None


def states(plan: Plan) -> dict[str, str]:
    """The active version's states as `plans.core.plan.joins` knows them: with `blocked` and `partial`."""
    graph = active_graph(plan)
    if graph is None:
        return {}
    rows = plan.steps.current().values_list("step_id", "state", "artifact_id")
    return derived(graph, {id: standing(state, artifact_id) for id, state, artifact_id in rows})


def derived(graph: Graph, stored: Mapping[str, str]) -> dict[str, str]:
    # A reader without the plan's lock may hold the rows of a version that was published a moment later.
    return joins.with_blocked(graph, {id: stored.get(id, "cancelled") for id in graph.nodes})


def reported(state: str) -> str:
    return "failed" if state == "partial" else state


def spec_of(plan: Plan, step: Step) -> StepSpec:
    """A row's contract: from the active version, or from the last one that held it."""
    if step.undoes:
        call = step.undoes.undo
        return StepSpec.model_construct(id=step.step_id, literal_args=True, on_failure="continue", **call)
    if step.until is None and plan.active_id:
        return excerpt_of(plan.active_id, step.step_id).specs[step.step_id]
    return graph_holding(plan, step).specs[step.step_id]


def graph_holding(plan: Plan, step: Step) -> Graph:
    if step.until is None and plan.active_id:
        return graph_of(plan.active_id)
    published = plan.versions.filter(published_at__isnull=False, number__lt=step.until)
    return graph_of(published.values_list("pk", flat=True).latest("number"))


def answer_schema(gate: Gate) -> Schema | None:
    """The form of the `output` that goes with approving this gate."""
    if gate.kind == Gate.Kind.IN_DOUBT and gate.step and gate.step.undoes_id is None:
        return answer_forms.of_output(graph_holding(gate.plan, gate.step), gate.step.step_id)
    return gate.preview.get("answer_schema") if gate.kind == Gate.Kind.QUESTION else None


def is_open(plan: Plan) -> bool:
    """Whether more steps are still to be added."""
    graph = active_excerpt(plan)
    return bool(graph and graph.document.open and not plan.closed)


def open_triggers(plan: Plan) -> list[Trigger]:
    return list(plan.triggers.open().order_by("pk")) if plan.open_triggers else []


def scope(plan: Plan, triggers: list[Trigger], known_states: Mapping[str, str] | None = None) -> list[str]:
    graph = active_graph(plan)
    if graph is None or not triggers:
        return []
    steps = [id for trigger in triggers for id in trigger.steps]
    assumptions = {name for trigger in triggers for name in trigger.assumptions}
    return graph.in_order(joins.scope(graph, known_states or states(plan), steps, assumptions))


def to_restart(plan: Plan, triggers: list[Trigger]) -> list[str]:
    """The steps that a version starts afresh by resolving these triggers. No replan changes the answer to a call."""
    ids = scope(plan, triggers)
    calls = set(plan.steps.current().filter(is_call=True).values_list("step_id", flat=True) if ids else ())
    return [id for id in ids if id not in calls]


def added_constraints(plan: Plan) -> list[Constraint]:
    rows = plan.constraints.filter(lifted_at=None).order_by("pk") if plan.added_constraints else ()
    return [Constraint.parse(row.rule) for row in rows]


def deadline(plan: Plan, graph: Graph | None = None) -> datetime | None:
    graph = graph or active_excerpt(plan)
    return totals.deadline(graph.document, plan.started_at) if graph and plan.started_at else None


def needing_no_attempt(plan: Plan, known_states: Mapping[str, str]) -> frozenset[str]:
    """The steps that have ended or are under way. A blocked one still counts as to be run."""
    retrying = plan.steps.filter(state=Step.State.WAITING, due_at__isnull=False).values_list("step_id", flat=True)
    to_run = {id for id, state in known_states.items() if state in _STILL_TO_RUN or state == "blocked"}
    return frozenset(known_states.keys() - to_run - set(retrying if "waiting" in known_states.values() else ()))


def is_at_risk(plan: Plan, policy: Policy, known_states: Mapping[str, str], now: datetime) -> bool:
    """Whether the steps still to run would overrun the budget or the deadline."""
    graph, ends = active_graph(plan), deadline(plan)
    if graph is None or plan.has_ended or (plan.budget is None and ends is None):
        return False
    done = needing_no_attempt(plan, known_states)
    if plan.budget is not None and plan.spent + plan.reserved + totals.planned_cost(graph, policy, done) > plan.budget:
        return True
    seconds = [graph.remaining[id][0] for id in graph.nodes if id not in done]
    return bool(ends and seconds and max(seconds) > (ends - now).total_seconds())


def earlier_result(plan: Plan, step: Step) -> Artifact | None:
    """The result that `keep` would let stand: that of the step's last effect, unless it is being undone."""
    effect = plan.effects.filter(step_id=step.step_id).select_related("artifact").order_by("pk").last()
    undone = effect and Step.objects.filter(undoes=effect, attempts__gt=0).exists()
    return effect.artifact if effect and not undone else None


DONE = ("succeeded", "skipped")  # a bar that failures filled would read as progress
