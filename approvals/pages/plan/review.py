"""A version as its reviewer meets it."""

from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from accounts.models import User
from approvals.pages.allowance.offers import Offers
from approvals.pages.viewer import Viewer
from plans.models import Decision, Gate, Version
from plans.queries.amendments import Undone, undone_by
from plans.queries.authority import why_cannot_decide, writer_of
from plans.queries.masked_values import masks_at
from plans.queries.status import PlanStatus


class Review:
    def __init__(self, status: PlanStatus, person: User) -> None:
        self.status, self.person = status, person
        self._gates = status.plan.gates.filter(kind=Gate.Kind.REVIEW, version=status.version.number)

    @cached_property
    def gate(self) -> Gate | None:
        """The open gate. It is always the one on this version, so its digest is that of what the page shows."""
        return self._gates.open().first() if self.status.version.state == Version.State.IN_REVIEW else None

    @cached_property
    def obstacle(self) -> str | None:
        writer = writer_of(self.status.plan)
        return (
            why_cannot_decide(self.person, self.gate, self.status.policy, timezone.now(), writer) if self.gate else None
        )

    @property
    def has_masks(self) -> bool:
        return bool(self.gate and masks_at(self.gate))

    @property
    def may_steer(self) -> bool:
        return self.person.is_reviewer and self.status.plan.is_steered_by(self.person, self.status.policy)

    @property
    def may_decide(self) -> bool:
        return self.gate is not None and self.obstacle is None

    @cached_property
    def may_amend(self) -> bool:
        """Whether to offer it, on the version that is on show."""
        status, plan = self.status, self.status.plan
        if not self.may_steer or plan.has_ended or plan.is_run:
            return False
        is_own = self.person.pk in (plan.owner_id, status.version.writer_id) and status.policy.self_approval == "deny"
        return self.may_decide or (status.is_active and not (plan.proposal_id or is_own))

    @cached_property
    def undone(self) -> list[Undone]:
        return undone_by(self.status.plan, self.status.policy, self.status.graph, self.status.version.number)

    @property
    def allow_url(self) -> str | None:
        if not (self.gate and self.status.policy.has_allowances and Offers(self.gate, Viewer(self.person)).exist):
            return None
        return reverse("allow", args=[self.gate.pk], query={"next": self.status.plan.get_absolute_url()})

    @cached_property
    def decision(self) -> Decision | None:
        return Decision.objects.filter(gate__in=self._gates).select_related("person").last()
