"""The filters of the three pages, which live in their addresses."""

from datetime import UTC, date, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms

from audit.models import Record
from audit.pages.timeline import SELECTIONS
from audit.search import Period, Search
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS
from plans.models import Trigger


def _text(label: str, **attrs: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=500, widget=forms.TextInput(attrs))


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


def _position() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput)


_zones = cache(available_timezones)


class LocalSearch(Search):
    """A search whose days are the reader's own."""

    zone: str = ""

    @property
    def days_in(self) -> tzinfo:
        return ZoneInfo(self.zone) if self.zone else UTC


class Filters(forms.Form):
    @property
    def chosen(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}


class PeriodForm(Filters):
    agent = _text("Agent", list="agents")
    since = _day("From")
    until = _day("To")
    after = _position()

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        for name, day in (("since", since), ("until", until)):
            if day and day in (date.min, date.max):  # in another zone, it would be off the calendar
                self.cleaned_data[name] = day + timedelta(1 if day == date.min else -1)
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def period(self) -> Period:
        return Period(**self.chosen)


class SearchForm(PeriodForm):
    q = _text("Words", type="search", placeholder="An order, an amount, a plan", **{"data-key": "/"})
    person = _text("Person", list="people")
    tool = _text("Tool", list="tools")
    outcome = forms.ChoiceField(required=False, choices=[("", "Any"), *Record.Outcome.choices])
    reason = forms.ChoiceField(label="Replan reason", required=False, choices=[("", "Any"), *Trigger.Reason.choices])
    via = forms.ChoiceField(
        label="Decided",
        required=False,
        choices=[
            ("", "In any way"),
            *((auth_method, words.capitalize()) for auth_method, words in AUTH_METHOD_WORDS.items()),
        ],
    )
    voucher = _text("Came through", list="people")
    authority = forms.ChoiceField(label="Ran", required=False, choices=[("", "In any way"), *Record.Authority.choices])
    approvers = forms.CharField(required=False, max_length=500, widget=forms.HiddenInput)
    gate = _position()
    zone = forms.CharField(required=False, widget=forms.HiddenInput({"data-zone": True}))

    field_order = ["q", "person", "agent", "tool", "outcome", "reason", "via", "voucher", "authority"]

    def clean_zone(self) -> str:
        """A zone that the server does not know gives UTC, and the page says which it used."""
        zone: str = self.cleaned_data["zone"]
        return zone if zone and zone in _zones() else ""

    @property
    def zone_of_days(self) -> str | None:
        """If days were chosen, their zone. Times are then shown in it, so that none seems to be of another day."""
        return self.chosen.get("zone", "UTC") if {"since", "until"} & self.chosen.keys() else None

    def search(self) -> Search:
        return LocalSearch(**self.chosen)


class HistoryForm(Filters):
    show = forms.ChoiceField(required=False, choices=[(name, each.label) for name, each in SELECTIONS.items()])
    step = _text("Step")
    actor = _text("Person or agent")
    after = _position()
    at = _position()
