"""Every figure of Insights, with the definition that is shown beside it."""

from typing import Literal, NamedTuple

VERDICTS = ("approved", "rejected", "edited", "revoked")


class Figure(NamedTuple):
    """A `count` is the sum of its parts. Any other is the sum of its parts over the sum of its wholes,
    which for `per_hundred` is multiplied by a hundred.
    """

    title: str
    kind: Literal["rate", "ratio", "mean", "count", "per_hundred"]
    definition: str
    unit: str = ""


_GROUPINGS = {"tool": "the call's tool", "rule": "each policy rule that asked for them"}

FIGURES = {
    "questions": Figure(
        "Questions per hundred calls",
        "per_hundred",
        "Gates of any kind that were put to people, over the calls that were made, asked about or refused. "
        "A retry, the gate that follows an edit, and an allowance granted with an approval add nothing.",
        "calls",
    ),
    "changed": Figure(
        "Questions that changed anything",
        "rate",
        "Of the requests for approval that people answered, those that they rejected, edited or revoked.",
        "questions",
    ),
    "plans": Figure("Plans", "count", "Plans submitted in the period, whether or not they have ended.", "plans"),
    "completion": Figure(
        "Plan completion",
        "rate",
        "Of the steps in the last version of each plan that has ended or needs a replan, those that succeeded. "
        "Skipped steps are left out.",
        "steps",
    ),
    "children": Figure("Child plans", "count", "Plans that sub-agents made for a delegated step.", "plans"),
    "success": Figure(
        "Task success",
        "rate",
        "Of the plans that have ended or need a replan, those whose goal was accepted, by checks or by a person. "
        "Plans and runs that no check or person judges are left out.",
        "plans",
    ),
    "valid": Figure(
        "Valid proposals",
        "rate",
        "Of the plans and versions proposed, those that passed validation. Edits and a run’s calls are left out.",
        "proposals",
    ),
    "problems": Figure(
        "Commonest problems", "count", "Refused proposals, counted once under each of their errors.", "proposals"
    ),
    "steps": Figure(
        "Step success",
        "rate",
        "Of the steps that succeeded or failed, in any version, those that succeeded. Retries count as one.",
        "steps",
    ),
    "violations": Figure(
        "Constraint violations",
        "rate",
        "Of the steps that succeeded or failed, those that failed because their call or output broke a constraint.",
        "steps",
    ),
    "misses": Figure(
        "Checkpoint misses",
        "rate",
        "Of the artifacts that passed a checkpoint, those whose step a trigger named afterwards.",
        "artifacts",
    ),
    "replans": Figure(
        "Replans by reason",
        "count",
        "Published replans, counted once under each reason among the triggers that they resolved.",
        "replans",
    ),
    "recovery": Figure(
        "Recovery",
        "rate",
        "Of the plans that had a trigger, and have ended or need a replan, those that still succeeded.",
        "plans",
    ),
    "kept": Figure(
        "Work kept",
        "rate",
        "Of the steps that had succeeded when a replan was published, those that it kept.",
        "results",
    ),
    "time": Figure(
        "Time against estimate",
        "ratio",
        "For succeeded plans with an estimate: the time from first publication to the end, waits included, "
        "over the critical path of the version first published.",
        "seconds",
    ),
    "cost": Figure(
        "Cost against estimate",
        "ratio",
        "For succeeded plans with an estimate: what they spent, over one attempt at each step of the version "
        "first published.",
        "cost",
    ),
    "waiting": Figure(
        "Waiting for people", "mean", "The mean time that a gate was open, of those that have closed.", "gates"
    ),
    "allowances": Figure("Allowances", "count", "Allowances that people granted.", "allowances"),
    "allowances_used": Figure("Allowances used", "count", "Allowances that covered at least one call.", "allowances"),
    "saved": Figure(
        "Questions saved",
        "count",
        "Calls that ran under an allowance, each of which would have waited for a person. Retries count as one.",
        "calls",
    ),
    **{
        f"{group}_{verdict}": Figure(
            f"{verdict.capitalize()} by {group}",
            "count",
            f"Gates on a call where people's last word was “{verdict}”, by {words}.",
            "gates",
        )
        for group, words in _GROUPINGS.items()
        for verdict in VERDICTS
    },
}
BY_TOOL = [f"tool_{verdict}" for verdict in VERDICTS]
