"""All that a person needs to judge one gate, and what they can do at it. It only reads and offers."""

from django.db.models import Prefetch, QuerySet
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext, gettext_lazy, pgettext_lazy

from accounts.models import User
from approvals.pages.allowance.offers import Offers
from approvals.pages.allowance.suggestion import Suggestion
from approvals.pages.gate.decision_options import DecisionOptions
from approvals.pages.gate.gate_history import GateHistory
from approvals.pages.gate.grants import Grants
from approvals.queries.attendance import Attendance, Shortage
from ledger.canonical import digest
from plans.core.evaluation import quorum
from plans.models import Artifact, Decision, Gate, Step
from plans.queries import revisions
from plans.queries.authority import is_too_weak, why_cannot_decide, writer_of
from plans.queries.progress import earlier_result
from plans.queries.revisions import is_pasted
from plans.queries.suggestions import suggested_at
from plans.wording import Words

Kind = Gate.Kind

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


def whole_gates(user: User) -> QuerySet[Gate]:
    """The gates that the user may see, with the rows that a `GateContext` reads."""
    decisions = Prefetch("decisions", Decision.objects.select_related("person", "passkey"))
    gates = Gate.objects.visible_to(user).select_related("plan__owner", "plan__paused_by", "step", "attempt")
    return gates.prefetch_related(decisions)


class GateContext(GateHistory):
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
