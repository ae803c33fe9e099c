"""A diff in a sentence or three. Only the runtime's facts speak here, never the planner."""

from django.utils.translation import gettext, gettext_lazy, ngettext, pgettext

from plans import wording
from plans.core.base import formatting
from plans.models import Trigger
from plans.queries.comparison import Comparison
from plans.wording import Words

_DEEDS = {
    "removed": (gettext_lazy("removes {steps}"), gettext_lazy("removes it")),
    "added": (gettext_lazy("adds {steps}"), gettext_lazy("adds it")),
    "changed": (gettext_lazy("changes {steps}"), gettext_lazy("changes it")),
    "invalidated": (gettext_lazy("restarts {steps}"), gettext_lazy("restarts it")),
}
_CAUSES: dict[str, Words] = {
    Trigger.Reason.STEP_FAILED: gettext_lazy("{steps} failed"),
    Trigger.Reason.CONTRACT_FAILED: gettext_lazy("{steps} did not pass its checks"),
    Trigger.Reason.STALE_INPUT: gettext_lazy("The result of {steps} went stale"),
    Trigger.Reason.TOOL_UNAVAILABLE: gettext_lazy("A tool was unavailable"),
    Trigger.Reason.ASSUMPTION_FALSIFIED: gettext_lazy("An assumption proved false"),
    Trigger.Reason.NEW_INFORMATION: gettext_lazy("New information came in"),
    Trigger.Reason.BUDGET_EXHAUSTED: gettext_lazy("The budget ran out"),
    Trigger.Reason.CONSTRAINT_CHANGED: gettext_lazy("A constraint was added"),
    Trigger.Reason.GOAL_CHANGED: gettext_lazy("The goal changed"),
    Trigger.Reason.AUTHORIZATION_REVOKED: gettext_lazy("An approval was withdrawn or ran out"),
    Trigger.Reason.REJECTED: gettext_lazy("A person rejected {steps}"),
}


def headline(comparison: Comparison) -> str:
    diff, triggers, version = comparison.diff, comparison.triggers, comparison.new.version
    culprit = triggers[0].steps if len(triggers) == 1 and "{steps}" in str(_CAUSES[triggers[0].reason]) else []
    done = [(words, ids) for fate, words in _DEEDS.items() if (ids := getattr(diff, fate))]
    # Once another step has been named, "it" would be read as that one.
    deeds = [
        str(of_it) if place == 0 and ids == culprit and len(ids) == 1 else of_steps.format(steps=_steps(ids))
        for place, ((of_steps, of_it), ids) in enumerate(done)
    ]
    if fields := sorted(field.replace("_", " ") for field in diff.plan_fields):
        deeds.append(gettext("alters the {names}").format(names=wording.series(fields)))
    if not deeds:
        deeds = [gettext("changes only details that restart no step") if diff.fields else gettext("changes nothing")]
    cause = (
        _cause(triggers[0])
        if len(triggers) == 1
        else gettext("{count} triggers were raised").format(count=len(triggers))
    )
    changes = deeds[-1]
    if others := deeds[:-1]:
        words = pgettext("what a version does", "{others} and {last}")
        changes = words.format(others=wording.clauses(others), last=changes)
    return (
        gettext("{cause}, so {version} {changes}.").format(cause=cause, version=version, changes=changes)
        if triggers
        else gettext("{version} {changes}.").format(version=version, changes=changes)
    )


def consequences(comparison: Comparison) -> str:
    kept, voided = (len(comparison.results[side]) for side in ("kept", "voided"))
    said = []
    if voided:
        said.append(
            ngettext(
                "It voids {voided:,} of {kept:,} result.", "It voids {voided:,} of {kept:,} results.", kept + voided
            ).format(voided=voided, kept=kept + voided)
        )
    elif kept:
        said.append(
            gettext("All {kept:,} results are kept.").format(kept=kept)
            if kept > 1
            else gettext("The one result is kept.")
        )
    if lost := len(comparison.approvals["voided"]):
        said.append(ngettext("{lost:,} approval is voided.", "{lost:,} approvals are voided.", lost).format(lost=lost))
    before, after = comparison.before, comparison.after
    if before.cost or after.cost:
        rise = after.cost - before.cost
        amount = formatting.number(abs(rise) or after.cost)
        cost = (
            (gettext("It costs {amount} more") if rise > 0 else gettext("It costs {amount} less")).format(amount=amount)
            if rise
            else gettext("The total cost stays {amount}").format(amount=amount)
        )
        if after.budget is None:
            said.append(cost + pgettext("after a sentence", "."))
        else:
            left, budget = map(formatting.number, (after.budget - after.cost, after.budget))
            said.append(
                gettext("{cost}, which leaves {left} of the budget of {budget}.").format(
                    cost=cost, left=left, budget=budget
                )
            )
    return " ".join(said)


def _cause(trigger: Trigger) -> str:
    whole = gettext("the earlier version") if trigger.reason == Trigger.Reason.REJECTED else gettext("The plan")
    return _CAUSES[trigger.reason].format(steps=_steps(trigger.steps) if trigger.steps else whole)


def _steps(ids: list[str]) -> str:
    return ids[0] if len(ids) == 1 else gettext("{count:,} steps").format(count=len(ids))
