from datetime import UTC, date, datetime, time
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.utils.translation import gettext, gettext_lazy

_zones = cache(available_timezones)


class UntilForm(forms.Form):
    """A day, which stands for the moment at which it begins in the browser's time zone, or else in UTC."""

    day = forms.DateField(
        label=gettext_lazy("Until"),
        help_text=gettext_lazy("It ends as this day begins, in your time zone."),
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
    )
    zone = forms.CharField(required=False, widget=forms.HiddenInput({"data-zone": True}))

    def clean_day(self) -> date:
        day: date = self.cleaned_data["day"]
        if not date.min.year < day.year < date.max.year:  # in another zone, it could be off the calendar
            raise forms.ValidationError(gettext("Enter a valid date."))
        return day

    @property
    def until(self) -> datetime:
        day, zone = self.cleaned_data["day"], self.cleaned_data["zone"]
        return datetime.combine(day, time.min, ZoneInfo(zone) if zone and zone in _zones() else UTC).astimezone(UTC)
