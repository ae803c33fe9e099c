"""Notices, with their plan and gates as they stand now."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.functional import cached_property

from approvals.notifications.models import Notice, Post
from approvals.queries.attendance import Attendance
from plans.core.policy.document import Policy
from plans.models import Decision, Plan, Version
from plans.queries.authority import is_too_weak


@dataclass(frozen=True)
class Payload:
    plan: Plan
    notices: list[Notice]
    policy: Policy
    now: datetime
    active_writer: int | None
    decided: set[tuple[int, int]]  # a gate, and a person who has had their say at it

    @classmethod
    def load(cls, plan_pk: int, notices: QuerySet[Notice], policy: Policy) -> Self:
        plan = Plan.objects.select_related("owner").get(pk=plan_pk)
        whole = notices.select_related("gate__step").defer("gate__preview", "gate__shown", "gate__step__preview")
        found = list(whole.order_by("pk"))
        for notice in found:
            if notice.gate:
                notice.gate.plan = plan
        gates, now = {notice.gate.pk: notice.gate for notice in found if notice.gate}, timezone.now()
        made = Decision.objects.filter(gate__in=notices.values("gate")).select_related("person", "passkey")
        standing = (
            each for each in made if each.gate_id in gates and not is_too_weak(each, gates[each.gate_id], policy, now)
        )
        return cls(
            plan,
            found,
            policy,
            now,
            plan.versions.filter(state=Version.State.ACTIVE).values_list("writer", flat=True).first(),
            {(each.gate_id, each.person_id) for each in standing},
        )

    @cached_property
    def posts(self) -> dict[tuple[int | None, str], Post]:
        """The plan's, by gate and channel."""
        return {(post.gate_id, post.channel): post for post in Post.objects.filter(plan=self.plan).exclude(gate=None)}

    @cached_property
    def next_levels(self) -> dict[int | None, list[tuple[datetime, str]]]:
        """By gate, for those that were noted as unattended and still are."""
        gates = [each.gate for each in self.notices if each.type == Notice.Type.UNATTENDED and each.gate]
        attendance, given = Attendance(self.policy, self.now), defaultdict(list)
        made = Decision.objects.filter(gate__plan=self.plan, gate__state="open").select_related("person", "passkey")
        for decision in made:
            given[decision.gate_id].append(decision)
        return {
            gate.pk: shortage.next_levels
            for gate in gates
            if (shortage := attendance.shortage(gate, self.active_writer, given[gate.pk]))
        }

    def still_waits(self, notice: Notice) -> bool:
        if notice.type in (Notice.Type.DECIDED, Notice.Type.CLOSED):  # though its gate may be open
            return False
        if notice.type == Notice.Type.UNATTENDED:
            return notice.gate_id in self.next_levels
        return notice.gate.is_open if notice.gate else notice.stalled_at == self.plan.moved_at
