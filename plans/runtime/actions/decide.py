"""Deciding at a gate. Pages and the API both come through here."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from django.db.models import Q

from accounts.models import Role, User
from accounts.passkeys.ceremonies import Signature
from ledger import assertions
from ledger.english import english
from plans.core.evaluation.allowance_terms import Terms
from plans.core.plan import answer_forms
from plans.errors import Conflict, Unusable
from plans.models import Decision, Gate, Plan, Step
from plans.queries import progress
from plans.queries.authority import is_too_weak, statement_to_sign
from plans.queries.comments import Draft
from plans.queries.progress import earlier_result
from plans.queries.revisions import is_pasted
from plans.runtime.base.change import Change
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes import apply_decision
from plans.runtime.outcomes.auth_method import DecisionAuth
from plans.runtime.outcomes.authorize import authorize, require_open, require_preview
from plans.runtime.outcomes.line_comments import store_drafts, with_comments
from plans.runtime.standing import holder_transaction
from plans.runtime.state import allowances
from plans.runtime.state.expiry import has_expired
from plans.runtime.state.gates import record_gate
from plans.runtime.state.redaction import safe_output
from plans.runtime.transaction import plan_transaction

Choice = Decision.Choice


@retrying
def decide(
    gate: Gate,
    person: User,
    decision: str,
    digest: str,
    comment: str = "",
    *,
    output: Any = None,
    flags_seen: Collection[str] | None = None,
    allow: Sequence[Terms] = (),
    drafts: Sequence[Draft] = (),
    via: Literal["chat"] | None = None,
    signature: Signature | None = None,
) -> Gate:
    """Record a decision on the preview with this digest. A page also says which flags it showed.

    With an approval, the person may `allow` more: each is an allowance that they grant in the same change.
    `drafts` are their last comments on the passages of a text.
    It is made in the way that the person's request came, unless it is `via` chat or has a passkey's `signature`.
    """
    person.require(english("decide"), Role.REVIEWER)
    if decision not in Choice.values:
        raise Unusable("bad_decision", english("A decision is approve, reject or keep."))
    if allow and (decision != Choice.APPROVE or gate.kind not in (Gate.Kind.STEP, Gate.Kind.REVIEW)):
        raise Unusable("bad_decision", english("`allow` goes only with approving a call or a version."))
    comment = comment.strip()
    with plan_transaction(gate.plan_id, person) as change:
        gate = change.get(Gate, gate.pk)
        authority = authorize(change, gate)
        require_preview(gate, digest)
        # A signature is over the terms as they were given.
        allow = (
            allow if signature else [allowances.masked(change, each.in_project(change.plan.project)) for each in allow]
        )
        proof = DecisionAuth(change, person, via, signature)
        earlier = next(iter(change.select(Decision, Q(gate=gate.pk, person=person.pk))), None)
        if earlier and not _may_replace(change, gate, earlier, decision, proof):
            # The API's answer holds the gate's state. A page would report an approval that no longer stands.
            is_overtaken = decision == Choice.APPROVE and gate.state not in (Gate.State.OPEN, Gate.State.APPROVED)
            if earlier.decision == decision and not (is_overtaken and flags_seen is not None):
                _require_granted(change, allow, person)
                return gate
            if gate.is_open:
                raise Conflict(
                    "gate_closed", english("You have already approved this. To take that back, revoke the gate.")
                )
        if not (decision == Choice.APPROVE and takes_approvals(change, gate)):
            require_open(change, gate)
        if flags_seen is not None and not set(gate.flags) <= set(flags_seen):
            raise Conflict("stale_preview", english("The gate has gained a warning since you opened it."))
        if decision != Choice.REJECT:
            proof.require_enough(gate)
        if output is not None and gate.step_id and (preview := change.get(Step, gate.step_id).preview):
            output = safe_output(change, preview, output)
        store_drafts(change, gate, drafts)
        said = with_comments(change, gate, comment, of_all=decision == Choice.REJECT)
        _check(change, gate, decision, said, output)
        shown = proof.of(statement_to_sign(gate, digest, decision, said, output))
        _make(change, gate, decision, said, proof, authority | shown, output, earlier)
        _close_if_agreed(change, gate)
        for terms in allow:
            shown = proof.of(
                assertions.allowance(change.plan.plan_id, gate.pk, terms.in_full(), change.plan.owner.name)
            )
            with holder_transaction(change, terms) as held:
                granted = allowances.to_join(held, terms, person)
                granted = granted or allowances.ask_for(held, terms, change.plan, in_chat=via == "chat")
                authority = authorize(held, granted)
                proof.require_enough(granted)
                # The comment is about this plan, and must go when it is purged.
                _make(held, granted, Choice.APPROVE, "" if terms.standing else comment, proof, authority | shown)
    return gate


def _may_replace(change: Change, gate: Gate, earlier: Decision, decision: str, proof: DecisionAuth) -> bool:
    """A person decides once, unless their way counts no longer, or a better one would lend an allowance more."""
    if decision == Choice.APPROVE and proof.is_better_than(earlier) and takes_approvals(change, gate):
        return True
    return is_too_weak(earlier, gate, change.policy, change.now)


def takes_approvals(change: Change, gate: Gate) -> bool:
    """Whether it is the gate of an allowance that stands, to which others may add their approval."""
    if gate.kind != Gate.Kind.ALLOWANCE or gate.is_open:
        return False
    if has_expired(change, gate):
        apply_decision.expire_gate(change, gate)
    return allowances.at(change, gate).state == "granted"


def _require_granted(change: Change, allow: Sequence[Terms], person: User) -> None:
    """A decision that is sent again changes nothing, so it must not seem to have granted anything new."""
    plans = Q(plan=change.plan) | Q(plan__kind=Plan.Kind.HOLDER, plan__owner=change.plan.owner_id)
    theirs = Gate.objects.filter(plans, kind=Gate.Kind.ALLOWANCE, decisions__person=person) if allow else ()
    granted = [Terms.of(gate.preview).in_full() for gate in theirs]
    if any(terms.in_full() not in granted for terms in allow):
        raise Conflict("gate_closed", english("You have already approved this, so no allowance can go with it now."))


def _make(
    change: Change,
    gate: Gate,
    decision: str,
    comment: str,
    proof: DecisionAuth,
    authority: dict[str, Any],
    output: Any = None,
    replacing: Decision | None = None,
) -> None:
    fields = {"decision": decision, "comment": comment, "decided_at": change.now, "lapsed": False, **proof.stored}
    fields["message_count"] = count = change.plan.message_count
    if made := replacing:
        change.update(made, **fields)
    else:
        made = change.add(Decision(gate=gate, person=change.actor, **fields))
    details = {"decision": decision, "comment": comment, "flags": gate.flags, **authority}
    details |= {"messages": count} if count else {}
    record_gate(change, "gate.decided", gate, asked=True, **details, **({} if output is None else {"output": output}))
    apply_decision.apply_decision(change, gate, made, output)


def _check(change: Change, gate: Gate, decision: str, comment: str, output: Any) -> None:
    if decision == Choice.REJECT and not comment:
        raise Unusable("comment_required", english("Say why, in a comment. The planner reads it."))
    if gate.kind == Gate.Kind.QUESTION and not comment and output is None:
        raise Unusable(
            "comment_required",
            (
                english("Answer in the form, or write the answer in the comment.")
                if progress.answer_schema(gate)
                else english("Write the answer in the comment.")
            ),
        )
    if gate.kind == Gate.Kind.IN_DOUBT and decision == Choice.APPROVE and output is None:
        needed = (progress.answer_schema(gate) or {}).get("required")
        if needed:
            raise Unusable(
                "bad_output",
                english("Give its output, since the plan needs this from it: {names}.").format(names=", ".join(needed)),
            )
    if output is not None:
        schema = progress.answer_schema(gate)
        if decision != Choice.APPROVE or not (schema or gate.kind == Gate.Kind.IN_DOUBT):
            raise Unusable(
                "bad_decision",
                english("An `output` goes only with approving an in_doubt gate, or a question that has a form."),
            )
        if schema and (cause := answer_forms.misfit(schema, change.vault.unmasked(output))):
            raise Unusable("bad_output", english("That does not fit: {cause!s}.").format(cause=cause))
    if decision == Choice.KEEP and not (
        Gate.Flag.RAN_BEFORE in gate.flags and earlier_result(change.plan, change.get(Step, gate.step_id))
    ):
        raise Unusable("bad_decision", english("There is no earlier result to keep."))


def _close_if_agreed(change: Change, gate: Gate) -> None:
    """Its run is there for its revisions, and no agent will come to close it."""
    if gate.state == Gate.State.APPROVED and is_pasted(gate) and not change.plan.closed:
        change.plan.closed = True
        change.record("plan.closed", reason=english("The plan was approved."))
