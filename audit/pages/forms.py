"""The filters of the three pages, which live in their addresses."""

from datetime import UTC, date, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.utils.translation import gettext, gettext_lazy, pgettext_lazy

from audit.models import Record
from audit.pages.timeline import SELECTIONS
from audit.search import Period, Search
from plans import wording
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS
from plans.models import Trigger
from plans.wording import Words


def _text(label: Words, **attrs: Words) -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=500, widget=forms.TextInput(attrs))


def _day(label: Words) -> forms.DateField:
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
    agent = _text(gettext_lazy("Agent"), list="agents")
    since = _day(pgettext_lazy("a date", "From"))
    until = _day(pgettext_lazy("a date", "To"))
    after = _position()

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        for name, day in (("since", since), ("until", until)):
            if day and day in (date.min, date.max):  # in another zone, it would be off the calendar
                self.cleaned_data[name] = day + timedelta(1 if day == date.min else -1)
        if since and until and until < since:
            self.add_error("until", gettext("This is before the first day."))

    def period(self) -> Period:
        return Period(**self.chosen)


class SearchForm(PeriodForm):
    q = _text(
        gettext_lazy("Words"),
        type="search",
        placeholder=gettext_lazy("An order, an amount, a plan"),
        **{"data-key": "/"},
    )
    person = _text(gettext_lazy("Person"), list="people")
    tool = _text(gettext_lazy("Tool"), list="tools")
    outcome = forms.ChoiceField(
        label=gettext_lazy("Outcome"), required=False, choices=[("", gettext_lazy("Any")), *Record.Outcome.choices]
    )
    reason = forms.ChoiceField(
        label=gettext_lazy("Replan reason"),
        required=False,
        choices=[("", gettext_lazy("Any")), *Trigger.Reason.choices],
    )
    via = forms.ChoiceField(
        label=pgettext_lazy("in which way", "Decided"),
        required=False,
        choices=lambda: [
            ("", gettext("In any way")),
            *((auth_method, wording.phrase(words).capitalize()) for auth_method, words in AUTH_METHOD_WORDS.items()),
        ],
    )
    voucher = _text(gettext_lazy("Came through"), list="people")
    authority = forms.ChoiceField(
        label=pgettext_lazy("on whose authority", "Ran"),
        required=False,
        choices=[("", gettext_lazy("In any way")), *Record.Authority.choices],
    )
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
    show = forms.ChoiceField(
        label=gettext_lazy("Show"), required=False, choices=[(name, each.label) for name, each in SELECTIONS.items()]
    )
    step = _text(gettext_lazy("Step"))
    actor = _text(gettext_lazy("Person or agent"))
    after = _position()
    at = _position()
