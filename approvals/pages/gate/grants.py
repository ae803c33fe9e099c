"""The allowances that a person can grant as they approve a plan in Markdown, which has no forecast to start from."""

from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext

from approvals.queries.work import path_argument
from ledger.english import english
from plans import wording
from plans.core.base import json_schema, paths, patterns
from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.allowance_terms import Terms
from plans.core.policy.document import Policy, Tool
from plans.errors import Unusable

_SPANS = (900, 3600, 2 * 3600, 4 * 3600, 8 * 3600, 24 * 3600)
_USUAL_SPAN = 2 * 3600


class Grants:
    """It offers each tool that takes allowances and has a line of shell, or a path, among its arguments."""

    def __init__(self, policy: Policy, folder: str, typed: QueryDict | None) -> None:
        self._tools = {name: t for name, t in policy.tools.items() if t.allowances and not patterns.is_pattern(name)}
        self._typed = typed or QueryDict()
        self.shells = {name: argument for name, tool in self._tools.items() if (argument := tool.shell_argument)}
        self.editors = {
            name: argument
            for name, tool in self._tools.items()
            if name not in self.shells and tool.has_effects and (argument := _files_argument(name, tool))
        }
        self.allows_files = self._typed.get("grant") == "files"
        self.folder = str(self._typed.get("grant-folder", folder))
        self.commands = str(self._typed.get("grant-commands", ""))

    def __bool__(self) -> bool:
        return bool(self.shells or self.editors)

    @property
    def spans(self) -> list[tuple[str, str, bool]]:
        """Each with its words, and whether it is chosen."""
        longest = min(self._most(name)[1] for name in self.shells | self.editors)
        spans = [span for span in _SPANS if span < longest] + [longest]
        chosen = self._typed.get("grant-seconds", f"{min(_USUAL_SPAN, longest):.0f}")
        return [(f"{span:.0f}", wording.duration(span), f"{span:.0f}" == chosen) for span in spans]

    @property
    def most_calls(self) -> int:
        return min(self._most(name)[0] for name in self.shells | self.editors)

    @property
    def unbounded(self) -> list[str]:
        bounded = self.shells | self.editors
        return sorted(
            {other for name, own in bounded.items() for other in _declared(self._tools[name]) if other != own}
        )

    def terms(self) -> list[Terms]:
        """Of what was ticked or typed."""
        found = []
        if self.allows_files:
            found += self._each(self.editors, {"under": self.folder.strip()}, gettext("The folder cannot be allowed."))
        if lines := [line.strip() for line in self.commands.splitlines() if line.strip()]:
            found += self._each(self.shells, {"commands": lines}, gettext("The commands cannot be allowed."))
        return found

    def _each(self, tools: dict[str, str], bound: dict[str, Any], refusal: str) -> list[Terms]:
        if not tools:
            raise Unusable("allowance_not_permitted", gettext("The policy no longer gives such an allowance."))
        seconds = next((int(value) for value, _, is_chosen in self.spans if is_chosen), None)
        if seconds is None:
            raise Unusable("bad_decision", gettext("Choose how long the allowance lasts."))
        terms = {"max_calls": self.most_calls, "expires": seconds, "why": english("Granted with the plan.")}
        try:
            return [
                Terms.parse({"tool": name, "args": _any_of(self._tools[name]) | {argument: bound}, **terms})
                for name, argument in tools.items()
            ]
        except InvalidDocument as error:
            raise Unusable("bad_decision", f"{refusal} {wording.translated(error.problems[0].message)}") from None

    def _most(self, name: str) -> tuple[int, float]:
        limit = self._tools[name].allowances
        assert limit
        return limit.max_calls, limit.expires


def _files_argument(name: str, tool: Tool) -> str | None:
    patches = (argument for argument, format in tool.formats.items() if format.kind == "patch")
    return next(patches, None) if name == paths.PATCH_TOOL else path_argument(_declared(tool))


def _declared(tool: Tool) -> list[str]:
    return list((json_schema.part_at(tool.args_schema or {}, ()) or {}).get("properties", {}))


def _any_of(tool: Tool) -> dict[str, Any]:
    return {name: {"any": True} for name in _declared(tool)}
