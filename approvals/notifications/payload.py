"""Notices, with their plan and gates as they stand now."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

from django.db.models import QuerySet
from django.utils import timezone

from approvals.notifications.models import Notice, Post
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

    def still_waits(self, notice: Notice) -> bool:
        if notice.type in (Notice.Type.DECIDED, Notice.Type.CLOSED):  # though its gate may be open
            return False
        return notice.gate.is_open if notice.gate else notice.stalled_at == self.plan.moved_at
