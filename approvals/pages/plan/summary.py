"""A diff in a sentence or three. Only the runtime's facts speak here, never the planner."""

from django.template.defaultfilters import pluralize

from plans.core.base import formatting
from plans.models import Trigger
from plans.queries.comparison import Comparison

_VERBS = {"removed": "removes", "added": "adds", "changed": "changes", "invalidated": "restarts"}
_CAUSES: dict[str, str] = {
    Trigger.Reason.STEP_FAILED: "{} failed",
    Trigger.Reason.CONTRACT_FAILED: "{} did not pass its checks",
    Trigger.Reason.STALE_INPUT: "The result of {} went stale",
    Trigger.Reason.TOOL_UNAVAILABLE: "A tool was unavailable",
    Trigger.Reason.ASSUMPTION_FALSIFIED: "An assumption proved false",
    Trigger.Reason.NEW_INFORMATION: "New information came in",
    Trigger.Reason.BUDGET_EXHAUSTED: "The budget ran out",
    Trigger.Reason.CONSTRAINT_CHANGED: "A constraint was added",
    Trigger.Reason.GOAL_CHANGED: "The goal changed",
    Trigger.Reason.AUTHORIZATION_REVOKED: "An approval was withdrawn or ran out",
    Trigger.Reason.REJECTED: "A person rejected {}",
}


def headline(comparison: Comparison) -> str:
    diff, triggers, version = comparison.diff, comparison.triggers, comparison.new.version
    culprit = triggers[0].steps if len(triggers) == 1 and "{}" in _CAUSES[triggers[0].reason] else []
    done = [(verb, ids) for fate, verb in _VERBS.items() if (ids := getattr(diff, fate))]
    # Once another step has been named, "it" would be read as that one.
    deeds = [
        f"{verb} {'it' if place == 0 and ids == culprit and len(ids) == 1 else _steps(ids)}"
        for place, (verb, ids) in enumerate(done)
    ]
    if fields := sorted(field.replace("_", " ") for field in diff.plan_fields):
        deeds.append(f"alters the {formatting.series(fields)}")
    if not deeds:
        deeds = ["changes only details that restart no step" if diff.fields else "changes nothing"]
    cause = _cause(triggers[0]) if len(triggers) == 1 else f"{len(triggers)} triggers were raised"
    return f"{f'{cause}, so ' if triggers else ''}{version} {formatting.series(deeds)}."


def consequences(comparison: Comparison) -> str:
    kept, voided = (len(comparison.results[side]) for side in ("kept", "voided"))
    said = []
    if voided:
        said.append(f"It voids {voided:,} of {kept + voided:,} result{pluralize(kept + voided)}.")
    elif kept:
        said.append(f"All {kept:,} results are kept." if kept > 1 else "The one result is kept.")
    if lost := len(comparison.approvals["voided"]):
        said.append(f"{lost:,} approval{pluralize(lost, ' is,s are')} voided.")
    before, after = comparison.before, comparison.after
    if before.cost or after.cost:
        if rise := after.cost - before.cost:
            cost = f"It costs {formatting.number(abs(rise))} {'more' if rise > 0 else 'less'}"
        else:
            cost = f"The total cost stays {formatting.number(after.cost)}"
        if after.budget is not None:
            left, budget = map(formatting.number, (after.budget - after.cost, after.budget))
            cost += f", which leaves {left} of the budget of {budget}"
        said.append(f"{cost}.")
    return " ".join(said)


def _cause(trigger: Trigger) -> str:
    whole = "the earlier version" if trigger.reason == Trigger.Reason.REJECTED else "The plan"
    return _CAUSES[trigger.reason].format(_steps(trigger.steps) if trigger.steps else whole)


def _steps(ids: list[str]) -> str:
    return ids[0] if len(ids) == 1 else f"{len(ids):,} steps"
