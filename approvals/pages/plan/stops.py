"""The forecast in words: which steps will stop and for whom, and which may and on what."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from approvals.pages.plan.links import address
from plans.core.analysis.forecast import Forecast
from plans.core.base import formatting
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
        return "Will be refused" if self.forecast.refusal else f"{self.forecast.stops.capitalize()} stop"

    @property
    def terms(self) -> str:
        """What follows `word`."""
        people = list(dict.fromkeys(map(_people, self.forecast.requirements)))
        unknown = self.forecast.unknown
        whom = f"for {formatting.series(people, most=len(people))}" if people else ""
        on = f"depending on {formatting.series(unknown, most=len(unknown))}" if unknown else ""
        return ", ".join(filter(None, [whom, on]))

    @property
    def reasons(self) -> list[str]:
        said = [self.forecast.refusal, *(requirement.why for requirement in self.forecast.requirements)]
        return [words for words in dict.fromkeys(said) if words]


class Stops:
    """Nothing is worked out until it is asked for, so a page that shows no forecast pays for none."""

    def __init__(self, status: PlanStatus) -> None:
        self.status = status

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
        counts = {"will": will + len(self.undos), "may": len(self.by_step) - will}
        return ", ".join(f"{count:,} {word} stop" for word, count in counts.items() if count)

    @property
    def listed(self) -> list[Stop]:
        return list(self.by_step.values())[:MOST_LISTED]

    @property
    def unlisted(self) -> int:
        return max(len(self.by_step) - MOST_LISTED, 0)

    @cached_property
    def version_url(self) -> str:
        return address(self.status.plan, version=self.status.version.number)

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
    return _who(requirement) + requirement.how


def _who(requirement: Requirement) -> str:
    if requirement.group:
        return f"{requirement.quorum} from {requirement.group}" if requirement.quorum > 1 else requirement.group
    return f"{requirement.quorum} reviewers" if requirement.quorum > 1 else "a reviewer"
