"""All that is known of one step."""

from typing import Any, NamedTuple

from django.utils.functional import cached_property
from django.utils.translation import gettext, gettext_lazy, pgettext

from approvals.pages.plan.related import MOST_LINKED
from approvals.pages.plan.stops import Stops
from plans import wording
from plans.core.base import formatting
from plans.core.evaluation.call_summary import values_in_words
from plans.core.plan import joins
from plans.core.plan.document import Dependency
from plans.models import Artifact, Attempt, Checkpoint, Gate
from plans.queries.status import PlanStatus, StepStatus

ATTEMPTS_LISTED = 20
ON_FAILURE = {
    "replan": gettext_lazy("Replan"),
    "retry_or_alternative": gettext_lazy("Try the alternative, or else replan"),
    "clarify": gettext_lazy("Ask a person"),
    "continue": gettext_lazy("The plan goes on"),
    "abort": gettext_lazy("The plan fails"),
}
_JOINS = {
    "all": "",
    "any": gettext_lazy("The first success is enough"),
    "settled": gettext_lazy("All must end, and one must give a result"),
}


class Need(NamedTuple):
    dependency: Dependency
    state: str  # succeeded if it is met, failed if it is lost
    words: str


class StepDetail:
    def __init__(self, status: PlanStatus, step: StepStatus, stops: Stops) -> None:
        self.status, self.step, self.row = status, step, step.row
        self.tool = status.policy.tool(step.spec.tool)
        self._stops, self.stop = stops, stops.by_step.get(step.id)
        self.why = status.why(step)
        self.on_failure, self.join = ON_FAILURE[step.spec.on_failure], _JOINS[step.spec.join]
        self.gate = status.gates.get(step.row.pk) if step.row else None

    @property
    def signers(self) -> str:
        return wording.series([person.name for person in self.status.signers(self.gate)]) if self.gate else ""

    @cached_property
    def call(self) -> dict[str, Any]:
        """The bound call once there is one, and until then the call as written."""
        bound = self.row and self.row.preview
        source = bound or {"tool": self.step.spec.tool, "args": self.step.spec.args}
        return {"tool": source["tool"], "args": source["args"], "is_bound": bool(bound)}

    @property
    def summary(self) -> str:
        tool, args = self.call["tool"], self.call["args"]
        template = self.status.policy.tool(tool).summary
        return values_in_words(template, tool, args) if template and self.call["is_bound"] else ""

    @property
    def cost(self) -> str:
        return formatting.number(self.status.policy.reservation(self.step.spec.tool, self.step.spec))

    @property
    def assumes(self) -> list[str]:
        return [self.status.graph.document.assumptions[name] for name in self.step.spec.assumes]

    @cached_property
    def needs(self) -> list[Need]:
        node = self.status.graph.nodes.get(self.step.id)
        found = [self._need(dependency) for dependency in node.dependencies] if node else []
        return sorted(found, key=lambda need: need.state == "succeeded")

    @property
    def met(self) -> int:
        return sum(need.state == "succeeded" for need in self.needs)

    @property
    def dependents(self) -> list[str]:
        return self._stops.first(self.status.graph.dependents.get(self.step.id, []), MOST_LINKED)

    @cached_property
    def attempts(self) -> list[tuple[Attempt, float | None]]:
        """Newest first, with their seconds. Those of earlier versions are listed too."""
        found = self.status.plan.attempts.filter(step__step_id=self.step.id).order_by("-pk")[:ATTEMPTS_LISTED]
        return [(each, (each.ended_at - each.started_at).total_seconds() if each.ended_at else None) for each in found]

    @cached_property
    def earlier_attempts(self) -> int:
        """How many are not listed."""
        made = self.status.plan.attempts.filter(step__step_id=self.step.id)
        return made.count() - ATTEMPTS_LISTED if len(self.attempts) == ATTEMPTS_LISTED else 0

    @cached_property
    def artifact(self) -> Artifact | None:
        """What other steps see, or else the last output, which they may not."""
        if self.row is None:
            return None
        return self.row.artifact or Artifact.objects.filter(attempt__step=self.row).order_by("pk").last()

    @cached_property
    def inputs(self) -> list[tuple[str, Artifact | None]]:
        if self.artifact is None:
            return []
        hashes = self.artifact.inputs
        earlier = self.status.plan.artifacts.filter(pk__lt=self.artifact.pk, step_id__in=hashes).defer("output")
        found = {each.step_id: each for each in earlier.order_by("pk") if each.hash == hashes[each.step_id]}
        return [(id, found.get(id)) for id in hashes]

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        return self.row.checkpoints.order_by("pk").last() if self.row else None

    def _need(self, dependency: Dependency) -> Need:
        source = self.status.states[dependency.step] if dependency.step else "succeeded"
        words = [str(_SAID.get(source, gettext("has not finished")))] if dependency.step else []
        enough = {"succeeded", "skipped"} if dependency.optional else {"succeeded"}
        is_met = source in (joins.ENDED if dependency.kind == "resource" else enough)
        state = "succeeded" if is_met else "failed" if source in joins.ENDED else "pending"
        if dependency.kind == "approval":
            approved = bool(self.row and self.row.gate and self.row.gate.state == Gate.State.APPROVED)
            said = gettext("{who} approved") if approved else gettext("{who} must approve")
            words.append(wording.filled(said, who=dependency.group or gettext("a reviewer")))
            state = state if approved or not is_met else "waiting" if self.gate else "pending"
        if dependency.resource:
            is_held = dependency.resource in self.status.waiting_on(self.step) and self.step.state == "ready"
            words.append(
                gettext("another step holds {resource}").format(resource=dependency.resource)
                if is_held
                else gettext("takes {resource}").format(resource=dependency.resource)
            )
            state = "waiting" if is_held else state
        if dependency.max_age is not None:
            words.append(gettext("at most {duration} old").format(duration=wording.duration(dependency.max_age)))
        return Need(
            dependency,
            state,
            pgettext("between statements", "; ").join(words + [gettext("optional")] * dependency.optional),
        )


_SAID = {
    "succeeded": gettext_lazy("succeeded"),
    "failed": gettext_lazy("failed"),
    "partial": gettext_lazy("failed, with part of a result"),
    "skipped": gettext_lazy("was skipped"),
    "cancelled": gettext_lazy("was cancelled"),
    "blocked": gettext_lazy("is blocked"),
    "running": gettext_lazy("is running"),
}
