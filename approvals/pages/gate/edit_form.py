"""The form for editing a call, drawn from its tool's schema. `plans.runtime.actions.edit_call` judges the values."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from django import forms
from django.http import QueryDict
from django.utils.html import escape
from django.utils.translation import gettext, gettext_lazy

from plans import wording
from plans.core.base import json_schema
from plans.core.base.parsing import read
from plans.core.base.problems import InvalidDocument
from plans.core.policy.document import Tool
from plans.models import Gate

_NUMBER_AS_WRITTEN = re.compile(r"[-+]?[\d.,'\s]*\d[\d.,'\s]*")


class ArgumentField(forms.CharField):
    """One argument: typed as it is if it is plain text, and otherwise as JSON, which keeps every value exact."""

    def __init__(self, name: str, args: dict[str, Any], schema: dict[str, Any]) -> None:
        value, types = args.get(name), json_schema.types(schema)
        choices = schema.get("enum") or ([True, False] if types == {"boolean"} else [])
        self.name = name
        self.is_text = not choices and (_is_plain(value) if name in args else types == {"string"})
        self.is_number = type(value) in (int, float) or (bool(types) and types <= {"number", "integer"})
        initial: str = "" if name not in args else args[name] if self.is_text else _as_json(value)
        widget: forms.Widget
        if choices:
            options = dict.fromkeys([initial, *map(_as_json, choices)])
            widget = forms.Select(choices=[(option, option or gettext("Leave it out")) for option in options])
        elif "\n" in initial or len(initial) > 60:
            widget = forms.Textarea({"rows": min(initial.count("\n") + len(initial) // 80 + 2, 20)})
        else:
            widget = forms.TextInput({"autocomplete": "off"})
        kind = "" if choices else gettext("Text") if self.is_text else gettext("A number") if self.is_number else "JSON"
        hints = (schema.get("description"), kind, "" if name in args else gettext("Optional"))
        help_text = escape(" · ".join(str(hint) for hint in hints if hint))
        super().__init__(label=name, initial=initial, widget=widget, help_text=help_text, required=False, strip=False)

    def clean(self, value: Any) -> Any:
        """The new value in a list, or an empty list if the person left it alone."""
        typed = super().clean(value)
        if value is None or typed == self.initial:
            return []
        try:
            return [typed if self.is_text else read(typed.encode(), "json")]
        except InvalidDocument as error:
            raise forms.ValidationError(self._why_not(typed.strip(), error)) from None

    def _why_not(self, typed: str, error: InvalidDocument) -> str:
        how = gettext("Write digits only, with a point before any decimals, as 1200 or 1200.50.")
        if not typed:
            return gettext("This cannot be left empty.")
        if "," in typed and _NUMBER_AS_WRITTEN.fullmatch(typed):
            return gettext(
                "A comma marks thousands in some countries and decimals in others, so “{typed}” is not taken. {how}"
            ).format(typed=typed, how=how)
        if self.is_number:
            return gettext("This is not a plain number. {how}").format(how=how)
        return gettext("{message} Write a number as 1200.5, text in quotes.").format(
            message=wording.translated(error.problems[0].message)
        )


class SecretField(forms.CharField):
    """An argument that the tool declares secret. It is never sent to the browser, not even after a refusal."""

    def __init__(self, name: str, schema: dict[str, Any]) -> None:
        types = json_schema.types(schema)
        self.name, self.is_text = name, not types or "string" in types
        widget = forms.PasswordInput({"autocomplete": "new-password"})
        hint = (
            gettext("Secret · Leave it empty to keep it unchanged")
            if self.is_text
            else gettext("Secret, as JSON · Leave it empty to keep it unchanged")
        )
        super().__init__(label=name, widget=widget, help_text=hint, required=False, strip=False)

    def clean(self, value: Any) -> Any:
        typed = super().clean(value)
        try:
            return [typed if self.is_text else read(typed.encode(), "json")] if typed else []
        except InvalidDocument:  # whose message may quote it
            raise forms.ValidationError(gettext("This is not JSON.")) from None


class ArgumentsForm(forms.Form):
    def __init__(
        self, args: dict[str, Any], tool: Tool, data: QueryDict | None, may_edit: Callable[[str], bool]
    ) -> None:
        super().__init__(data)
        schema = tool.args_schema or {}
        declared = (json_schema.part_at(schema, ()) or {}).get("properties", {})
        self.arguments = {
            f"arg-{quote(name)}": _field(name, args, tool)
            for name in dict.fromkeys([*declared, *args, *(tool.editable or ())])
            if may_edit(name)
        }
        self.fixed = [(name, value) for name, value in args.items() if not may_edit(name)]
        self.fields = {**self.arguments, **self.fields}

    @property
    def dropped_secrets(self) -> list[str]:
        """Those that were typed into a form which has come back, and so are empty again."""
        secrets = {key: field.name for key, field in self.arguments.items() if isinstance(field, SecretField)}
        return [name for key, name in secrets.items() if self.data.get(key)]

    @property
    def edits(self) -> dict[str, Any]:
        return {field.name: value for key, field in self.arguments.items() for value in self.cleaned_data[key]}


class EditForm(ArgumentsForm):
    comment = forms.CharField(label=gettext_lazy("Why"), required=False, widget=forms.Textarea({"rows": 2}))

    def __init__(self, gate: Gate, tool: Tool, data: QueryDict | None) -> None:
        super().__init__(gate.preview["args"], tool, data, tool.may_edit)


def _field(name: str, args: dict[str, Any], tool: Tool) -> ArgumentField | SecretField:
    schema = json_schema.part_at(tool.args_schema or {}, (name,)) or {}
    return SecretField(name, schema) if name in tool.secret else ArgumentField(name, args, schema)


def _is_plain(value: Any) -> bool:
    """Whether a browser would show all of this, and send it back unchanged."""
    return isinstance(value, str) and value.replace("\n", "").replace("\t", "").isprintable()


def _as_json(value: Any) -> str:
    readable = json.dumps(value, indent=2, ensure_ascii=False)
    return readable if _is_plain(readable) else json.dumps(value, indent=2)
