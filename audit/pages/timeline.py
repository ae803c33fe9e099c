"""One page of a plan's events, in chapters that each begin when a version is proposed."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from urllib.parse import urlencode

from django.db.models import Q
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext, gettext_lazy

from audit.calls import CallWords
from audit.pages.chapters import Chapter, Opening, chapters, openings
from audit.pages.sentences import Sentence, sentence
from audit.story import Entry, entries
from ledger.canonical import canonical
from ledger.models import Event
from plans import wording
from plans.models import Artifact, Plan, Version
from plans.wording import Words

PAGE = 150


class Selection(NamedTuple):
    label: Words
    events: Q


_ROUTINE = (
    *("step.pending", "step.waiting_approval", "step.ready", "step.running", "step.succeeded", "attempt.started"),
    *("gate.approved", "gate.rejected", "plan.running", "plan.in_review", "plan.paused"),
)
SELECTIONS = {
    "": Selection(gettext_lazy("Main events"), ~Q(type__in=_ROUTINE)),
    "all": Selection(gettext_lazy("Every event"), Q()),
    "gates": Selection(gettext_lazy("Gates and decisions"), Q(type__startswith="gate.")),
    "replans": Selection(
        gettext_lazy("Versions and triggers"), Q(type__startswith="version.") | Q(type__startswith="trigger.")
    ),
    "attempts": Selection(gettext_lazy("Attempts"), Q(type__startswith="attempt.") | Q(type__startswith="checkpoint.")),
    "effects": Selection(gettext_lazy("Effects"), Q(type="effect.recorded")),
}


class Link(NamedTuple):
    words: str
    url: str = ""
    allowance: int | None = None  # its gate, in place of a `url`


class Line(NamedTuple):
    event: Entry
    sentence: Sentence
    links: list[Link]
    inputs: list[Link]


@dataclass
class Timeline:
    """The events after `after`, or else those around the event `at`, which no filter hides."""

    plan: Plan
    show: str = ""
    step: str = ""
    actor: str = ""
    after: int | None = None
    at: int | None = None

    @cached_property
    def seqs(self) -> list[int]:
        """Of all the events that the filters let through."""
        wanted = SELECTIONS[self.show].events & (Q(actor__iexact=self.actor) if self.actor else Q())
        if self.step:
            wanted &= Q(text__contains=f'"step":{canonical(self.step)},')
        events = Event.objects.filter(stream__name=self.plan.plan_id).order_by("seq")
        seqs = events.filter(wanted | Q(seq=self.at or 0) if wanted else wanted).values_list("seq", flat=True)
        routine = self._additions_published() - {self.at} if self.show in ("", "replans") else set()
        return [seq for seq in seqs if seq not in routine]

    @cached_property
    def start(self) -> int:
        if self.at:
            return max(bisect_right(self.seqs, self.at) - 1, 0) // PAGE * PAGE
        return bisect_right(self.seqs, self.after or 0)

    @property
    def earlier(self) -> str | None:
        """The `after` of the page before."""
        return str(self.seqs[max(self.start - PAGE, 0)] - 1) if self.start else None

    @property
    def later(self) -> int | None:
        return self.seqs[self.start + PAGE - 1] if len(self.seqs) > self.start + PAGE else None

    def neighbours(self) -> tuple[int | None, int | None]:
        """The shown events before and after `at`."""
        at = self.at or 0
        return max((seq for seq in self.seqs if seq < at), default=None), next((s for s in self.seqs if s > at), None)

    @cached_property
    def openings(self) -> list[Opening]:
        return openings(self.plan)

    @cached_property
    def has_additions(self) -> bool:
        return any(opening.is_addition for opening in self.openings)

    @cached_property
    def sections(self) -> list[tuple[Chapter, list[Line]]]:
        def opening_of(line: Line) -> Opening:
            return self.openings[max(bisect_right(self.openings, line.event["seq"], key=lambda each: each.seq) - 1, 0)]

        lines = {opening: list(group) for opening, group in groupby(self._lines(), opening_of)}
        return list(zip(chapters(self.plan, lines), lines.values(), strict=True))

    @cached_property
    def events(self) -> list[Entry]:
        return list(entries(self.plan.plan_id, seqs=self.seqs[self.start : self.start + PAGE]))

    def _additions_published(self) -> set[int]:
        """Each of these events only repeats the one before it. Versions are published in the order of their numbers."""
        events = Event.objects.filter(stream__name=self.plan.plan_id, type="version.published").order_by("seq")
        kinds = self.plan.versions.exclude(published_at=None).order_by("number").values_list("kind", flat=True)
        pairs = zip(events.values_list("seq", flat=True), kinds, strict=False)
        return {seq for seq, kind in pairs if kind == Version.Kind.ADDITION}

    def _lines(self) -> list[Line]:
        def named(key: str) -> list[int]:
            return [event["data"][key] for event in self.events if event["data"] and event["data"].get(key)]

        gates = self.plan.gates.filter(pk__in=named("gate")).select_related("step").defer("preview", "step__preview")
        summaries = {gate.pk: wording.gate_headline(gate) for gate in gates}
        effects = self.plan.effects.filter(pk__in=named("effect"))
        grounds = effects.values_list("pk", "attempt__gate", "attempt__allowance__gate", "attempt__allowed_by")
        approvals = {pk: _grounds(gate, allowance, names) for pk, gate, allowance, names in grounds}
        calls = CallWords()
        return [
            Line(event, sentence(event, summaries, calls), self._links(event, approvals), self._inputs(event))
            for event in self.events
        ]

    def _links(self, event: Entry, approvals: Mapping[int, list[Link]]) -> list[Link]:
        data = event["data"] or {}
        match event["type"]:
            case "effect.recorded":
                return approvals.get(data.get("effect", 0), [])
            case "attempt.started":
                return _grounds(data.get("gate"), data.get("allowance"), data.get("allowed_by"))
            case "gate.opened" | "gate.decided" if data:
                return [Link(gettext("What they saw"), reverse("gate", args=[data["gate"]]))]
            case "delegation.started" | "delegation.ended" if data:
                return [Link(gettext("Its history"), reverse("history", args=[data["child"]]))]
            case "attempt.succeeded" | "attempt.failed" if artifact := self._artifact_of(event):
                return [self._link_to(artifact)]
        return []

    def _inputs(self, event: Entry) -> list[Link]:
        if (artifact := self._artifact_of(event)) is None:
            return []
        found = (
            next((each for each in self._sources.get(source, ()) if each.pk < artifact.pk), None)
            for source in artifact.inputs.items()
        )
        return [self._link_to(each) for each in found if each]

    def _artifact_of(self, event: Entry) -> Artifact | None:
        hash = event["data"].get("artifact") if event["data"] and event["attempt"] else None
        return self._artifacts.get((event["step"], event["version"], hash))

    @cached_property
    def _artifacts(self) -> dict[tuple[str, int, str | None], Artifact]:
        steps = {event["step"] for event in self.events if event["attempt"]}
        found = self.plan.artifacts.filter(step_id__in=steps).defer("output")
        return {(artifact.step_id, artifact.version, artifact.hash): artifact for artifact in found}

    @cached_property
    def _sources(self) -> dict[tuple[str, str], list[Artifact]]:
        """What those artifacts were made from, by step and hash, newest first."""
        steps = {id for artifact in self._artifacts.values() for id in artifact.inputs}
        found: dict[tuple[str, str], list[Artifact]] = {}
        for artifact in self.plan.artifacts.filter(step_id__in=steps).defer("output", "inputs").order_by("-pk"):
            found.setdefault((artifact.step_id, artifact.hash), []).append(artifact)
        return found

    def _link_to(self, artifact: Artifact) -> Link:
        words = artifact.step_id if self.has_additions else str(artifact)
        return Link(words, step_url(self.plan, artifact.version, artifact.step_id))


def _grounds(gate: int | None, allowance: int | None, allowed_by: list[str] | None) -> list[Link]:
    if allowance:
        return [Link(gettext("Allowed by {names}").format(names=wording.listed(allowed_by or ())), allowance=allowance)]
    return [Link(gettext("What was approved"), reverse("gate", args=[gate]))] if gate else []


def step_url(plan: Plan, version: int, step_id: str) -> str:
    return f"{plan.get_absolute_url()}?{urlencode({'version': version, 'step': step_id})}"
