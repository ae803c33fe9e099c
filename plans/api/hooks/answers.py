"""How a call stands, as the hook's answer. The model reads all that is said here."""

from typing import Any

from django.conf import settings
from django.urls import reverse

from ledger.canonical import canonical
from plans.api.hooks.events import Assistant, Event
from plans.core.base import formatting
from plans.core.base.problems import InvalidDocument
from plans.errors import Refusal
from plans.models import Decision, Feedback, Plan, Step
from plans.queries.call_status import CallAnswer
from plans.runtime.actions import take_feedback
from plans.storage.vault import StoredVault

_START_ANOTHER = "Stop, and tell the user. Only they can start a new conversation."


def to_call(assistant: Assistant, event: Event, asked: dict[str, Any], answer: CallAnswer) -> dict[str, Any]:
    if answer.state != "run":
        return refusal(event, _paragraphs(_why_not(answer), _feedback_with(event, answer)))
    assert answer.step
    step, args = answer.step, StoredVault(answer.plan_id, answer.plan_pk).opened(answer.details["args"])
    is_changed, whole = canonical(args) != canonical(asked), event.tool_input | args
    if event.hook_event_name == "PermissionRequest":  # where `allow` counts only with the input
        return _output(event, decision={"behavior": "allow", "updatedInput": whole}) if _is_approved(step) else {}
    # An `allow` skips the assistant's own prompt, and its plan mode. Codex takes one with new input, and only then.
    allows = is_changed if assistant == Assistant.CODEX else _is_approved(step) and event.permission_mode != "plan"
    return _output(
        event,
        permissionDecision="allow" if allows else None,
        updatedInput=whole if is_changed else None,
        additionalContext=_paragraphs(_edits(step), approval_of(step), _feedback_with(event, answer)),
    )


def refusal(event: Event, reason: str) -> dict[str, Any]:
    if event.hook_event_name == "PermissionRequest":
        return _output(event, decision={"behavior": "deny", "message": reason})
    return _output(event, permissionDecision="deny", permissionDecisionReason=reason)


def why_refused(error: Exception) -> str:
    """A conversation cannot start another run, which is what an agent would be told to do."""
    if isinstance(error, Refusal) and error.code in ("plan_ended", "plan_not_open", "plan_purged"):
        ending = "been purged" if error.code == "plan_purged" else "ended"
        said = f"This conversation's run has {ending} in Plangate, so no call is allowed in it. {_START_ANOTHER}"
        return _paragraphs(said, error.details.get("reason", ""))
    if isinstance(error, InvalidDocument) and any(problem.code == "too_many_steps" for problem in error.problems):
        return f"This conversation has made as many calls as Plangate allows in one. {_START_ANOTHER}"
    return f"Plangate did not allow this. {error}"


def note(event: Event, plan: Plan, text: str = "") -> dict[str, Any]:
    """The answer to an event that asks nothing, with any feedback that the conversation's own model has yet to hear."""
    feedback = take_feedback.for_hook(plan.pk) if plan.has_feedback and not event.sub_agent else []
    return _output(event, additionalContext=_paragraphs(text, _in_words(feedback)))


def approval_of(step: Step) -> str:
    """Who approved the call, and what they said."""
    if step.gate_id is None and step.allowance_id:
        approver_names = step.plan.attempts.filter(step=step).values_list("allowed_by", flat=True).latest("pk")
        return f"Allowed in Plangate, by an allowance from {formatting.series(approver_names or [])}."
    if step.gate_id is None:
        return ""
    made = list(Decision.objects.filter(gate=step.gate_id, lapsed=False).values_list("person__name", "comment"))
    said = "".join(f"\n{name} says: {comment}" for name, comment in made if comment)
    return f"Approved in Plangate by {formatting.series([name for name, _ in made])}.{said}"


def _feedback_with(event: Event, answer: CallAnswer) -> str:
    """What a sub-agent is told never reaches the conversation, so it hears only of its own call."""
    if not answer.has_feedback:
        return ""
    feedback = take_feedback.for_hook(answer.plan_pk, answer.step_id if event.sub_agent else None)
    in_the_answer = (Feedback.Kind.REFUSAL, answer.step_id)
    return _in_words([each for each in feedback if (each.kind, each.step_id) != in_the_answer])


def _in_words(feedback: list[Feedback]) -> str:
    return _paragraphs(*(f"In Plangate, {each.text}" for each in feedback))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _is_approved(step: Step) -> bool:
    """An allowance lends its approvers' approval."""
    return step.gate_id is not None or step.allowance_id is not None


def _edits(step: Step) -> str:
    """Neither assistant tells its model that the input was changed."""
    if not step.edits:
        return ""
    editors, args = formatting.series(sorted(set(step.edits.values()))), step.preview["args"]
    values = canonical({name: args[name] for name in step.edits if name in args})
    why = step.plan.versions.values_list("why", flat=True).get(number=step.since)
    return f"{editors} edited this call, so it was made with {values} in place of what you sent. Why: {why}"


def _why_not(answer: CallAnswer) -> str:
    details = answer.details
    match answer.state:
        case "refused" if details["code"] == "budget_exhausted":
            return f"This conversation has used its budget in Plangate. {details['message']} {_START_ANOTHER}"
        case "refused":
            return f"Plangate did not allow this. {details['message']}"
        case "waiting":
            gate = details["gate"]
            address = settings.PLANGATE_URL + (
                gate.get_absolute_url() if gate else reverse("plan", args=[answer.plan_id])
            )
            return (
                f"This has not been done: it is still waiting in Plangate, at {address} "
                f"({details['why'].rstrip('.')}). Tell the user that address. "
                "To go on waiting, make exactly the same call again. Do not look for another way to do it."
            )
        case "done" if answer.step and answer.step.by_worker:
            return f"Plangate made this call itself, so do not make it again. Its result: {canonical(details)}"
    return "Plangate was asked about this call before, and lets it through only once. Are its hooks installed twice?"


def _output(event: Event, **fields: Any) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value}
    return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **given}} if given else {}
