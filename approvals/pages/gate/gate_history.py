"""What came before a gate and after it, and how its call differs from the earlier one."""

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from approvals.pages.evidence.appearances import Appearance
from approvals.pages.gate.arguments import Argument, Comparison, arguments_of, compare
from approvals.pages.gate.gate_question import GateQuestion
from approvals.pages.gate.texts import Text
from approvals.queries import ledger_details, runs
from plans.models import Attempt, Decision, Effect, Gate, Plan, Step
from plans.queries import reasons, revisions
from plans.queries.comments import own_words

Kind = Gate.Kind

MOST_CALLS_BEFORE = 5


class GateHistory(GateQuestion):
    @cached_property
    def arguments(self) -> list[Argument]:
        return arguments_of(self.gate, self.tool, self.node, self.since_earlier)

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
