"""The forms of the People pages. They only read input: `accounts.users` says what is allowed."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy

from accounts.models import Role
from accounts.until_form import UntilForm


class GroupsField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return str(super().clean(value)).split(",")


class ExactNumberField(forms.FloatField):
    """A whole number stays one, so that the policy's text says 175 and not 175.0."""

    def clean(self, value: Any) -> Any:
        number = super().clean(value)
        return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else number


class AccessForm(forms.Form):
    role = forms.ChoiceField(label=gettext_lazy("Role"), choices=Role.choices)
    groups = GroupsField(
        label=gettext_lazy("Groups"),
        required=False,
        help_text=gettext_lazy("Separated by commas. The policy’s rules and teams name them."),
    )


class NewUserForm(AccessForm):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=128,
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}),
    )
    role = forms.ChoiceField(
        label=gettext_lazy("Role"),
        choices=Role.choices,
        initial=Role.REVIEWER,
        widget=forms.Select({"data-default": True}),
    )

    field_order = ["name"]


class MembershipForm(UntilForm):
    group = forms.CharField(label=gettext_lazy("Group"), max_length=128)


class SubjectForm(forms.Form):
    subject = forms.CharField(max_length=255, required=False)
