"""The forecast in words: which steps will stop and for whom, and which may and on what."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from django.utils.functional import cached_property
from django.utils.translation import gettext

from approvals.pages.plan.links import address
from plans import wording
from plans.core.analysis.forecast import AT_CHECKPOINT, Forecast
from plans.core.analysis.planned_calls import arguments
from plans.core.analysis.step_summary import step_in_words
from plans.core.evaluation.quorum import Requirement
from plans.drawing.picture import Mark
from plans.queries.plan_forecast import plan_forecast, undo_forecast
from plans.queries.status import PlanStatus

MOST_LISTED = 20
_RANKS = {"will": 0, "may": 1, "no": 2}


class Stop(NamedTuple):
    id: str
    forecast: Forecast

    @property
    def word(self) -> str:
        return (
            gettext("Will be refused")
            if self.forecast.refusal
            else gettext("Will stop")
            if self.forecast.stops == "will"
            else gettext("May stop")
        )

    @property
    def terms(self) -> str:
        """What follows `word`."""
        people = list(dict.fromkeys(map(_people, self.forecast.requirements)))
        unknown = [wording.phrase(each) if " " in each else each for each in self.forecast.unknown]
        whom = wording.filled(gettext("for {names}"), names=wording.series(people, most=len(people))) if people else ""
        on = (
            wording.filled(gettext("depending on {names}"), names=wording.series(unknown, most=len(unknown)))
            if unknown
            else ""
        )
        return wording.clauses([whom, on])

    @property
    def reasons(self) -> list[str]:
        said = [self.forecast.refusal, *(requirement.why for requirement in self.forecast.requirements)]
        return [words for words in dict.fromkeys(said) if words]


class Unasked(NamedTuple):
    """A call with effects that will be made, or may be, with no person asked first."""

    id: str
    words: str
    tool: str | None
    args: dict[str, Any]
    may_stop: bool
    is_alternative: bool


class Stops:
    """Nothing is worked out until it is asked for, so a page that shows no forecast pays for none."""

    def __init__(self, status: PlanStatus, url: str = "", *, is_linked: bool = True) -> None:
        """A step's link leads to the page at `url`, or else to its version's."""
        self.status, self.is_linked = status, is_linked
        self.version_url = url or address(status.plan, version=status.version.number)

    @cached_property
    def unasked_ids(self) -> dict[str, str]:
        """The steps still to run that can have an effect before anyone is asked, each with the field of that call."""
        status, found = self.status, {}
        for id, step in status.steps.items():
            stop = self.by_step.get(id)
            # A checkpoint stops the step only once its call has been made.
            stops_first = stop and stop.forecast.stops == "will" and stop.forecast != AT_CHECKPOINT
            is_approved = step.row and step.state == "ready" and step.row.gate_id
            if step.state in ("pending", "ready") and not (stops_first or is_approved):
                fields = (field for field in step.spec.call_fields if field != "compensate")
                acting = [field for field in fields if status.policy.tool(step.spec.call(field)[0]).has_effects]
                if acting or step.spec.delegate:
                    found[id] = acting[0] if acting else "args"
        return found

    @cached_property
    def unasked(self) -> list[Unasked]:
        graph, policy = self.status.graph, self.status.policy
        return [
            Unasked(
                id,
                step_in_words(policy, graph, id, or_values=False) if field == "args" else "",
                graph.specs[id].doer if field == "args" else graph.specs[id].call(field)[0],
                arguments(policy, graph, id, field)[0],
                may_stop=self.kind(id) == "may",
                is_alternative=field != "args",
            )
            for id, field in islice(self.unasked_ids.items(), MOST_LISTED)
        ]

    @cached_property
    def by_step(self) -> dict[str, Stop]:
        """Those that will stop, and then those that may."""
        found = [Stop(id, forecast) for id, forecast in plan_forecast(self.status).items() if forecast.stops != "no"]
        return {stop.id: stop for stop in sorted(found, key=lambda stop: _RANKS[stop.forecast.stops])}

    @cached_property
    def undos(self) -> list[Stop]:
        return [Stop(id, forecast) for id, forecast in undo_forecast(self.status).items()]

    @property
    def needs_acceptance(self) -> bool:
        return any(rule.check is None for rule in self.status.graph.document.success_checks)

    @property
    def exist(self) -> bool:
        return bool(self.by_step or self.undos)

    @property
    def tally(self) -> str:
        will = sum(stop.forecast.stops == "will" for stop in self.by_step.values())
        may, will = len(self.by_step) - will, will + len(self.undos)
        return wording.clauses(
            [
                gettext("{will:,} will stop").format(will=will) if will else "",
                gettext("{may:,} may stop").format(may=may) if may else "",
            ]
        )

    @property
    def listed(self) -> list[Stop]:
        return list(self.by_step.values())[:MOST_LISTED]

    @property
    def unlisted(self) -> int:
        return max(len(self.by_step) - MOST_LISTED, 0)

    @cached_property
    def marks(self) -> dict[str, Mark]:
        return {id: Mark(stop.forecast.stops, f"{stop.word} {stop.terms}".strip()) for id, stop in self.by_step.items()}

    def kind(self, step_id: str) -> str:
        return stop.forecast.stops if (stop := self.by_step.get(step_id)) else "no"

    def first(self, ids: Iterable[str], most: int) -> list[str]:
        """In their own order if all fit. If the list will be cut at `most`, those that stop come first."""
        found = list(ids)
        return found if len(found) <= most else sorted(found, key=lambda id: _RANKS[self.kind(id)])


def _people(requirement: Requirement) -> str:
    people = _who(requirement) + wording.how(requirement.how)
    for after, group in requirement.levels if requirement.group else ():
        words = gettext("%(people)s (or %(group)s after %(time)s)")
        people = words % {"people": people, "group": group, "time": wording.duration(after)}
    return people


def _who(requirement: Requirement) -> str:
    if requirement.group:
        return (
            gettext("{quorum} from {group}").format(quorum=requirement.quorum, group=requirement.group)
            if requirement.quorum > 1
            else requirement.group
        )
    return (
        gettext("{quorum} reviewers").format(quorum=requirement.quorum)
        if requirement.quorum > 1
        else gettext("a reviewer")
    )
