"""Keeping what people say about a plan, until an answer carries it to the agent."""

from ledger.canonical import canonical
from plans.core.evaluation.amendment import Changes, amendment_in_words
from plans.core.plan.document import StepSpec
from plans.core.plan.rules import Constraint
from plans.models import Call, Feedback, Step
from plans.runtime.base.change import Change

Kind = Feedback.Kind

LONGEST_ARGUMENTS = 200


def add_comment(change: Change, version: int, spec: StepSpec | None, text: str) -> None:
    if change.plan.is_run:
        subject = _your_call(spec) if spec else "your work"
    else:
        subject = f"the step '{spec.id}'" if spec else f"version {version} of the plan"
    _add(change, Kind.COMMENT, f"commented on {subject}: {text}", spec.id if spec else "")


def add_amendment(change: Change, version: int, changes: Changes, why: str) -> None:
    said = f"amended the plan, as version {version}. {amendment_in_words(changes, LONGEST_ARGUMENTS)}"
    _add(change, Kind.AMENDMENT, f"{said}\nWhy: {why}\nA version that undoes any of this waits for a review.")


def add_constraint(change: Change, rule: Constraint) -> None:
    scope = f"each call of {rule.tool}" if rule.tool else "your work"
    _add(change, Kind.CONSTRAINT, f"added a constraint, which {scope} must keep to from now on: {rule.words}")


def add_lifted_constraint(change: Change, rule: Constraint, reason: str) -> None:
    why = f"\nWhy: {reason}" if reason.strip() else ""
    _add(change, Kind.CONSTRAINT, f"lifted this constraint, so it no longer holds: {rule.words}{why}")


def add_refusal(change: Change, step: Step, comment: str) -> None:
    """Only if the answer about the call itself may never be asked for."""
    if step.is_call and Call.objects.filter(step=step, is_asked_once=True, awaited_until__lte=change.now).exists():
        said = f"refused {_your_call(change.spec(step))}, which you had left waiting: {comment}"
        _add(change, Kind.REFUSAL, said, step.step_id)


def add_cancel(change: Change, reason: str) -> None:
    if reason.strip():
        _add(change, Kind.CANCEL, f"cancelled the {'run' if change.plan.is_run else 'plan'}: {reason}")


def _add(change: Change, kind: Feedback.Kind, predicate: str, step_id: str = "") -> None:
    if (person := change.actor) and not person.is_agent:
        text = f"{person.name} {predicate}"
        Feedback.objects.create(plan=change.plan, kind=kind, author=person, step_id=step_id, text=text)
        change.plan.has_feedback = True


def _your_call(spec: StepSpec) -> str:
    """A run's model has never seen its steps' ids."""
    args = canonical(spec.args)
    return f"your call {spec.tool}({args if len(args) <= LONGEST_ARGUMENTS else f'{args[:LONGEST_ARGUMENTS]}…'})"
