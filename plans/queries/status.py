"""One version of a plan as people and agents see it: each step's state, and why it is not running."""

from dataclasses import dataclass
from typing import Any

from django.http import Http404
from django.utils import timezone
from django.utils.functional import cached_property

from accounts.models import User
from ledger.english import english
from ledger.models import Event
from plans.core.base import formatting
from plans.core.evaluation.quorum import Approver
from plans.core.plan import joins
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.core.verify.replay import Replay
from plans.models import Effect, Feedback, Gate, Plan, Step, Trigger, Version
from plans.models.in_force import InForce, in_force
from plans.queries import progress, reasons
from plans.queries.approvers import approvers
from plans.queries.evaluation_input import PlanReader
from plans.queries.resources import busy_resources
from plans.storage.graphs import diff_of, graph_of


@dataclass(frozen=True)
class StepStatus:
    id: str
    spec: StepSpec
    state: str  # a stored state, or `blocked`
    row: Step | None  # none for a step that is only proposed

    @property
    def output(self) -> Any:
        shows = self.state in ("succeeded", "failed")
        return self.row.artifact.output if shows and self.row and self.row.artifact else None

    @property
    def is_amendable(self) -> bool:
        row = self.row
        return row is None or (row.state in Step.UNSTARTED and not (row.attempts or row.is_call or row.undoes_id))

    @property
    def failure(self) -> dict[str, str] | None:
        return self.row.failure if self.row and self.state == "failed" else None


class PlanStatus:
    """Shows version `number`, or else the active version, or else the latest.

    Without `outputs`, a step's bound call and artifact are read only when they are asked for.
    """

    is_draft = False

    def __init__(self, plan: Plan, number: int | None = None, *, outputs: bool = True) -> None:
        versions = plan.versions.defer("document")
        number = plan.version if number is None else number
        version = versions.order_by("number").last() if number is None else versions.filter(number=number).first()
        if version is None:
            raise Http404(f"The plan has no version {number}.")
        self._show(plan, version, in_force(), outputs=outputs)

    def _show(self, plan: Plan, version: Version, policy: InForce, *, outputs: bool) -> None:
        self.plan = plan
        self.version = version
        self.policy, self.policy_number = policy.policy, policy.number
        self.is_active = version.pk == plan.active_id
        self._outputs = outputs

    @property
    def graph(self) -> Graph:
        return graph_of(self.version.pk)

    @cached_property
    def reader(self) -> PlanReader:
        return PlanReader(self.plan, self.policy, timezone.now())

    @cached_property
    def rows(self) -> dict[str, Step]:
        steps = self.plan.steps.select_related("artifact") if self._outputs else self.plan.steps.only(*_PROGRESS)
        if self.version.published_at:
            return {row.step_id: row for row in steps.in_version(self.version.number)}
        kept = set(diff_of(self.version)["kept"] if self.version.state == Version.State.IN_REVIEW else ())
        return {row.step_id: row for row in steps.current() if row.step_id in kept}

    @cached_property
    def states(self) -> dict[str, str]:
        """As `plans.core.plan.joins` knows them."""
        if self.version.last_states is not None:
            return dict(self.version.last_states)
        if self.version.state == Version.State.REPLACED and not self.plan.purged_at:
            return self._before_the_next_version()
        unborn = "pending" if self.version.state == Version.State.IN_REVIEW else "cancelled"
        stored = {id: row.standing if (row := self.rows.get(id)) else unborn for id in self.graph.nodes}
        return progress.derived(self.graph, stored)

    @cached_property
    def steps(self) -> dict[str, StepStatus]:
        specs = self.graph.specs.items()
        return {id: StepStatus(id, spec, progress.reported(self.states[id]), self.rows.get(id)) for id, spec in specs}

    @cached_property
    def undos(self) -> list[StepStatus]:
        rows = self.plan.steps.filter(undoes__isnull=False).select_related("undoes", "artifact").order_by("pk")
        shown = rows if self.is_active and self.plan.writes else ()
        return [StepStatus(row.step_id, progress.spec_of(self.plan, row), row.state, row) for row in shown]

    @cached_property
    def triggers(self) -> list[Trigger]:
        return progress.open_triggers(self.plan)

    @cached_property
    def effects(self) -> list[Effect]:
        return list(self.plan.effects.select_related("attempt", "artifact").order_by("pk")) if self.plan.writes else []

    @cached_property
    def feedback(self) -> list[Feedback]:
        return list(self.plan.feedback.select_related("author")) if self.plan.has_feedback else []

    @cached_property
    def gates(self) -> dict[int, Gate]:
        """The open gates on steps, by the step's row."""
        gates = self.plan.gates.open().filter(step__isnull=False).prefetch_related("decisions__person")
        return {gate.step_id: gate for gate in gates if gate.step_id}

    @cached_property
    def stoppage(self) -> str | None:
        """Why none of the plan's calls starts, where the cause lies with its agent."""
        return reasons.why_stopped(self.plan)

    @cached_property
    def at_risk(self) -> bool:
        states = self.states if self.is_active else progress.states(self.plan)
        return progress.is_at_risk(self.plan, self.policy, states, timezone.now())

    def child_of(self, step: StepStatus) -> Plan | None:
        """The latest child plan of a step that delegates."""
        return self.children.get(step.row.pk) if step.row else None

    def scope(self, trigger: Trigger) -> list[str]:
        return progress.scope(self.plan, [trigger], self.states if self.is_active else None)

    def waiting_on(self, step: StepStatus) -> list[str]:
        """The dependencies that a pending step awaits or a blocked one lost, or the resources a ready one awaits."""
        if step.state == "ready" and step.row:
            return [name for name in step.row.resources if name in self.busy_resources]
        if step.state not in ("pending", "blocked") or step.id not in self.graph.nodes:
            return []
        sources = self.graph.nodes[step.id].edges
        if step.state == "blocked":
            return [id for id in sources if self.states[id] in joins.LOST]
        return [id for id in sources if self.states[id] not in joins.ENDED]

    def signers(self, gate: Gate) -> dict[User, Approver]:
        """Those whose approval counts, at one of `gates`."""
        return approvers(gate, gate.decisions.all(), self.policy, self.plan)

    def why(self, step: StepStatus) -> str | None:
        """Why the step is not running, as a sentence. None if it is running or has succeeded."""
        row, names = step.row, formatting.series(self.waiting_on(step))
        if step.failure:
            return step.failure["message"] or english("It failed with {code}.").format(code=step.failure["code"])
        if step.state == "blocked":
            return english("It needs {names!s}, which will give no result. A replan can lift that.").format(names=names)
        if step.state in _ENDINGS or row is None:
            return _ENDINGS.get(step.state, english("This version has not been published."))
        if not self.is_active:
            return (
                english("It stood like this when the version was replaced.")
                if self.version.published_at
                else english("It is kept.")
            )
        if gate := self.gates.get(row.pk):
            return reasons.at_gate(gate, self.policy)
        if row.held:
            by_trigger = step.id in self._scope or not self.plan.proposal_id
            return reasons.HELD_BY_TRIGGER if by_trigger else reasons.HELD_BY_REVIEW
        if step.state == "waiting":
            return reasons.RETRYING
        if self.stoppage and (step.state == "ready" or row.looking_up):
            return self.stoppage
        if step.state == "ready":
            return reasons.not_claimed(
                self.plan, row, self.policy.max_parallel(self.graph.document), self.waiting_on(step)
            )
        if row.looking_up:
            return reasons.LOOKING_UP
        if row.due_at:
            return english("Plangate is about to look at it.")
        return (
            english("It waits for {names!s}.").format(names=names)
            if names
            else english("It waits to learn whether the attempt that it replaces had an effect.")
        )

    def _before_the_next_version(self) -> dict[str, str]:
        past = Replay()
        for event in Event.objects.filter(stream__name=self.plan.plan_id).select_related("stored").order_by("seq"):
            if event.type == "version.published" and past.version == self.version.number:
                break
            past.apply({**event.fields, "data": event.data})
        return progress.derived(self.graph, past.stored)

    @cached_property
    def children(self) -> dict[int | None, Plan]:
        children = self.plan.children.select_related("owner").order_by("pk") if self.plan.child_count else ()
        return {child.parent_step_id: child for child in children}

    @cached_property
    def busy_resources(self) -> set[str]:
        wanted = {name for row in self.rows.values() if row.state == Step.State.READY for name in row.resources}
        return set(busy_resources(self.policy, sorted(wanted)))

    @cached_property
    def _scope(self) -> set[str]:
        return set(progress.scope(self.plan, self.triggers, self.states))


_PROGRESS = (
    *("plan", "step_id", "state", "artifact", "failure", "attempts"),
    *("held", "looking_up", "resources", "undoes", "cost", "by_worker", "is_call", "due_at", "delegate"),
    *("alternative", "allowance", "edits", "gate"),
)
_ENDINGS: dict[str, str | None] = {
    "running": None,
    "succeeded": None,
    "skipped": english("Its condition was false, or a step that it needs was skipped."),
    "cancelled": english("The plan ended or changed before it could finish."),
}
