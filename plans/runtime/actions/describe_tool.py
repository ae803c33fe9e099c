"""Keeping what an agent says of a tool. No rule ever reads it."""

from typing import Any

from accounts.models import Role, User
from ledger.canonical import canonical
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.base.base_schema import BaseSchema
from plans.core.evaluation.secret_refs import redacted
from plans.models import ToolHint
from plans.models.in_force import in_force

MOST_FOR_AN_AGENT, LONGEST_DESCRIPTION, LARGEST_SCHEMA = 500, 1000, 20_000


class Hint(BaseSchema):
    description: str = ""
    args_schema: dict[str, Any] = {}
    annotations: dict[str, Any] = {}


def describe_tool(agent: User, name: str, hint: Hint) -> None:
    """What is past a limit is left out, since a hint must never stand in the way of its call."""
    agent.require(english("ask about calls"), Role.AGENT, Role.REVIEWER)
    if in_force().policy.entry_for(name):
        return
    fields = {
        "description": redacted(hint.description[: 2 * LONGEST_DESCRIPTION])[:LONGEST_DESCRIPTION],
        "args_schema": hint.args_schema if len(canonical(hint.args_schema)) <= LARGEST_SCHEMA else {},
        "annotations": {key: hint.annotations[key] is True for key in ("readOnlyHint",) if key in hint.annotations},
    }
    with writing():
        lock(f"hints:{agent.pk}")
        own = ToolHint.objects.filter(agent=agent)
        if not own.filter(name=name).update(**fields) and own.count() < MOST_FOR_AN_AGENT:
            own.create(agent=agent, name=name, **fields)
