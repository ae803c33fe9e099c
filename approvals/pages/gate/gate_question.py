"""What a gate asks."""

from typing import Any, NamedTuple

from django.http import QueryDict
from django.utils.functional import cached_property

from approvals.pages.allowance import upcoming_calls
from approvals.pages.allowance.use import Use
from approvals.pages.evidence.gate_evidence import GateEvidence
from approvals.pages.gate.answer_form import AnswerForm
from approvals.pages.gate.card import GateCard
from approvals.pages.gate.texts import Text
from approvals.pages.plan.plan_tree import PlanTree
from approvals.pages.plan.stops import Stops
from approvals.queries import runs
from plans.core.base.workspace import Workspace
from plans.core.plan.diff import FATES
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph, Node
from plans.core.policy.document import Tool
from plans.models import Gate, Plan, Version
from plans.queries import progress, revisions
from plans.queries.amendments import Undone, undone_by
from plans.queries.masked_values import masks_at
from plans.queries.status import PlanStatus
from plans.storage.graphs import graph_of

Kind = Gate.Kind

MOST_UNBLOCKED = 5
MOST_STEPS = 50


class Unblocked(NamedTuple):
    first: list[tuple[StepSpec, bool]]  # each with whether it follows directly
    more: int


class GateQuestion(GateCard):
    typed: QueryDict | None = None  # the form, if it has come back

    @cached_property
    def version(self) -> Version:
        number = self.gate.attempt.version if self.gate.attempt else self.gate.version
        return self.gate.plan.versions.select_related("author", "writer").defer("document").get(number=number)

    @cached_property
    def graph(self) -> Graph:
        gate, active = self.gate, self.gate.plan.active_id
        if active and gate.step and gate.step.is_call and gate.step.until is None:
            return graph_of(active)  # a run's earlier graphs are not kept, and a call is the same in each
        return graph_of(self.version.pk)

    @cached_property
    def is_in_run(self) -> bool:
        return self.gate.step is not None and self.gate.plan.is_run

    @cached_property
    def toward(self) -> Plan | None:
        """Of a child's gate: the highest plan above that this person may see."""
        return next(iter(PlanTree(self.gate.plan, self.viewer.person).above), None)

    @property
    def why(self) -> str:
        """What the agent said with the version. An addition speaks only of its own steps, and a call for itself."""
        version, step = self.version, self.gate.step
        if not self.sees_plan:
            return ""
        if version.kind == Version.Kind.ADDITION:
            return version.why if step and not step.is_call and step.since == version.number else ""
        return "" if version.kind == Version.Kind.EDIT else version.why

    @cached_property
    def node(self) -> Node | None:
        return self.graph.nodes.get(self.gate.step.step_id) if self.gate.step else None

    @property
    def is_call(self) -> bool:
        return self.gate.kind in Gate.WITH_A_CALL

    @property
    def tool(self) -> Tool:
        return self.viewer.policy.tool(self.gate.preview["tool"])

    @property
    def workspace(self) -> Workspace:
        return Workspace.of(self.gate.preview)

    @cached_property
    def masks(self) -> list[str]:
        return masks_at(self.gate)

    @cached_property
    def texts(self) -> list[Text]:
        names = revisions.texts_of(self.gate, self.viewer.policy)
        return [Text(self.gate, name, self.viewer.person, self.typed) for name in names]

    @cached_property
    def evidence(self) -> GateEvidence:
        return GateEvidence(self.gate, self.viewer, sees_plan=self.sees_plan)

    @property
    def goal(self) -> str:
        """Unless it says nothing, or only repeats the start of the conversation."""
        goal, plan = self.graph.document.goal, self.gate.plan
        is_given = not plan.is_run or goal not in (f"Calls by {plan.owner.name}", self.gate.preview.get("tool"))
        return goal if is_given and not self.evidence.first_said.strip().startswith(goal.rstrip("…")) else ""

    @property
    def sub_agent(self) -> str:
        return (
            runs.noted(self.node.spec, "sub_agent") if self.node and self.gate.step and self.gate.step.is_call else ""
        )

    def answer_form(self, posted: QueryDict | None = None) -> AnswerForm | None:
        schema = progress.answer_schema(self.gate)
        return AnswerForm(self.gate.pk, schema, posted) if schema else None

    @property
    def assumptions(self) -> list[str]:
        return [self.graph.document.assumptions[name] for name in self.node.spec.assumes] if self.node else []

    @cached_property
    def unblocked(self) -> Unblocked | None:
        step, active = self.gate.step, self.gate.plan.active_id
        is_shown = self.gate.is_open and self.sees_plan
        if not (step and active and is_shown) or step.has_ended or step.undoes_id or step.is_call:
            return None
        graph = graph_of(active)
        direct = set(graph.dependents.get(step.step_id, ()))
        later = sorted(graph.in_order(graph.downstream([step.step_id]) - {step.step_id}), key=lambda i: i not in direct)
        first = [(graph.specs[id], id in direct) for id in later[:MOST_UNBLOCKED]]
        return Unblocked(first, len(later) - len(first))

    @property
    def fates(self) -> list[tuple[str, int]]:
        return [(fate, len(self.version.diff[fate])) for fate in FATES if self.version.diff.get(fate)]

    @cached_property
    def stops(self) -> Stops:
        return Stops(PlanStatus(self.gate.plan, self.gate.version, outputs=False))

    @property
    def undone(self) -> list[Undone]:
        return undone_by(self.gate.plan, self.viewer.policy, self.graph, self.gate.version)

    @property
    def outline(self) -> list[tuple[StepSpec, str]]:
        """The steps of a version that is short enough to list, each with its risk."""
        specs = self.graph.specs.values() if len(self.graph.specs) <= MOST_STEPS else ()
        return [(spec, self.viewer.policy.tool(spec.tool).risk) for spec in specs]

    @property
    def results(self) -> list[tuple[str, Any]]:
        # Not in the template, where a step named "items" would be found before the method, and hide the others.
        return list(self.gate.preview["artifacts"].items())

    @cached_property
    def use(self) -> Use | None:
        is_one = self.gate.kind == Kind.ALLOWANCE
        return Use(self.gate.allowance, self.viewer.person, self.viewer.policy) if is_one else None

    @property
    def coverage(self) -> upcoming_calls.Coverage:
        """What the allowance that is asked for would cover, if this person granted it."""
        assert self.use
        plan, policy, terms = self.gate.plan, self.viewer.policy, self.use.terms
        if plan.active_id:
            calls = upcoming_calls.waiting(plan, policy, terms.tool)
        else:
            calls = [
                call for call in upcoming_calls.foreseen(PlanStatus(plan, outputs=False)) if call.tool == terms.tool
            ]
        return upcoming_calls.coverage(terms, calls, plan, policy, [self.viewer.person])
