"""Editing a call's arguments before approving it."""

from typing import Any

from accounts.models import Role, User
from approvals.authority import authorize
from approvals.decide import require_open, require_preview
from ledger.canonical import canonical
from plans.core import binding, wording
from plans.core.policy import Tool
from plans.errors import Conflict, Unusable
from plans.models import Gate, Step
from plans.runtime import attempts, checks
from plans.runtime.change import Change
from plans.runtime.context import look_up
from plans.runtime.edit import publish_edit
from plans.runtime.failures import StepFailure
from plans.runtime.transaction import changing


def edit(gate: Gate, person: User, digest: str, args: dict[str, Any], comment: str = "") -> Gate:
    """Change these arguments, as a new version. Returns the gate on the new call; a refusal changes nothing."""
    person.require("edit a call", Role.REVIEWER)
    try:
        with changing(gate.plan_id, person) as change:
            edits, values = _check(change, change.get(Gate, gate.pk), digest, args)
        # Outside the lock, so everything is checked again afterwards.
        context = look_up(change.policy, gate.plan_id, gate.preview["tool"], values)
        with changing(gate.plan_id, person) as change:
            gate = change.get(Gate, gate.pk)
            _check(change, gate, digest, args)
            why = comment.strip() or f"Edited {wording.series(list(edits))}."
            return publish_edit(change, gate, edits, values, context, why)
    except StepFailure as failure:
        raise Unusable(failure.code, failure.message) from None


def is_editable(tool: Tool, name: str) -> bool:
    return tool.editable is None or name in tool.editable


def _check(change: Change, gate: Gate, digest: str, args: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments that really change, and all the values of the new call."""
    authorize(change, gate)
    require_preview(gate, digest)
    require_open(change, gate)
    step = change.get(Step, gate.step_id) if gate.kind == Gate.Kind.STEP else None
    if step is None or step.undoes_id:
        raise Unusable("not_editable", "Only the call of one of the plan's own steps can be edited.")
    if change.plan.proposal_id:
        raise Conflict("version_in_review", "A new version is in review. Decide on that first.")
    if attempts.doubtful(change, step):
        raise Conflict("already_claimed", "An attempt with these values may already have run.")
    tool, old = change.policy.tool(gate.preview["tool"]), gate.preview["args"]
    edits = {name: value for name, value in args.items() if name not in old or canonical(old[name]) != canonical(value)}
    if not edits:
        raise Unusable("empty_edit", "The edit changes no value.")
    if fixed := [name for name in edits if not is_editable(tool, name)]:
        raise Unusable("not_editable", f"The policy does not allow editing {wording.series(fixed)}.")
    values = binding.with_defaults(tool, old | edits)
    checks.check_permitted(change, change.spec(step), {**gate.preview, "args": values})
    return edits, values
