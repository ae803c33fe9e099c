"""Editing a call's arguments, or an allowance's terms, before approving."""

from typing import Any

from accounts.models import Role, User
from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import formatting
from plans.core.evaluation import binding, evaluator, secret_refs
from plans.core.evaluation.allowance_terms import Terms
from plans.errors import Conflict, Unusable
from plans.models import Gate, Step
from plans.models.in_force import InForce
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.authorize import authorize, require_open, require_preview
from plans.runtime.outcomes.context import Found, look_up
from plans.runtime.outcomes.publish_edit import publish_edit
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.standing import holder_transaction
from plans.runtime.state import allowances, attempts
from plans.runtime.state.failures import StepFailure
from plans.runtime.transaction import plan_transaction


def edit(gate: Gate, person: User, digest: str, args: dict[str, Any], comment: str = "") -> Gate:
    """Change these arguments, as a new version. Returns the gate on the new call; a refusal changes nothing."""
    person.require(english("edit a call"), Role.REVIEWER)
    if gate.kind == Gate.Kind.ALLOWANCE:
        return edit_allowance(gate, person, digest, Terms.of(gate.preview).edited(args), comment)

    @retrying
    def check() -> tuple[InForce, dict[str, Any], dict[str, Any]]:
        with plan_transaction(gate.plan_id, person) as change:
            values = _check(change, change.get(Gate, gate.pk), digest, args)[1]
            return change.in_force, values, change.vault.unmasked(values)

    @retrying
    def publish(found: Found, looked_up_under: int) -> Gate:
        with plan_transaction(gate.plan_id, person) as change:
            edits, _ = _check(change, held := change.get(Gate, gate.pk), digest, args)
            why = comment.strip() or english("Edited {names!s}.").format(names=formatting.series(list(edits)))
            return publish_edit(change, held, edits, values, found, looked_up_under, why)

    try:
        in_force, values, real = check()
        # Outside the lock, so everything is checked again afterwards.
        return publish(look_up(in_force.policy, gate.plan_id, gate.preview["tool"], real), in_force.number)
    except StepFailure as failure:
        raise Unusable(failure.code, failure.message) from None


@retrying
def edit_allowance(gate: Gate, person: User, digest: str, terms: Terms, comment: str = "") -> Gate:
    """Put other terms in place of those that were asked for. Returns their gate, which is still to be approved."""
    with plan_transaction(gate.plan_id, person) as change:
        gate = change.get(Gate, gate.pk)
        authorize(change, gate)
        require_preview(gate, digest)
        require_open(change, gate)
        asked, terms = allowances.at(change, gate), allowances.masked(change, terms.in_project(change.plan.project))
        if canonical(terms.in_full()) == canonical(asked.terms.in_full()):
            raise Unusable("empty_edit", english("The edit changes no value."))
        change.update(gate, edited=True)
        note = (
            english("{person} edited the terms: {comment}").format(person=person.name, comment=comment.strip())
            if comment.strip()
            else english("{person} edited the terms.").format(person=person.name)
        )
        allowances.end(change, asked, allowances.Ending.EDITED, note, asked=True)
        with holder_transaction(change, terms) as held:
            return allowances.ask_for(held, terms, asked.origin or change.plan)


def _check(change: Change, gate: Gate, digest: str, args: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that really change, and all the values of the new call."""
    assert change.actor
    change.plan.require_team(change.actor, change.policy, english("edit its calls"))
    authorize(change, gate)
    require_preview(gate, digest)
    require_open(change, gate)
    step = change.get(Step, gate.step_id) if gate.kind == Gate.Kind.STEP else None
    if step is None or step.undoes_id:
        raise Unusable("not_editable", english("Only the call of one of the plan's own steps has `args` to edit."))
    if change.plan.proposal_id:
        raise Conflict("version_in_review", english("A new version is in review. Decide on that first."))
    if attempts.attempt_in_doubt(change, step):
        raise Conflict("already_claimed", english("An attempt with these values may already have run."))
    tool, old = change.policy.tool(gate.preview["tool"]), gate.preview["args"]
    # With the others, since what is secret in `content` depends on the `path` beside it.
    args = {
        name: value
        for name, value in secret_refs.concealed_args(tool, old | args, change.vault).items()
        if name in args
    }
    edits = {name: value for name, value in args.items() if name not in old or canonical(old[name]) != canonical(value)}
    if not edits:
        raise Unusable("empty_edit", english("The edit changes no value."))
    if fixed := [name for name in edits if not tool.may_edit(name)]:
        raise Unusable(
            "not_editable",
            english("The policy does not allow editing {names!s}.").format(names=formatting.series(fixed)),
        )
    values = binding.with_defaults(tool, old | edits)
    request, _ = evaluation_input(change, step, {**gate.preview, "args": values})
    if refused := evaluator.forbidden(change.policy, request):
        raise StepFailure.of(refused)
    if change.policy.runs_lookups(gate.preview["tool"]) and change.is_stopped:
        raise Conflict("halted", english("The new values need a lookup, and none is made while the agent is stopped."))
    return edits, values
