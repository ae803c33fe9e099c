from django import forms
from django.utils.translation import gettext_lazy

from approvals.notifications.models import Topic


class SubscriptionForm(forms.Form):
    address = forms.EmailField(
        label=gettext_lazy("Your address"),
        max_length=254,
        widget=forms.EmailInput({"class": "input", "autocomplete": "email"}),
        error_messages={"required": gettext_lazy("Give an address.")},
    )
    topics = forms.MultipleChoiceField(
        label=gettext_lazy("Write to me when"),
        choices=Topic.choices,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": gettext_lazy("Choose at least one.")},
    )
