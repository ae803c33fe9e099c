"""The tools that agents have and the policy does not list, and the entries that an admin's rating makes of one."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Max

from accounts.models import User
from approvals.policy_admin.policy_text import PolicyText
from plans.core.base import patterns
from plans.core.policy.document import Policy
from plans.models import Step, ToolHint
from plans.models.in_force import InForce

RECENT_STEPS = 20_000
_CEL_WORDS = {"in", "true", "false", "null"}


@dataclass
class SeenTool:
    """All of this is an agent's word."""

    name: str
    description: str = ""
    says_it_only_reads: bool = False
    numbers: list[str] = field(default_factory=list)  # the names of its arguments of that type
    texts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rating:
    mode: str  # reads, runs, asks, over or outside
    argument: str = ""
    limit: float = 0
    allowed: tuple[str, ...] = ()
    group: str = ""
    description: str = ""


def unrated_names(admin: User, policy: Policy) -> list[str]:
    """A name with a `*` is left out: as an entry, it would rate every tool that it covers."""
    steps = Step.objects.visible_to(admin)
    recent = steps.filter(pk__gt=(steps.aggregate(last=Max("pk"))["last"] or 0) - RECENT_STEPS)
    names = {*recent.values_list("tool", flat=True).distinct(), *ToolHint.objects.values_list("name", flat=True)}
    return sorted(name for name in names if name and not (policy.lists(name) or patterns.is_pattern(name)))


def seen_tool(admin: User, name: str) -> SeenTool:
    hint = ToolHint.objects.filter(name=name).order_by("pk").last() or ToolHint()
    last = Step.objects.visible_to(admin).filter(tool=name, preview__isnull=False).order_by("pk").last()
    properties = hint.args_schema.get("properties")
    kinds = {
        key: bool(re.search('"(number|integer)"', json.dumps(schema)))
        for key, schema in (properties.items() if isinstance(properties, dict) else ())
    }
    for key, value in (last.preview["args"] if last else {}).items():
        kinds[key] = kinds.get(key) or type(value) in (int, float)
    numbers, texts = ([key for key, kind in kinds.items() if kind is wanted][:50] for wanted in (True, False))
    return SeenTool(name, hint.description, hint.annotations.get("readOnlyHint", False), numbers, texts)


def rated(current: InForce, name: str, rating: Rating) -> str:
    """The policy's text with the tool listed."""
    policy, text = current.policy, PolicyText(current.text)
    if not policy.tools and policy.unlisted_tools is None:  # or the first entry would refuse every other tool
        text.put(["unlisted_tools"], "approve")
    entry: dict[str, Any] = {"risk": {"reads": "read", "asks": "high"}.get(rating.mode, "write")}
    entry |= {} if rating.mode == "asks" else {"review_calls": False}
    text.put(["tools", name], entry | ({"description": rating.description} if rating.description else {}))
    slug = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:40]
    rule = {"id": _free(f"ask-{slug}", [each.id for each in policy.rules]), "tool": name}
    require = {"require": {"group": rating.group} if rating.group else {}}
    if rating.mode in ("over", "outside"):
        is_over = rating.mode == "over"
        value = _free(f"{'limit' if is_over else 'allowed'}_{slug}", list(policy.values))
        text.put(["values", value], {"value": rating.limit if is_over else list(rating.allowed)})
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", rating.argument, re.ASCII) and rating.argument not in _CEL_WORDS
        read = f"args.{rating.argument}" if is_plain else f"args[{json.dumps(rating.argument, ensure_ascii=False)}]"
        words = (
            f"A call whose {rating.argument} is {'over' if is_over else 'not among'} {{values.{value}}} needs approval"
        )
        when = f"{read} > values.{value}" if is_over else f"!({read} in values.{value})"
        text.put(["rules", rule["id"]], rule | {"text": words, "when": when} | require)
    elif rating.mode == "asks" and rating.group:
        text.put(["rules", rule["id"]], rule | require)
    return text.finished()


def _free(name: str, taken: list[str]) -> str:
    return next(each for each in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)
