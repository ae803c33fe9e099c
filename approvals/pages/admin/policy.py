"""The policy in force and its history. No page writes it, because it names code to run."""

import difflib
import json
from typing import Any

import yaml
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.http import Request
from accounts.models import User
from approvals.policy_warnings import policy_warnings
from plans.core.policy import STARTER, Policy
from plans.core.problems import spell
from plans.models import PolicyVersion
from plans.policies import in_force

HIDDEN = "(shown only to admins)"
# Listed by what may be shown, so that a section added later, which may hold a credential, starts hidden.
_PUBLIC = {"review", "self_approval", "unlisted_tools", "limits", "resources", "tools", "rules", "agents"}


def policy(request: Request, number: int | None = None) -> HttpResponse:
    current = in_force()
    number = current.number if number is None else number
    version = get_object_or_404(PolicyVersion, number=number) if number else None
    shown = Policy.parse(json.loads(version.document)) if version else Policy.parse(yaml.safe_load(STARTER))
    text = _text(version, request.user)
    before = _text(PolicyVersion.objects.filter(number=number - 1).first(), request.user)
    context = {
        "version": version,
        "is_in_force": number == current.number,
        "policy": shown,
        "warnings": _warnings(shown, request.user) if number == current.number else [],
        # As lists, or a template would take a tool named "items" for the method.
        **{part: list(getattr(shown, part).items()) for part in ("tools", "agents", "resources")},
        "written": text,
        "difference": _difference(before, text, number) if number > 1 else None,
        "history": PolicyVersion.objects.order_by("-number").only("number", "hash", "applied_at"),
    }
    return render(request, "approvals/admin/policy.html", context)


def _warnings(policy: Policy, reader: User) -> list[tuple[str, str]]:
    readable = (each for each in policy_warnings(policy) if reader.is_admin or each.path[0] in _PUBLIC)
    return [(spell(each.path), each.message) for each in readable]


def _text(version: PolicyVersion | None, reader: User) -> str:
    """As it was written, for admins. For others it is written anew: even a comment may hold a credential."""
    if version is None or reader.is_admin:
        return (version.text if version else STARTER).replace("\r\n", "\n").rstrip()
    document: dict[str, Any] = json.loads(version.document)
    for tool in document.get("tools", {}).values():
        if "run" in tool:
            tool["run"] = dict.fromkeys(tool["run"], HIDDEN)
    public = {key: value if key in _PUBLIC else HIDDEN for key, value in document.items()}
    return yaml.safe_dump(public, sort_keys=False, allow_unicode=True, width=120).rstrip()


def _difference(old: str, new: str, number: int) -> str:
    return "\n".join(
        difflib.unified_diff(old.split("\n"), new.split("\n"), f"v{number - 1}", f"v{number}", lineterm="")
    )
