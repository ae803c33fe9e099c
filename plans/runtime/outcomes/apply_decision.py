"""What a person's decision does, at each kind of gate. `approvals` has checked that it is theirs to make."""

from typing import Any

from ledger.english import english
from plans.core.evaluation import quorum
from plans.core.evaluation.evaluator import NeedsApproval, evaluate_call
from plans.core.plan.rules import Issue
from plans.errors import Unproven
from plans.models import Attempt, Decision, Gate, Plan, Source, Step, Version
from plans.queries.progress import earlier_result
from plans.runtime.base.change import Change
from plans.runtime.outcomes import late_results, outputs
from plans.runtime.outcomes.publish import publish
from plans.runtime.scheduling.call_history import evaluation_input
from plans.runtime.scheduling.evaluate_step import evaluate_step, require_new_approval
from plans.runtime.state import allowances, failures, feedback
from plans.runtime.state.count_approvals import can_approve_alone, hypothetical_gate
from plans.runtime.state.effects import store_artifact
from plans.runtime.state.ending import drop_proposal, end_plan
from plans.runtime.state.failures import Reason, StepFailure
from plans.runtime.state.gates import close_gate
from plans.runtime.state.triggers import diff_to, raise_trigger
from plans.storage.graphs import graph_of

Kind = Gate.Kind


def apply_decision(change: Change, gate: Gate, decision: Decision, output: Any = None) -> None:
    if gate.kind == Kind.ALLOWANCE and decision.decision == Decision.Choice.APPROVE:
        allowances.grant(change, allowances.at(change, gate))
    elif gate.kind == Kind.ALLOWANCE:
        allowances.end(change, allowances.at(change, gate), allowances.Ending.REJECTED)
    elif decision.decision == Decision.Choice.REJECT:
        close_gate(change, gate, Gate.State.REJECTED)
        _rejected(change, gate, decision)
    elif decision.decision == Decision.Choice.KEEP:
        _keep(change, gate, decision)
    elif gate.kind == Kind.STEP:
        evaluate_step(change, change.get(Step, gate.step_id))  # which counts the quorum
    else:
        close_gate(change, gate, Gate.State.APPROVED)
        _approved(change, gate, decision, output)


def revoke(change: Change, gate: Gate, comment: str) -> None:
    assert change.actor
    message = english("Revoked by {actor}: {comment}").format(actor=change.actor.name, comment=comment)
    if gate.kind == Kind.ALLOWANCE:
        allowances.end(change, allowances.at(change, gate), allowances.Ending.REVOKED, message, asked=True)
        return
    change.update(gate, revoked=True)
    close_gate(change, gate, Gate.State.VOID, message, asked=True)
    if gate.kind == Kind.STEP:
        change.plan.rejections += 1
        change.calls_to_evaluate.add(gate.call)
        feedback.add_refusal(change, change.get(Step, gate.step_id), comment)
    failures.refuse(
        change, change.get(Step, gate.step_id), StepFailure("revoked", message, Reason.AUTHORIZATION_REVOKED)
    )


def expire_gate(change: Change, gate: Gate) -> None:
    """End a gate or an approval whose time is up."""
    if gate.step_id:
        failures.expire(change, gate, change.get(Step, gate.step_id))
        return
    if gate.kind == Kind.ALLOWANCE:
        allowances.end(change, allowances.at(change, gate), allowances.Ending.EXPIRED)
        return
    close_gate(change, gate, Gate.State.EXPIRED)
    evidence = (
        english("Nobody decided on version {version} before its gate expired.").format(version=gate.version)
        if gate.kind == Kind.REVIEW
        else english("Nobody decided on the plan's result before its gate expired.")
    )
    drop_proposal(change, Version.State.REJECTED, evidence)
    raise_trigger(change, Reason.AUTHORIZATION_REVOKED, evidence)


def _approved(change: Change, gate: Gate, decision: Decision, output: Any) -> None:
    match gate.kind:
        case Kind.REVIEW:
            version = change.track(change.plan.versions.defer("document").get(state=Version.State.IN_REVIEW))
            publish(change, version, diff_to(change.plan, graph_of(version.pk), version.resolves))
        case Kind.ACCEPTANCE:
            end_plan(change, Plan.State.SUCCEEDED)
        case Kind.IN_DOUBT:
            late_results.it_happened(change, change.get(Attempt, gate.attempt_id), output, Source.PERSON)
        case Kind.QUESTION if output is not None:
            step = change.get(Step, gate.step_id)
            asker = change.track(Attempt.objects.get(step=step, number=step.attempts))
            outputs.deliver(change, step, store_artifact(change, asker, output, Source.PERSON))
        case Kind.QUESTION:
            step, question = change.get(Step, gate.step_id), gate.preview["question"]
            answer = question + (
                "\n"
                + english("{person} answered: {comment}").format(person=decision.person.name, comment=decision.comment)
            )
            failures.refuse(change, step, StepFailure(gate.preview["code"], answer, Reason.NEW_INFORMATION))
        case Kind.CHECKPOINT:
            step = change.get(Step, gate.step_id)
            checkpoint = step.checkpoints.latest("pk")
            outputs.conclude(change, checkpoint, step, [])
            outputs.succeed(change, step, checkpoint.artifact)


def _rejected(change: Change, gate: Gate, decision: Decision) -> None:
    who, comment = decision.person.name, decision.comment
    match gate.kind:
        case Kind.REVIEW:
            drop_proposal(change, Version.State.REJECTED, comment)
            raise_trigger(
                change,
                Reason.REJECTED,
                english("{who} asked for changes to v{version}: {comment}").format(
                    who=who, version=gate.version, comment=comment
                ),
                asked=True,
            )
        case Kind.ACCEPTANCE:
            raise_trigger(
                change,
                Reason.REJECTED,
                english("{who} did not accept the result: {comment}").format(who=who, comment=comment),
                asked=True,
            )
        case Kind.IN_DOUBT:
            _did_not_happen(change, change.get(Attempt, gate.attempt_id), decision)
        case Kind.UNAPPROVED:  # the objection is on record, and nothing can take the call back
            pass
        case _:
            step, code = change.get(Step, gate.step_id), "rejected"
            if gate.kind == Kind.CHECKPOINT:
                checkpoint, code = step.checkpoints.latest("pk"), "checkpoint_failed"
                issue = Issue(rule=checkpoint.name or "checkpoint", item=None, observed={"rejected": comment})
                outputs.conclude(change, checkpoint, step, [issue])
            elif gate.kind == Kind.STEP:
                change.plan.rejections += 1
                change.calls_to_evaluate.add(gate.call)
                feedback.add_refusal(change, step, comment)
            failures.refuse(
                change,
                step,
                StepFailure(
                    code, english("Rejected by {who}: {comment}").format(who=who, comment=comment), Reason.REJECTED
                ),
            )


def _did_not_happen(change: Change, attempt: Attempt, decision: Decision) -> None:
    """The answer sends the call again only if whoever gave it could have approved the call alone, that way."""
    said = english("{person} says that it did not happen: {comment}").format(
        person=decision.person.name, comment=decision.comment
    )
    step, code = change.get(Step, attempt.step_id), (attempt.failure or {}).get("code", "timeout")
    late_results.it_did_not(change, attempt, StepFailure(code, said, Reason.STEP_FAILED))
    is_retried = step.state == Step.State.WAITING and step.due_at is not None
    if not is_retried:
        return
    gate = (
        change.get(Gate, attempt.gate_id)
        if attempt.gate_id
        else hypothetical_gate(change, step, attempt.allowance_requires or [])
    )
    if gate.requires and not can_approve_alone(change, gate, decision.person):
        require_new_approval(change, step, (english("This call was sent once, and no result came.") + " " + said))
        return
    # The policy may ask for more than it did when the call was sent.
    verdict = evaluate_call(change.policy, *evaluation_input(change, step, step.preview))
    auth_methods = quorum.auth_methods(
        [*gate.requirements, *(verdict.requirements if isinstance(verdict, NeedsApproval) else ())]
    )
    if decision.auth_method not in auth_methods:
        raise Unproven(
            english("That answer lets the call be sent again, so it must be given {how!s}.").format(
                how=quorum.in_words(auth_methods)
            )
        )


def _keep(change: Change, gate: Gate, decision: Decision) -> None:
    step = change.get(Step, gate.step_id)
    artifact = earlier_result(change.plan, step)
    assert artifact
    # Void, and not approved: nobody agreed to the call in this preview.
    close_gate(
        change,
        gate,
        Gate.State.VOID,
        english("{person} kept the earlier result, {artifact}.").format(person=decision.person.name, artifact=artifact),
    )
    outputs.deliver(change, step, change.track(artifact))
