"""A version as its reviewer meets it."""

from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from accounts.models import User
from approvals.authority import obstacle, writer_of
from plans.core.document import StepSpec
from plans.core.policy import Policy
from plans.core.review import is_gated
from plans.models import Decision, Gate, Version
from plans.status import PlanStatus


class Ahead(NamedTuple):
    """A step that will stop for approval or, if not `certain`, may once its values are known."""

    spec: StepSpec
    certain: bool
    reasons: list[str]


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
        return obstacle(self.person, self.gate, self.status.policy, timezone.now(), writer) if self.gate else None

    @property
    def may_decide(self) -> bool:
        return self.gate is not None and self.obstacle is None

    @cached_property
    def decision(self) -> Decision | None:
        return Decision.objects.filter(gate__in=self._gates).select_related("person").last()

    @cached_property
    def ahead(self) -> list[Ahead]:
        status = self.status
        unborn = (spec for id, spec in status.graph.specs.items() if status.states[id] == "pending")
        return [found for spec in unborn if (found := approval_ahead(status.policy, spec)).reasons]


def approval_ahead(policy: Policy, spec: StepSpec) -> Ahead:
    reasons = ["Its tool is high risk"] if policy.tool(spec.tool).risk == "high" else []
    reasons += [f"The plan asks for {dependency.group or 'a reviewer'}" for dependency in spec.approvals]
    certain = is_gated(policy, spec)
    for rule in policy.rules_for(spec.tool):
        if require := rule.require:
            who = f"{require.quorum} from {require.group or 'any group'}"
            reasons.append(
                rule.text or f"The rule “{rule.id}” asks for {who}" + (f" if {rule.when}" if rule.when else "")
            )
            certain = certain or not rule.when
    if spec.alternative and policy.tool(spec.alternative.tool).risk == "high":
        reasons.append(f"Its alternative, {spec.alternative.tool}, is high risk")
    return Ahead(spec, certain, reasons)
