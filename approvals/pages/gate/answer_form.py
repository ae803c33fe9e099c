"""The form for a question's answer, or for the output of a call in doubt, drawn from a JSON Schema."""

import json
from typing import Any
from urllib.parse import quote

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext

from approvals.pages.gate.edit_form import ArgumentField
from plans.core.base import json_schema
from plans.core.base.invisible import spelt_out
from plans.core.base.references import as_text, unpacked

MOST_CHOICES, MOST_FIELDS = 8, 30


class _Choice(forms.ChoiceField):
    def __init__(self, label: str, choices: list[Any]) -> None:
        options = [(json.dumps([choice]), spelt_out(as_text(choice))) for choice in choices]
        widget = forms.RadioSelect({"class": "choices"})
        super().__init__(label=label, choices=options, widget=widget, required=False)

    def clean(self, value: Any) -> Any:
        return json.loads(super().clean(value) or "[]")


class _Untyped(forms.CharField):
    def __init__(self, label: str) -> None:
        super().__init__(
            label=label, required=False, help_text=gettext("Text or a number. Put digits in quotes if they are text")
        )

    def clean(self, value: Any) -> Any:
        return [unpacked(typed)] if (typed := super().clean(value)) else []


class AnswerForm(forms.Form):
    """Each field cleans to a list, which is empty if it was left blank. `decide` judges the whole."""

    def __init__(self, gate_pk: int, schema: json_schema.Schema, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"%s-{gate_pk}")
        whole = json_schema.part_at(schema, ()) or {}
        names = list(dict.fromkeys([*whole.get("required", ()), *whole.get("properties", {})]))
        self.names = {f"answer-{quote(name)}": name for name in names} if len(names) <= MOST_FIELDS else {}
        for key, name in self.names.items():
            self.fields[key] = _field(
                name, json_schema.part_at(schema, (name,)) or {}, name in whole.get("required", ())
            )
        if not self.names:
            self.fields["answer"] = _field(gettext("Your answer"), whole, True)

    @property
    def answer(self) -> Any:
        """None if nothing was filled in."""
        if not self.names:
            return next(iter(self.cleaned_data["answer"]), None)
        return {name: value for key, name in self.names.items() for value in self.cleaned_data[key]} or None


def _field(name: str, schema: json_schema.Schema, is_required: bool) -> forms.Field:
    label = str(schema.get("title") or name)
    if 0 < len(choices := schema.get("enum", ())) <= MOST_CHOICES:
        return _Choice(label, choices)
    if not (choices or json_schema.types(schema)):
        return _Untyped(label)
    field = ArgumentField(name, {}, schema)
    field.label, field.help_text = (
        label,
        str(field.help_text).removesuffix(gettext("Optional") * is_required).rstrip(" ·"),
    )
    return field
