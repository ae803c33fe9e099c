"""Saying whether a call that ran with nobody asked should have waited for a person."""

from django.core.exceptions import PermissionDenied

from accounts.models import Role, User
from ledger.english import english
from plans.errors import Conflict, Unusable
from plans.models import Attempt, Gate, SpotCheck
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes import apply_decision
from plans.runtime.state import allowances
from plans.runtime.state.gates import acted_for, note_refusal
from plans.runtime.transaction import plan_transaction

State = SpotCheck.State


def judge_spot_check(check: SpotCheck, person: User, verdict: str, comment: str = "") -> SpotCheck:
    """`should_have_asked` ends the allowances that covered the call. It can follow `fine`, and is final."""
    person.require(english("judge a spot check"), Role.REVIEWER)
    if verdict not in (State.FINE, State.SHOULD_HAVE_ASKED):
        raise Unusable("bad_decision", english("A verdict is fine or should_have_asked."))
    if verdict == State.SHOULD_HAVE_ASKED and not comment.strip():
        raise Unusable("comment_required", english("Say why, in a comment. Whoever next changes the policy reads it."))
    check = _record(check, person, verdict, comment.strip())
    # Each in its own plan's change. If this is cut short, the same verdict again finishes it.
    for gate in _allowances_of(check.attempt) if verdict == State.SHOULD_HAVE_ASKED else ():
        _end_allowance(gate, person, check)
    return check


@retrying
def _end_allowance(gate: Gate, person: User, check: SpotCheck) -> None:
    """Whoever may judge the call may end what covered it, even if another team holds that."""
    # Another plan may have other readers, and outlive this one's purge, so it does not get the comment.
    why = english("A call that it covered should have been asked about.")
    if gate.plan_id == check.plan_id:
        why = english("A call that it covered should have been asked about: {comment}").format(comment=check.comment)
    with plan_transaction(gate.plan_id, person) as change:
        for allowance in allowances.live(change):
            is_renewal = change.plan.is_holder and allowance.granted_at
            if allowance.gate_id == gate.pk or is_renewal:
                apply_decision.revoke(change, allowance.gate, why)


@retrying
def _record(check: SpotCheck, person: User, verdict: str, comment: str) -> SpotCheck:
    with plan_transaction(check.plan_id, person) as change:
        _authorize(change, change.get(User, person.pk), verdict)
        if not (found := change.rows(SpotCheck.objects.filter(pk=check.pk))):
            raise Conflict("plan_purged", english("The plan has been purged."))
        (check,), comment = found, change.vault.conceal_text(comment)
        if (check.state, verdict) == (State.SHOULD_HAVE_ASKED, State.FINE):
            raise Conflict(
                "spot_check_closed", english("Someone has said that this call should have been asked about.")
            )
        attempt = change.get(Attempt, check.attempt_id)
        if (check.state, check.person_id, check.comment) != (verdict, person.pk, comment):
            # Also of someone who agrees with an earlier verdict, whose words would otherwise be lost.
            change.record("spot_check.judged", attempt, asked=True, verdict=verdict, comment=comment)
        if check.state != verdict:
            change.update(check, state=verdict, person=person, comment=comment, decided_at=change.now)
            if verdict == State.SHOULD_HAVE_ASKED:
                note_refusal(change, attempt.preview)
    return check


def _authorize(change: Change, person: User, verdict: str) -> None:
    person.require(english("judge a spot check"), Role.REVIEWER)
    change.plan.require_team(person, change.policy, english("judge its calls"))
    is_own = person.pk == change.plan.owner_id or person.pk in acted_for(change)
    if verdict == State.FINE and is_own and change.policy.self_approval == "deny":
        raise PermissionDenied(
            english("The call was made by you or on your behalf, so someone else must say that it was fine.")
        )


def _allowances_of(attempt: Attempt) -> list[Gate]:
    own = [attempt.allowance.gate_id] if attempt.allowance else []
    return list(Gate.objects.filter(pk__in=[*own, *filter(None, attempt.line_cover or ())]).order_by("pk"))
