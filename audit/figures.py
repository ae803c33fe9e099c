"""Every figure of Insights, with the definition that is shown beside it."""

from typing import Literal, NamedTuple

from django.utils.functional import keep_lazy_text
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy

from plans.wording import Words

VERDICTS = ("approved", "rejected", "edited", "revoked")


class Figure(NamedTuple):
    """A `count` is the sum of its parts. Any other is the sum of its parts over the sum of its wholes,
    which for `per_hundred` is multiplied by a hundred.
    """

    title: Words
    kind: Literal["rate", "ratio", "mean", "count", "per_hundred"]
    definition: Words
    unit: str = ""


_BY_VERDICT = {
    "tool": (
        gettext_lazy("{verdict} by tool"),
        gettext_lazy("Gates on a call where people's last word was “{verdict}”, by the call's tool."),
    ),
    "rule": (
        gettext_lazy("{verdict} by rule"),
        gettext_lazy(
            "Gates on a call where people's last word was “{verdict}”, by each policy rule that asked for them."
        ),
    ),
}


@keep_lazy_text
def _lower(words: Words) -> str:
    return str(words).lower()


_VERDICTS = {
    "approved": gettext_lazy("Approved"),
    "rejected": gettext_lazy("Rejected"),
    "edited": gettext_lazy("Edited"),
    "revoked": gettext_lazy("Revoked"),
}

FIGURES = {
    "questions": Figure(
        gettext_lazy("Questions per hundred calls"),
        "per_hundred",
        gettext_lazy(
            "Gates of any kind that were put to people, over the calls that were made, asked about or "
            "refused. A retry, the gate that follows an edit, and an allowance granted with an "
            "approval add nothing."
        ),
        "calls",
    ),
    "changed": Figure(
        gettext_lazy("Questions that changed anything"),
        "rate",
        gettext_lazy("Of the requests for approval that people answered, those that they rejected, edited or revoked."),
        "questions",
    ),
    "plans": Figure(
        gettext_lazy("Plans"),
        "count",
        gettext_lazy("Plans submitted in the period, whether or not they have ended."),
        "plans",
    ),
    "completion": Figure(
        gettext_lazy("Plan completion"),
        "rate",
        gettext_lazy(
            "Of the steps in the last version of each plan that has ended or needs a replan, those "
            "that succeeded. Skipped steps are left out."
        ),
        "steps",
    ),
    "children": Figure(
        gettext_lazy("Child plans"), "count", gettext_lazy("Plans that sub-agents made for a delegated step."), "plans"
    ),
    "success": Figure(
        gettext_lazy("Task success"),
        "rate",
        gettext_lazy(
            "Of the plans that have ended or need a replan, those whose goal was accepted, by checks "
            "or by a person. Plans and runs that no check or person judges are left out."
        ),
        "plans",
    ),
    "valid": Figure(
        gettext_lazy("Valid proposals"),
        "rate",
        gettext_lazy(
            "Of the plans and versions proposed, those that passed validation. Edits and a run’s calls are left out."
        ),
        "proposals",
    ),
    "problems": Figure(
        gettext_lazy("Commonest problems"),
        "count",
        gettext_lazy("Refused proposals, counted once under each of their errors."),
        "proposals",
    ),
    "steps": Figure(
        gettext_lazy("Step success"),
        "rate",
        gettext_lazy(
            "Of the steps that succeeded or failed, in any version, those that succeeded. Retries count as one."
        ),
        "steps",
    ),
    "violations": Figure(
        gettext_lazy("Constraint violations"),
        "rate",
        gettext_lazy(
            "Of the steps that succeeded or failed, those that failed because their call or output broke a constraint."
        ),
        "steps",
    ),
    "misses": Figure(
        gettext_lazy("Checkpoint misses"),
        "rate",
        gettext_lazy("Of the artifacts that passed a checkpoint, those whose step a trigger named afterwards."),
        "artifacts",
    ),
    "replans": Figure(
        gettext_lazy("Replans by reason"),
        "count",
        gettext_lazy("Published replans, counted once under each reason among the triggers that they resolved."),
        "replans",
    ),
    "recovery": Figure(
        gettext_lazy("Recovery"),
        "rate",
        gettext_lazy("Of the plans that had a trigger, and have ended or need a replan, those that still succeeded."),
        "plans",
    ),
    "kept": Figure(
        gettext_lazy("Work kept"),
        "rate",
        gettext_lazy("Of the steps that had succeeded when a replan was published, those that it kept."),
        "results",
    ),
    "time": Figure(
        gettext_lazy("Time against estimate"),
        "ratio",
        gettext_lazy(
            "For succeeded plans with an estimate: the time from first publication to the end, waits "
            "included, over the critical path of the version first published."
        ),
        "seconds",
    ),
    "cost": Figure(
        gettext_lazy("Cost against estimate"),
        "ratio",
        gettext_lazy(
            "For succeeded plans with an estimate: what they spent, over one attempt at each step of "
            "the version first published."
        ),
        "cost",
    ),
    "waiting": Figure(
        gettext_lazy("Waiting for people"),
        "mean",
        gettext_lazy("The mean time that a gate was open, of those that have closed."),
        "gates",
    ),
    "allowances": Figure(
        gettext_lazy("Allowances"), "count", gettext_lazy("Allowances that people granted."), "allowances"
    ),
    "allowances_used": Figure(
        gettext_lazy("Allowances used"),
        "count",
        gettext_lazy("Allowances that covered at least one call."),
        "allowances",
    ),
    "saved": Figure(
        gettext_lazy("Questions saved"),
        "count",
        gettext_lazy(
            "Calls that ran under an allowance, each of which would have waited for a person. Retries count as one."
        ),
        "calls",
    ),
    **{
        f"{group}_{verdict}": Figure(
            format_lazy(title, verdict=_VERDICTS[verdict]),
            "count",
            format_lazy(definition, verdict=_lower(_VERDICTS[verdict])),
            "gates",
        )
        for group, (title, definition) in _BY_VERDICT.items()
        for verdict in VERDICTS
    },
}
BY_TOOL = [f"tool_{verdict}" for verdict in VERDICTS]
