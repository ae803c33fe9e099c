"""All that a person needs to judge one gate. It reads and offers; `plans.runtime.actions.decide` and its kin decide."""

from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Prefetch, Q, QuerySet
from django.http import QueryDict
from django.urls import reverse
from django.utils.translation import gettext, gettext_lazy, pgettext_lazy

from accounts.models import User
from approvals.pages.allowance import upcoming_calls
from approvals.pages.allowance.offers import Offers
from approvals.pages.allowance.suggestion import Suggestion
from approvals.pages.allowance.use import Use
from approvals.pages.evidence.appearances import Appearance
from approvals.pages.evidence.gate_evidence import GateEvidence
from approvals.pages.gate.answer_form import AnswerForm
from approvals.pages.gate.arguments import Argument, Comparison, arguments_of, compare
from approvals.pages.gate.card import GateCard
from approvals.pages.gate.decision_options import DecisionOptions
from approvals.pages.gate.grants import Grants
from approvals.pages.gate.texts import Text
from approvals.pages.plan.plan_tree import PlanTree
from approvals.pages.plan.stops import Stops
from approvals.queries import ledger_details, runs
from approvals.queries.attendance import Attendance, Shortage
from ledger.canonical import digest
from plans.core.base.workspace import Workspace
from plans.core.evaluation import quorum
from plans.core.plan.diff import FATES
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph, Node
from plans.core.policy.document import Tool
from plans.models import Artifact, Attempt, Decision, Effect, Gate, Plan, Step, Version
from plans.queries import progress, reasons, revisions
from plans.queries.amendments import Undone, undone_by
from plans.queries.authority import is_too_weak, why_cannot_decide, writer_of
from plans.queries.comments import own_words
from plans.queries.masked_values import masks_at
from plans.queries.progress import earlier_result
from plans.queries.revisions import is_pasted
from plans.queries.status import PlanStatus
from plans.queries.suggestions import suggested_at
from plans.storage.graphs import graph_of
from plans.wording import Words

Kind = Gate.Kind

MOST_UNBLOCKED = 5
MOST_STEPS = 50
MOST_CALLS_BEFORE = 5

# What the buttons for `approve` and `reject` say.
_ANSWERS: dict[str, tuple[Words, Words]] = {
    Kind.REVIEW: (gettext_lazy("Approve this version"), gettext_lazy("Request changes")),
    Kind.STEP: (gettext_lazy("Approve these values"), gettext_lazy("Reject")),
    Kind.CHECKPOINT: (gettext_lazy("Pass this result"), gettext_lazy("Fail it")),
    Kind.QUESTION: (gettext_lazy("Send the answer"), gettext_lazy("Decline to answer")),
    Kind.IN_DOUBT: (gettext_lazy("It happened"), gettext_lazy("It did not happen")),
    Kind.UNAPPROVED: (gettext_lazy("Acknowledge"), pgettext_lazy("verb", "Object")),
    Kind.ACCEPTANCE: (gettext_lazy("Accept the result"), gettext_lazy("Reject")),
    Kind.ALLOWANCE: (gettext_lazy("Grant this allowance"), gettext_lazy("Reject")),
}


class Unblocked(NamedTuple):
    first: list[tuple[StepSpec, bool]]  # each with whether it follows directly
    more: int


def whole_gates(user: User) -> QuerySet[Gate]:
    """The gates that the user may see, with the rows that a `GateContext` reads."""
    decisions = Prefetch("decisions", Decision.objects.select_related("person", "passkey"))
    gates = Gate.objects.visible_to(user).select_related("plan__owner", "plan__paused_by", "step", "attempt")
    return gates.prefetch_related(decisions)


class GateContext(GateCard):
    typed: QueryDict | None = None  # the form, if it has come back

    # What is asked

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
    def arguments(self) -> list[Argument]:
        return arguments_of(self.gate, self.tool, self.node, self.since_earlier)

    @cached_property
    def texts(self) -> list[Text]:
        names = revisions.texts_of(self.gate, self.viewer.policy)
        return [Text(self.gate, name, self.viewer.person, self.typed) for name in names]

    @cached_property
    def evidence(self) -> GateEvidence:
        return GateEvidence(self.gate, self.viewer, sees_plan=self.sees_plan)

    @property
    def rows(self) -> list[tuple[Argument, Text | None, list[Appearance]]]:
        """A reference comes from its result, and a default from its tool, so where else they appear is no news."""
        texts, found = {text.name: text for text in self.texts}, self.evidence.appearances
        return [
            (
                each,
                texts.get(each.name),
                [] if each.origin.kind in ("reference", "default") else found.get(each.name, []),
            )
            for each in self.arguments
        ]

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

    # What came before and after

    @cached_property
    def calls_before(self) -> list[runs.Line]:
        gate = self.gate
        places = runs.places(gate.plan) if self.is_in_run and self.sees_plan else []
        end = next((n for n, place in enumerate(places) if gate.step and place.step_id == gate.step.step_id), 0)
        start = max(end - MOST_CALLS_BEFORE, 0)
        return runs.lines(gate.plan, self.viewer.policy, places[start:end], start + 1) if end else []

    @cached_property
    def earlier(self) -> Gate | None:
        return self._same_question().filter(pk__lt=self.gate.pk).last() if self.gate.kind == Kind.STEP else None

    @cached_property
    def since_earlier(self) -> Comparison | None:
        differs = self.earlier and self.earlier.digest != self.gate.digest
        return compare(self.earlier.preview, self.gate.preview) if self.earlier and differs else None

    @cached_property
    def newer(self) -> Gate | None:
        """The latest gate on the same question, once this one has closed unapproved."""
        is_dropped = self.gate.state not in (Gate.State.OPEN, Gate.State.APPROVED)
        return self._same_question().filter(pk__gt=self.gate.pk).last() if is_dropped else None

    @cached_property
    def revision(self) -> Gate | None:
        """The gate of the text that followed this one."""
        return revisions.next_gate(self.gate, self.viewer.person) if self.texts and not self.gate.is_open else None

    @property
    def words(self) -> list[tuple[Decision, ledger_details.Details | None, str]]:
        """Each decision, with what it said besides the comments that stand by their passages."""
        return [
            (each, details, own_words(each, self.gate) if self.texts else each.comment)
            for each, details in self.decided
        ]

    @cached_property
    def next(self) -> Gate | None:
        """The gate that followed this one directly. What differs at a later one is somebody else's doing."""
        return self._same_question().filter(pk__gt=self.gate.pk).first() if self.newer else None

    @cached_property
    def until_next(self) -> Comparison | None:
        return compare(self.gate.preview, self.next.preview) if self.next and self.is_call else None

    @property
    def earlier_effect(self) -> Effect | None:
        assert self.gate.step
        effects = self.gate.plan.effects.filter(step_id=self.gate.step.step_id, created_at__lte=self.gate.opened_at)
        return effects.select_related("attempt", "artifact").order_by("pk").last()

    @property
    def repeated(self) -> QuerySet[Attempt]:
        assert self.gate.step
        same = Attempt.objects.filter(plan__in=self._tree, call=self.gate.call, has_effects=True)
        others = same.filter(outcome__in=Attempt.COUNTED).exclude(
            plan=self.gate.plan, step__step_id=self.gate.step.step_id
        )
        return others.order_by("pk")[: 3 if self.sees_plan else 0]

    @property
    def rejections(self) -> QuerySet[Decision]:
        same = Decision.objects.filter(gate__plan__in=self._tree, gate__call=self.gate.call, gate__lt=self.gate.pk)
        return same.filter(decision=Decision.Choice.REJECT).select_related("person")

    @property
    def taken_back(self) -> list[str]:
        """What people said as they revoked or edited this same call."""
        same = Gate.objects.filter(plan__in=self._tree, call=self.gate.call, kind=Kind.STEP, pk__lt=self.gate.pk)
        return list(same.filter(Q(revoked=True) | Q(edited=True)).order_by("pk").values_list("note", flat=True))

    @cached_property
    def attempts(self) -> list[Attempt]:
        """Those made under this approval."""
        made = Attempt.objects.filter(step=self.gate.step, gate=self.gate).defer("preview").order_by("pk")
        return list(made) if self.gate.kind == Kind.STEP and self.decisions else []

    @cached_property
    def stoppage(self) -> str | None:
        """Why no call of its agent starts, while that bears on this gate."""
        gate = self.gate
        is_unused = gate.state == Gate.State.APPROVED and gate.step and gate.step.state in Step.UNCLAIMED
        return reasons.why_stopped(gate.plan) if gate.is_open or is_unused else None

    # What this person can do

    @cached_property
    def auth_methods(self) -> DecisionOptions:
        return DecisionOptions(self.gate, self.viewer)

    @property
    def own_decision(self) -> Decision | None:
        return next((made for made in self.decisions if made.person_id == self.viewer.person.pk), None)

    @cached_property
    def obstacle(self) -> str | None:
        viewer, own = self.viewer, self.own_decision
        can_lend_more = (
            own
            and self.use
            and self.use.stands
            and own.auth_method != "passkey"
            and self.auth_methods.signing_lends_more
        )
        if own and not (can_lend_more or is_too_weak(own, self.gate, viewer.policy, viewer.now)):
            return gettext("You have approved this. It waits for the others.")
        return why_cannot_decide(viewer.person, self.gate, viewer.policy, viewer.now, writer_of(self.gate.plan))

    @cached_property
    def shortage(self) -> Shortage | None:
        if not self.gate.is_open:
            return None
        attendance = Attendance(self.viewer.policy, self.viewer.now)
        return attendance.shortage(self.gate, writer_of(self.gate.plan), self.decisions)

    @property
    def can_decide(self) -> bool:
        return self.gate.is_open and not self.obstacle

    @property
    def can_join(self) -> bool:
        """Whether they may add their approval to an allowance that stands."""
        return bool(self.use and self.use.stands and not self.obstacle)

    @property
    def allow_url(self) -> str | None:
        """Where to approve what this page shows, and to allow more with it."""
        if not Offers(self.gate, self.viewer).exist:
            return None
        return reverse("allow", args=[self.gate.pk], query={"digest": self.gate.digest, "flag": self.gate.flags})

    @cached_property
    def suggestion(self) -> Suggestion | None:
        terms = suggested_at(self.gate, self.viewer.policy, self.viewer.now) if self.can_steer else []
        return Suggestion(terms) if terms else None

    @property
    def is_last(self) -> bool:
        """Whether this person's approval would complete the quorum."""
        people = self.approvers | {self.viewer.person: quorum.Approver(self.groups_of(self.viewer.person), None)}
        return quorum.is_met(self.gate.requirements, people.values(), self.gate.age(self.viewer.now))

    @property
    def answers(self) -> tuple[Words, Words]:
        if self.texts:
            return gettext("Approve this plan") if revisions.takes_plan(self.tool) else _ANSWERS[Kind.STEP][0], gettext(
                "Request changes"
            )
        return _ANSWERS[self.gate.kind]

    @property
    def approval(self) -> Words:
        return gettext("Run it again") if self.keepable else self.answers[0]

    @property
    def signed_approval(self) -> str:
        is_approval = self.gate.kind in (Kind.REVIEW, Kind.STEP) and not self.keepable
        return (
            gettext("Approve with a passkey")
            if is_approval
            else gettext("{approval}, with a passkey").format(approval=self.approval)
        )

    @cached_property
    def can_comment(self) -> bool:
        return bool(self.texts) and self.gate.is_open and (self.can_decide or self.can_steer)

    @property
    def grants(self) -> Grants | None:
        """What may be allowed with an agent's plan."""
        if not (self.texts and self.node and self.can_steer and revisions.takes_plan(self.tool)):
            return None
        return None if is_pasted(self.gate) else Grants(self.viewer.policy, self.workspace.project or "", self.typed)

    @property
    def can_revise(self) -> bool:
        gate = self.gate
        is_own = gate.plan.owner_id == self.viewer.person.pk and is_pasted(gate)
        return is_own and not (gate.is_open or gate.plan.closed or gate.plan.has_ended or self.revision)

    @property
    def can_steer(self) -> bool:
        person = self.viewer.person
        return person.is_reviewer and self.gate.plan.is_steered_by(person, self.viewer.policy)

    @property
    def can_edit(self) -> bool:
        if not self.can_steer:
            return False
        names = [*self.gate.preview.get("args", ()), *(self.tool.editable or ())] if self.is_call else []
        return self.gate.kind == Kind.STEP and bool(self.node) and any(self.tool.may_edit(name) for name in names)

    @cached_property
    def keepable(self) -> Artifact | None:
        gate = self.gate
        return earlier_result(gate.plan, gate.step) if gate.step and Gate.Flag.RAN_BEFORE in gate.flags else None

    @property
    def can_revoke(self) -> bool:
        gate, step = self.gate, self.gate.step
        if self.use:
            return self.use.can_revoke
        if step is None or gate.kind in Gate.ABOUT_THE_PAST or not self.can_steer:
            return False
        is_unused = step.gate_id == gate.pk and (step.state in Step.UNCLAIMED or step.due_at is not None)
        return gate.is_open or (gate.state == Gate.State.APPROVED and is_unused)

    @property
    def fingerprint(self) -> str:
        """Changes with all that the live parts of the page show."""
        gate = self.gate
        made = [[attempt.state, attempt.outcome] for attempt in self.attempts]
        after = [self.newer and [self.newer.pk, self.newer.state], made, [doubt.state for doubt in self.doubts]]
        terms = [gate.all_flags, gate.requires, self.counts, len(self.decisions), len(self.lapsed), gate.outside]
        terms.append(self.shortage and [str(person.away_until) for person in self.shortage.away])
        used = self.use and [self.use.state, self.use.allowance.calls]
        said = [gate.comments.count(), self.revision and self.revision.pk] if self.texts else None
        return digest(
            [
                gate.state,
                gate.replaced_by_id and self.outcome,
                terms,
                self.stoppage,
                after,
                used,
                said,
                self.can_revoke,
                self.evidence.fingerprint,
            ]
        )[:16]

    @property
    def _tree(self) -> QuerySet[Plan] | list[Plan]:
        plan = self.gate.plan
        return plan.tree().visible_to(self.viewer.person) if plan.is_in_tree else [plan]

    def _same_question(self) -> QuerySet[Gate]:
        gates = self.gate.plan.gates.filter(kind=self.gate.kind).order_by("pk")
        gates = gates if self.sees_plan else gates.visible_to(self.viewer.person)
        if self.use:
            return (
                gates.filter(opened_at=self.gate.closed_at)
                if self.gate.edited and self.gate.closed_at
                else gates.none()
            )
        return gates.filter(step__step_id=self.gate.step.step_id) if self.gate.step else gates
