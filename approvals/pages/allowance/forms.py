"""An allowance's terms as fields. A posted form says what it is about, so it can stand inside any other."""

import json
from dataclasses import dataclass
from typing import Any

from django import forms
from django.forms.boundfield import BoundField
from django.http import QueryDict
from django.utils.translation import gettext, gettext_lazy

from plans.core.base.parsing import read
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation import allowance_terms, bounds
from plans.core.evaluation.allowance_terms import Terms
from plans.core.evaluation.bounds import Bound
from plans.core.policy.document import Policy

MOST_ARGUMENTS, MOST_TICKED = 200, 20
REQUEST = "request-"

_PARTS = ("kind", "values", "min", "max", "total")
_OF_A_FOLDER = ("under", "reads_under")
_KINDS = {
    "one_of": gettext_lazy("Only these values"),
    "range": gettext_lazy("A number in this range"),
    "under": gettext_lazy("Inside this folder or URL"),
    "commands": gettext_lazy("Commands that begin with"),
    "reads_under": gettext_lazy("Commands that only read, in the project or this folder"),
    "any": gettext_lazy("Anything"),
    "absent": gettext_lazy("Must be left out"),
}


@dataclass(frozen=True)
class Row:
    """The fields of one argument."""

    name: str
    kind: BoundField
    values: BoundField
    min: BoundField
    max: BoundField
    total: BoundField

    @property
    def errors(self) -> list[str]:
        return [str(error) for part in _PARTS for error in getattr(self, part).errors]


class TermsForm(forms.Form):
    about = forms.CharField(widget=forms.HiddenInput)
    max_calls = forms.IntegerField(label=gettext_lazy("Calls, at most"), min_value=1)
    expires = forms.CharField(label=gettext_lazy("For this long"), max_length=64)
    why = forms.CharField(label=gettext_lazy("Why (optional)"), required=False, max_length=2000)
    delegable = forms.BooleanField(
        label=gettext_lazy("Sub-agents may use it too, from the same count and total"), required=False
    )
    standing = forms.BooleanField(
        label=gettext_lazy("It covers the agent’s other plans too, until it ends"), required=False
    )
    project = forms.CharField(label=gettext_lazy("Only in this project (optional)"), required=False)

    def __init__(self, policy: Policy, prefix: str, given: Terms | QueryDict) -> None:
        super().__init__(None if isinstance(given, Terms) else given, prefix=prefix, use_required_attribute=False)
        self.policy = policy
        self.terms = given if isinstance(given, Terms) else None  # once it is validated, those that were typed
        if self.terms:
            self.tool, self.names, self.initial = self.terms.tool, list(self.terms.args), _initial(self.terms)
        else:
            self.tool, self.names = _about(self.data.get(self.add_prefix("about"), ""))
        tool = policy.tool(self.tool)
        self.most = tool.allowances
        for n, name in enumerate(self.names):
            kinds = [
                (kind, words) for kind, words in _KINDS.items() if name not in tool.secret or kind in ("any", "absent")
            ]
            self.fields[f"kind{n}"] = forms.ChoiceField(choices=kinds)
            lines = min(len(self.initial.get(f"values{n}", "").splitlines()) + 1, 4)
            widget = forms.Textarea({"rows": lines, "spellcheck": "false", "autocapitalize": "off"})
            self.fields[f"values{n}"] = forms.CharField(required=False, widget=widget)
            for part in ("min", "max", "total"):
                number = forms.TextInput({"inputmode": "decimal", "placeholder": gettext("No limit")})
                self.fields[f"{part}{n}"] = forms.CharField(required=False, widget=number)

    @property
    def rows(self) -> list[Row]:
        return [Row(name, *(self[f"{part}{n}"] for part in _PARTS)) for n, name in enumerate(self.names)]

    def clean(self) -> None:
        if self.errors:
            return
        typed, numbered = self.cleaned_data, list(enumerate(self.names))
        fields = {name: typed[name] for name in ("max_calls", "expires", "why", "delegable", "standing")}
        fields["project"] = typed["project"] or None
        args = {name: self._bound(n) for n, name in numbered if typed[f"kind{n}"] != "absent"}
        totals = {name: _value(typed[f"total{n}"]) for n, name in numbered if typed[f"total{n}"] and name in args}
        try:
            terms = Terms.parse({"tool": self.tool, "args": args, "max_total": totals, **fields})
        except InvalidDocument as error:
            for problem in error.problems:
                self.add_error(self._field_at(problem.path), problem.message)
            return
        if cause := allowance_terms.not_permitted(self.policy, terms):
            self.add_error(None, cause)
        self.terms = None if self.errors else terms

    def _bound(self, n: int) -> dict[str, Any]:
        typed, kind = self.cleaned_data, self.cleaned_data[f"kind{n}"]
        if kind == "any":
            return {"any": True}
        if kind == "range":
            ends = {end: _value(typed[f"{end}{n}"]) for end in ("min", "max") if typed[f"{end}{n}"]}
            return ends or self._refuse(n, gettext("Give the least, the most, or both."))
        lines = [line.strip() for line in typed[f"values{n}"].split("\n") if line.strip()]
        if not lines or (kind in _OF_A_FOLDER and len(lines) > 1):
            return self._refuse(
                n,
                gettext("Give one folder or URL.")
                if kind in _OF_A_FOLDER
                else gettext("Give at least one, each on a line."),
            )
        if kind == "one_of":
            return {"one_of": list(map(_value, lines))} if len(lines) > 1 else {"equals": _value(lines[0])}
        texts = [_value(line) if isinstance(_value(line), str) else line for line in lines]
        return {kind: texts[0] if kind in _OF_A_FOLDER else texts}

    def _refuse(self, n: int, message: str) -> dict[str, Any]:
        self.add_error(f"kind{n}", message)
        return bounds.ANY.as_json()

    def _field_at(self, path: tuple[str | int, ...]) -> str | None:
        term, argument = (*map(str, path), "", "")[:2]
        if term in ("args", "max_total") and argument in self.names:
            return f"{'kind' if term == 'args' else 'total'}{self.names.index(argument)}"
        return term if term in self.fields else None


def _initial(terms: Terms) -> dict[str, Any]:
    initial = terms.model_dump(include={"max_calls", "why", "delegable", "standing", "project"}) | {
        "expires": _duration(terms.expires)
    }
    initial["about"] = json.dumps([terms.tool, *terms.args])
    for n, (name, bound) in enumerate(terms.args.items()):
        numbers = {"min": bound.min, "max": bound.max, "total": terms.max_total.get(name)}
        initial |= {f"{part}{n}": json.dumps(number) for part, number in numbers.items() if number is not None}
        initial |= {
            f"kind{n}": bound.kind.replace("equals", "one_of"),
            f"values{n}": "\n".join(map(_line, _listed(bound))),
        }
    return initial


def _about(text: str) -> tuple[str, list[str]]:
    match _value(text):
        case [str(tool), *names] if len(names) <= MOST_ARGUMENTS and all(isinstance(name, str) for name in names):
            return tool, names
    return "", []


def _listed(bound: Bound) -> list[Any]:
    return bound.choices or bound.commands or [each for each in (bound.under, bound.reads_under) if each is not None]


def _line(value: Any) -> str:
    """Text as it is, unless it would be read back as something else, or could not be seen."""
    if isinstance(value, str) and value and value.isprintable() and value == value.strip() and _value(value) == value:
        return value
    written = json.dumps(value, ensure_ascii=False)
    return written if written.isprintable() else json.dumps(value)


def _value(line: str) -> Any:
    try:
        return read(f"[{line}]".encode(), "json")[0] if _is_json(line) else line
    except InvalidDocument:
        return line


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _duration(seconds: float) -> str:
    """Exactly, which `wording.duration` is not."""
    whole = (
        f"{seconds / size:.0f}{unit}" for unit, size in (("d", 86400), ("h", 3600), ("m", 60)) if not seconds % size
    )
    return next(whole, f"{seconds:f}".rstrip("0").rstrip(".") + "s")
