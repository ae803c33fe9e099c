"""A call's one-line summary."""

from typing import Any

from ledger.english import english
from plans.core.base import formatting
from plans.core.evaluation import secret_refs
from plans.core.evaluation.masks import MASK, filled, masks_in
from plans.core.policy.document import Policy

LONGEST_SUMMARY = 2000  # it is a headline, and the gate shows the values whole


def call_in_words(policy: Policy, preview: dict[str, Any]) -> str:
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
