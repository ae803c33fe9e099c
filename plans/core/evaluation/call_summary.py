"""A call's one-line summary."""

from collections.abc import Mapping
from typing import Any

from ledger.english import english
from plans.core.base import formatting
from plans.core.evaluation import secret_refs
from plans.core.evaluation.masks import MASK, filled, masks_in
from plans.core.policy.built_in import REVIEW, REVIEW_TOOL
from plans.core.policy.document import Policy

LONGEST_SUMMARY = 2000  # it is a headline, and the gate shows the values whole

# What a gate puts before its call's summary.
IN_DOUBT = english("Did this happen? {summary!s}")
UNAPPROVED = english("Made without approval: {summary!s}")
UNDO = english("Undo: {summary!s}")


class UsersWords(str):
    """A summary that the policy or a planner wrote. It is never translated, though it may read like Plangate's."""

    __slots__ = ()


def attributed(summary: str, call: Mapping[str, Any]) -> str:
    """As `UsersWords`, unless Plangate wrote it. Its own name the call's `tool`, `step_id` or `delegate`."""
    tool, delegate = call.get("tool"), call.get("delegate")
    is_own = (
        (tool and (summary == f"Call {tool}" or summary.startswith(f"Call {tool} with ")))
        or (delegate and summary.startswith(f"Hand over to {delegate}: "))
        or summary == f"Do the step {call.get('step_id')}"
        or (tool, summary) == (REVIEW, REVIEW_TOOL["summary"])
    )
    return summary if is_own else UsersWords(summary)


def values_in_words(template: str | None, tool: str | None, args: dict[str, Any], objective: str = "") -> str:
    return attributed(formatting.summary(template, tool, args, objective), {"tool": tool})


def call_in_words(policy: Policy, preview: dict[str, Any]) -> str:
    return attributed(_summary(policy, preview), preview)


def _summary(policy: Policy, preview: dict[str, Any]) -> str:
    name = None if "objective" in preview else preview["tool"]
    objective = MASK.sub(
        secret_refs.ECHO,
        preview.get("objective") or english("Do the step {step_id}").format(step_id=preview["step_id"]),
    )
    if "delegate" in preview:
        return english("Hand over to {agent}: {objective}").format(agent=preview["delegate"], objective=objective)[
            :LONGEST_SUMMARY
        ]
    args = {key: secret_refs.ECHO if secret_refs.is_handle(value) else value for key, value in preview["args"].items()}
    args = filled(args, dict.fromkeys(masks_in(args), secret_refs.ECHO))
    summary = formatting.summary(policy.tool(name).summary, name, args, objective)
    return summary if len(summary) <= LONGEST_SUMMARY else f"{summary[:LONGEST_SUMMARY]}…"
