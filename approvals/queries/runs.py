"""A run's calls, in order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from django.db.models import Case, Count, Exists, F, Max, Min, OuterRef, Prefetch, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Cast
from django.db.models.lookups import Contains
from django.utils.translation import gettext_lazy

from approvals.queries.progress_bars import ProgressBar
from plans.core.evaluation.call_summary import attributed, values_in_words
from plans.core.plan.document import StepSpec
from plans.core.policy.document import Policy
from plans.models import Decision, Gate, Plan, Step, Version
from plans.queries import progress
from plans.queries.progress import DONE

# An outcome that is no state of a step: the state whose look it has, and its word.
_LOOKS = {
    "succeeded": ("succeeded", gettext_lazy("Done")),
    "refused": ("failed", gettext_lazy("Refused")),
    "withdrawn": ("cancelled", gettext_lazy("Withdrawn")),
    "cancelled": ("cancelled", gettext_lazy("Not made")),
    "cut_off": ("cancelled", gettext_lazy("Cut off")),
    "unreported": ("in_doubt", gettext_lazy("Unknown")),
}
_OF_REPORT = {"start": gettext_lazy("Started"), "end": gettext_lazy("Ran")}
# The failures that are outcomes of their own.
_OF_FAILURE = {"withdrawn": "withdrawn", "not_made": "cancelled", "unreported": "unreported"}
_CODE = Case(
    *(When(Contains(Cast("failure", TextField()), f'"code":"{code}"'), then=Value(code)) for code in _OF_FAILURE)
)


class Place(NamedTuple):
    """Where a call stands in its run."""

    version: int  # that added it
    row: int  # its latest step
    step_id: str


class Tally(NamedTuple):
    done: int = 0
    refused: int = 0
    failed: int = 0
    whole: int = 0

    @classmethod
    def of(cls, outcomes: Counter[str]) -> Self:
        done = sum(outcomes[state] for state in DONE)
        return cls(done, outcomes["refused"], outcomes["failed"], outcomes.total())

    @property
    def progress_bar(self) -> ProgressBar:
        return ProgressBar(self.done, self.whole)


class Line(NamedTuple):
    number: int
    step_id: str
    summary: str
    why: str
    outcome: str
    step: Step
    gate: Gate | None  # the last at which people were asked about it
    at: datetime | None
    sub_agent: str = ""
    allowance: int | None = None  # the gate of the one that covers it
    allowed_by: Sequence[str] = ()
    reports: str = ""  # "start" or "end", if its report does not say whether it worked
    made_unasked: str = ""

    @property
    def look(self) -> str:
        return _LOOKS.get(self.outcome, (self.outcome,))[0]

    @property
    def word(self) -> str:
        if self.outcome == "succeeded" and self.reports in _OF_REPORT:
            return str(_OF_REPORT[self.reports])
        return str(_LOOKS[self.outcome][1] if self.outcome in _LOOKS else Step.State(self.outcome).label)

    @property
    def decisions(self) -> list[Decision]:
        """Those that closed the gate, or count toward it."""
        made = list(self.gate.decisions.all()) if self.gate else []
        return [decision for decision in made if decision.decision != Decision.Choice.APPROVE] or [
            decision for decision in made if not decision.lapsed
        ]

    @property
    def is_decided(self) -> bool:
        return bool(self.gate and self.gate.state in (Gate.State.APPROVED, Gate.State.REJECTED) and self.decisions)

    @property
    def editors(self) -> list[str]:
        return sorted(set(self.step.edits.values()))


def milestones(plan: Plan, *also: int | None) -> QuerySet[Version]:
    """The versions that a person would choose among, newest first. Of additions, the active one and those named."""
    named = Q(number__in=[number for number in (plan.version, *also) if number]) | Q(state=Version.State.IN_REVIEW)
    versions = plan.versions.filter(~Q(kind=Version.Kind.ADDITION) | named)
    return versions.only("plan", "number", "state", "kind", "published_at").order_by("-number")


def tallies(plan_pks: Collection[int]) -> dict[int, Tally]:
    later = Step.objects.filter(plan=OuterRef("plan"), step_id=OuterRef("step_id"), pk__gt=OuterRef("pk"))
    steps = _steps(plan_pks).filter(Q(until=None) | ~Exists(later))
    outcomes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    grouped = steps.annotate(made=Q(attempts__gt=0), code=_CODE).values_list("plan__pk", "state", "made", "code")
    for plan_pk, state, is_made, code, count in grouped.annotate(count=Count("pk")):
        outcomes[plan_pk][_outcome(state, is_made, code)] += count
    return {plan_pk: Tally.of(counted) for plan_pk, counted in outcomes.items()}


def places(plan: Plan) -> list[Place]:
    """Every call in order, also those that a later version dropped. An edited one keeps its place."""
    steps = _steps([plan.pk]).values_list("step_id").annotate(version=Min("since"), row=Max("pk"))
    return sorted(Place(version, row, step_id) for step_id, version, row in steps)


def lines(plan: Plan, policy: Policy, shown: Sequence[Place], first_number: int) -> list[Line]:
    steps = plan.steps.in_bulk([place.row for place in shown])
    versions = plan.versions.filter(number__in={place.version for place in shown})
    added_at = dict(versions.values_list("number", "created_at"))
    gates = plan.gates.defer("preview", "shown").order_by("pk")
    gates = gates.prefetch_related(Prefetch("decisions", Decision.objects.select_related("person")))
    kinds = [Gate.Kind.STEP, Gate.Kind.UNAPPROVED]
    on_calls = {gate.step_id: gate for gate in gates.filter(kind__in=kinds, step__in=steps)}
    unasked = dict(plan.calls.filter(step__in=steps).exclude(made_unasked="").values_list("step__pk", "made_unasked"))
    covered = [step.pk for step in steps.values() if step.allowance_id]
    allowances = dict(plan.steps.filter(pk__in=covered).values_list("pk", "allowance__gate"))
    approver_names = dict(plan.attempts.filter(step__in=covered).order_by("pk").values_list("step__pk", "allowed_by"))

    def line(number: int, place: Place) -> Line:
        step, at = steps[place.row], added_at[place.version]
        spec = progress.spec_of(plan, step)
        outcome = _outcome(step.state, step.attempts > 0, (step.failure or {}).get("code"))
        gate = on_calls.get(place.row)
        summary = _summary(policy, spec, step, gate)
        why, sub_agent = spec.objective or "", noted(spec, "sub_agent")
        allowed = allowances.get(place.row), approver_names.get(place.row) or ()
        reported = noted(spec, "reports"), unasked.get(place.row, "")
        return Line(number, place.step_id, summary, why, outcome, step, gate, at, sub_agent, *allowed, *reported)

    return [line(number, place) for number, place in enumerate(shown, first_number)]


def noted(spec: StepSpec, key: str) -> str:
    """What a hook noted about a call. A planner's `metadata` can be anything."""
    value = spec.metadata.get(key) if isinstance(spec.metadata, dict) else None
    return value if isinstance(value, str) else ""


def lone_summaries(plan_pks: Collection[int], policy: Policy) -> dict[int, str]:
    """Of calls that have no run, and whose goal is only their tool's name."""
    steps = Step.objects.current().filter(plan__in=plan_pks, plan__goal=F("tool"))
    return {
        plan_pk: values_in_words(policy.tool(call["tool"]).summary, call["tool"], call["args"])
        for plan_pk, call in steps.values_list("plan__pk", "preview")
        if call
    }


def _steps(plan_pks: Collection[int]) -> QuerySet[Step]:
    """Without those that a replan dropped before anyone was asked about them."""
    asked = Gate.objects.filter(step=OuterRef("pk"))
    is_told = Q(until=None) | Q(is_call=True) | Q(attempts__gt=0) | ~Q(state=Step.State.CANCELLED) | Exists(asked)
    return Step.objects.planned().filter(is_told, plan__in=plan_pks)


def _outcome(state: str, is_made: bool, code: str | None) -> str:
    if code in _OF_FAILURE:
        return _OF_FAILURE[code]
    if state == Step.State.CANCELLED and is_made:
        return "cut_off"
    return "refused" if state == Step.State.FAILED and not is_made else state


def _summary(policy: Policy, spec: StepSpec, step: Step, gate: Gate | None) -> str:
    if gate and gate.kind == Gate.Kind.STEP:
        return attributed(gate.summary, {"tool": step.tool, "step_id": step.step_id, "delegate": step.delegate})
    tool, args = (step.preview["tool"], step.preview["args"]) if step.preview else (spec.tool, spec.args)
    return values_in_words(policy.tool(tool).summary, tool, args, spec.objective or spec.id)
