"""The policy in force and its history."""

import difflib
import json
from typing import Any

import yaml
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.http import Request
from accounts.models import User
from approvals.policy_admin import suggestions
from approvals.policy_admin.policy_warnings import policy_warnings
from approvals.policy_admin.rating import unrated_names
from approvals.policy_admin.set_value import may_set
from ledger.english import english
from plans.core.base.problems import spell
from plans.core.policy.document import Policy
from plans.core.policy.named_values import in_words
from plans.models import PolicyProposal, PolicyVersion
from plans.models.in_force import InForce, in_force, numbered

HIDDEN = "(shown only to admins)"
# Listed by what may be shown, so that a section added later, which may hold a credential, starts hidden.
_PUBLIC = {"review", "self_approval", "unlisted_tools", "limits", "resources", "tools", "rules"}
_PUBLIC |= {"agents", "agent_defaults", "edited_by", "values", "spot_check"}


def policy(request: Request, number: int | None = None) -> HttpResponse:
    current = in_force()
    number = current.number if number is None else number
    version = get_object_or_404(PolicyVersion, number=number) if number else None
    shown, is_admin = numbered(number).policy, request.user.is_admin
    text = _text(version, request.user)
    before = _text(PolicyVersion.objects.filter(number=number - 1).first(), request.user)
    defaults, proposals = shown.agent_defaults.as_json(), PolicyProposal.objects.select_related("author").order_by("pk")
    history = PolicyVersion.objects.filter(number__gt=0).select_related("author", "second").defer("text", "document")
    context = {
        "version": version,
        "is_in_force": number == current.number,
        "policy": shown,
        "warnings": _warnings(shown, current.text, request.user) if number == current.number else [],
        # As lists, or a template would take a tool named "items" for the method.
        **{part: list(getattr(shown, part).items()) for part in ("tools", "resources")},
        "agents": [(name, shown.terms_of(name)) for name in (*shown.agents, *([""] if defaults else []))],
        "has_own_reviews": any(shown.review_for(name) != shown.review_for("") for name in shown.agents),
        "has_defaults": bool(defaults),
        "written": text,
        "difference": difference(before, text, f"v{number - 1}", f"v{number}") if number > 1 else None,
        "history": history.order_by("-number"),
        "edited_by": current.policy.edited_by,
        "may_edit": is_admin and current.policy.edited_by != "nobody",
        "proposals": [(each, each.base != current.number) for each in proposals] if is_admin else [],
    }
    return render(request, "approvals/admin/policy.html", context | _tuning(request.user, numbered(number), current))


def _tuning(reader: User, shown: InForce, current: InForce) -> dict[str, Any]:
    is_in_force = shown.number == current.number
    return {
        "named_values": [
            (name, named, in_words(named.value), is_in_force and may_set(reader, named))
            for name, named in shown.policy.values.items()
        ],
        "unrated": unrated_names(reader, current.policy) if is_in_force and reader.is_admin else [],
        "suggested": suggestions.suggestions(reader, current) if is_in_force else [],
        "suggestion_days": suggestions.DAYS,
    }


def plain(text: str) -> str:
    """As a browser's form gives it back."""
    return text.replace("\r\n", "\n").rstrip() + "\n"


def difference(old: str, new: str, old_name: str, new_name: str) -> str:
    old_lines, new_lines = (plain(text).rstrip().split("\n") for text in (old, new))
    return "\n".join(difflib.unified_diff(old_lines, new_lines, old_name, new_name, lineterm=""))


def _warnings(policy: Policy, text: str, reader: User) -> list[tuple[str, str]]:
    found = policy_warnings(policy, text)
    if not reader.is_admin:
        found = [each for each in found if each.code != "literal_credential" and each.path[0] in _PUBLIC]
    return [(spell(each.path) or english("line {line}").format(line=each.line), each.message) for each in found]


def _text(version: PolicyVersion | None, reader: User) -> str:
    """As it was written, for admins. For others it is written anew: even a comment may hold a credential."""
    if version is None or reader.is_admin:
        return plain(version.text if version else numbered(0).text).rstrip()
    document: dict[str, Any] = json.loads(version.document)
    for tool in document.get("tools", {}).values():
        if "run" in tool:
            tool["run"] = dict.fromkeys(tool["run"], HIDDEN)
    public = {key: value if key in _PUBLIC else HIDDEN for key, value in document.items()}
    return yaml.safe_dump(public, sort_keys=False, allow_unicode=True, width=120).rstrip()
