from django import forms

from approvals.notifications.models import Topic


class SubscriptionForm(forms.Form):
    address = forms.EmailField(
        label="Your address",
        max_length=254,
        widget=forms.EmailInput({"class": "input", "autocomplete": "email"}),
        error_messages={"required": "Give an address."},
    )
    topics = forms.MultipleChoiceField(
        label="Write to me when",
        choices=Topic.choices,
        initial=Topic.values,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one."},
    )
