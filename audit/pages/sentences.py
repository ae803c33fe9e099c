"""Each event in words. They are chosen when it is shown, so the ledger holds none of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from audit.calls import CallWords
from audit.records import changes
from audit.story import Entry
from ledger.append import RUNTIME
from plans.core.base import formatting
from plans.core.base.invisible import spelt_out
from plans.core.base.references import as_text
from plans.core.evaluation.amendment import amendment_in_words
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS, auth_method_of
from plans.core.plan import rules
from plans.core.plan.document import DELEGATE
from plans.models import Trigger

MAX_LENGTH = 600

# These need no data, so a purged plan still reads.
_PLAIN = {
    "plan.in_review": "The plan waits for its first review.",
    "plan.running": "The plan is running.",
    "plan.paused": "The plan is paused.",
    "plan.needs_replan": "The plan cannot go on without a replan.",
    "plan.awaiting_acceptance": "The plan waits for a person to accept its result.",
    "plan.succeeded": "The plan succeeded.",
    "plan.failed": "The plan failed.",
    "plan.cancelled": "{actor} cancelled the plan.",
    "plan.pause_set": "{actor} paused the plan.",
    "plan.pause_lifted": "{actor} resumed the plan.",
    "plan.closed": "{actor} said that no more steps will follow.",
    "plan.checked": "The success checks were tested.",
    "plan.purged": "The plan’s content was purged.",
    "version.proposed": "{actor} proposed v{version}.",
    "version.refused": "{actor} proposed a version that was not valid.",
    "version.published": "v{version} was published.",
    "version.rejected": "v{version} was sent back.",
    "version.superseded": "v{version} was withdrawn from review.",
    "comment.added": "{actor} commented on v{version}.",
    "messages.added": "{actor} added to the conversation.",
    "plan.on_behalf_of": "{actor} named the person for whom it acts.",
    "spot_check.judged": "{actor} looked at {step} in a spot check, and found it fine.",
    "secret.revealed": "{actor} revealed the masked values at a gate.",
    "constraint.added": "{actor} added a constraint.",
    "constraint.lifted": "{actor} lifted a constraint.",
    "trigger.raised": "{actor} raised a trigger.",
    "trigger.withdrawn": "{actor} withdrew a trigger.",
    "step.pending": "{step} is pending.",
    "step.waiting_approval": "{step} needs approval.",
    "step.ready": "{step} is ready.",
    "step.running": "{step} is running.",
    "step.waiting": "{step} is waiting.",
    "step.in_doubt": "Nobody knows whether {step} had its effect.",
    "step.succeeded": "{step} succeeded.",
    "step.failed": "{step} failed.",
    "step.skipped": "{step} was skipped.",
    "step.cancelled": "{step} was cancelled.",
    "gate.opened": "A gate opened on {subject}.",
    "gate.changed": "The terms of the gate on {subject} changed.",
    "gate.escalated": "The gate on {subject} was escalated.",
    "gate.decided": "{actor} decided on {subject}.",
    "gate.reopened": "The gate on {subject} opened again.",
    "gate.approved": "The gate on {subject} closed as approved.",
    "gate.rejected": "The gate on {subject} closed as rejected.",
    "gate.expired": "The gate on {subject} expired.",
    "gate.void": "The gate on {subject} was voided.",
    "attempt.started": "{actor} started attempt {attempt} at {step}.",
    "attempt.unapproved": "{actor} made a call without approval.",
    "attempt.succeeded": "Attempt {attempt} at {step} gave a result.",
    "attempt.failed": "Attempt {attempt} at {step} failed.",
    "attempt.fenced": "Plangate stopped waiting for attempt {attempt} at {step}.",
    "attempt.late": "Attempt {attempt} at {step} reported late.",
    "checkpoint.passed": "{step} passed its checkpoint.",
    "checkpoint.failed": "{step} failed its checkpoint.",
    "effect.recorded": "{step} had an effect.",
    "allowance.inherited": "The plan began to use an allowance that it does not hold.",
    "allowance.drawn": "Another plan drew on an allowance of this one.",
    "delegation.started": "A child plan began, to do {step}.",
    "delegation.accepted": "{actor} began this plan, to do a step of another.",
    "delegation.ended": "The child plan of {step} ended.",
}
_VERBS = {"approve": "approved", "reject": "rejected", "keep": "kept the earlier result, in place of"}
_QUOTED = ("comment", "evidence", "text", "question", "message", "note", "cause", "reason")
_LOOKS = {
    **dict.fromkeys(("succeeded", "passed", "approved", "approve"), ("succeeded", "succeeded")),
    **dict.fromkeys(
        ("failed", "rejected", "reject", "refused", "expired", "needs_replan", "unapproved"), ("failed", "failed")
    ),
    **dict.fromkeys(("opened", "reopened", "escalated"), ("waiting", "gate")),
    **dict.fromkeys(("in_doubt", "fenced", "late"), ("waiting", "doubt")),
    **dict.fromkeys(("cancelled", "skipped", "void", "superseded", "purged"), ("skipped", "skipped")),
    **dict.fromkeys(("proposed", "published"), ("pending", "review")),
    "raised": ("waiting", "invalidated"),
    "recorded": ("running", "arrow"),
    "started": ("pending", "running"),
    "added": ("pending", "question"),
}


class Sentence(NamedTuple):
    words: SafeString
    quote: str
    tone: str
    icon: str


def sentence(
    event: Entry, summaries: Mapping[int, str], calls: CallWords, longest: int | None = MAX_LENGTH
) -> Sentence:
    """`summaries` are those of the plan's gates, by id. People's words are cut at the `longest`."""
    data = event["data"] or {}
    template, detail = (data and _detailed(event, summaries, calls)) or (_PLAIN[event["type"]], "")
    step = format_html("<code>{}</code>", spelt_out(event["step"] or ""))
    subjects = {"acceptance": "the result", "unapproved": "the call", "allowance": f"allowance {data.get('gate')}"}
    words = format_html(
        template,
        actor=format_html("<b>{}</b>", "Plangate" if event["actor"] == RUNTIME else spelt_out(event["actor"])),
        groups=f" ({spelt_out(formatting.series(data['groups']))})" if data.get("groups") else "",
        vouchers=spelt_out(formatting.series(data.get("vouchers", []))),
        step=step,
        subject=step if event["step"] else subjects.get(data.get("kind", ""), f"v{event['version']}"),
        version=event["version"],
        attempt=event["attempt"],
        detail=spelt_out(_shortened(detail.rstrip("."), longest)),
    )
    tone, icon = _LOOKS.get(data.get("decision") or event["type"].partition(".")[2], ("pending", "pending"))
    return Sentence(words, _shortened(_quote(event["type"], data).replace("\r\n", "\n"), longest), tone, icon)


def _detailed(event: Entry, summaries: Mapping[int, str], calls: CallWords) -> tuple[str, str] | None:
    """A template, which holds nobody's text, and its `{detail}`."""
    data = event["data"]
    match event["type"]:
        case "gate.opened" if data["kind"] == "allowance":
            return "The terms of {subject} were put forward: {detail}.", data["summary"]
        case "gate.opened" if data["kind"] == "unapproved":
            return "People were asked to look into {subject}.", ""
        case "gate.opened":
            return "People were asked about {subject}: {detail}.", data["summary"]
        case "gate.decided":
            is_own = data["self_approval"] and data["decision"] == "approve"
            template = "{actor}{groups} " + _decision(data) + (" This was a self-approval." if is_own else "")
            if data.get("via"):
                doubt = "" if auth_method_of(data) == data["via"] else " that was not confirmed"
                template += f" It was decided {AUTH_METHOD_WORDS[data['via']]}{doubt}."
            if data.get("vouchers"):
                template += f" Their {'token' if data['via'] == 'token' else 'sign-in'} came through {{vouchers}}."
            return template, summaries.get(data["gate"], "")
        case "gate.approved" | "gate.rejected" if data["kind"] in ("in_doubt", "question", "unapproved"):
            return "The gate on {subject} closed with that response.", ""
        case "gate.expired" | "gate.void" if data["kind"] == "allowance":
            is_persons = data["ending"] in ("edited", "revoked")
            return "{actor} {detail} {subject}." if is_persons else "That was the end of {subject}.", data["ending"]
        case "attempt.unapproved":
            return "{actor} made a call without approval: {detail}.", calls.of(event)
        case "attempt.started" if data.get("unasked"):
            return "{actor} made {step} without asking. The policy would have let it through.", ""
        case "attempt.started" if "allowance" in data:
            people = formatting.series(data["allowed_by"])
            return "{actor} started attempt {attempt} at {step}, allowed by {detail} through an allowance.", people
        case "allowance.inherited" if "agent" in data:
            return "The plan began to use {detail}, a standing one.", f"allowance {data['allowance']}"
        case "allowance.inherited":
            return "The plan began to use {detail}, of a plan above.", f"allowance {data['allowance']}"
        case "allowance.drawn":
            return "Another plan drew on {detail}.", f"allowance {data['allowance']}"
        case "gate.void" if event["actor"] != RUNTIME:
            return "{actor} voided the gate on {subject}.", ""
        case "attempt.failed" if (data.get("failure") or {}).get("kind") == "unknown":
            return "Attempt {attempt} at {step} ended, and its outcome was not known.", ""
        case "comment.added" if "passage" in data:
            return "{actor} commented on “{detail}”.", " ".join(data["passage"].split())[:120]
        case "spot_check.judged" if data["verdict"] == "should_have_asked":
            return "{actor} said that {step} should have been asked about.", ""
        case "gate.escalated":
            return "The gate on {subject} was escalated to {detail}.", formatting.series(data["groups"], joiner="or")
        case "version.proposed" if data["kind"] == "amendment":
            return "{actor} amended the plan, as v{version}. {detail}.", amendment_in_words(data["amendment"])
        case "version.proposed" if data["kind"] == "edit":
            return "{actor} edited a call’s arguments, as v{version}.", ""
        case "version.proposed" if data["kind"] == "addition" and (added := _inserted(data)):
            return "{actor} added {detail}.", formatting.series(added)
        case "version.published":
            return "v{version} was published. Steps: {detail}.", changes(data["diff"])
        case "trigger.raised":
            about = f", about {formatting.series(data['steps'])}" if data["steps"] else ""
            return "{actor} raised a trigger: {detail}.", Trigger.Reason(data["reason"]).label.lower() + about
        case "attempt.started" if data["tool"] == DELEGATE:
            return "{actor} took over {step}, as attempt {attempt}.", ""
        case "delegation.started":
            return "{detail} began a child plan, to do {step}.", data["agent"]
        case "delegation.accepted":
            return "{actor} began this plan for {detail}.", data["chain"][-1]
        case "delegation.ended":
            return "The child plan of {step} {detail}.", data["state"].replace("cancelled", "was cancelled")
        case "plan.checked":
            return "A success check failed." if data["issues"] else "No success check failed.", ""
        case "step.pending" if data.get("alternative"):
            return "{step} failed, and turns to its alternative.", ""
        case "step.pending" if data.get("undoes"):
            return "{step} is offered, to undo an effect.", ""
        case "effect.recorded" if data["tool"]:
            return "{step} had an effect: {detail}.", calls.of(event)
    return None


def _inserted(data: dict[str, Any]) -> list[str]:
    steps = [operation["step"] for operation in data.get("patch", ()) if operation["op"] == "insert"]
    return [f"{step['id']} (a call of {step['tool']})" if step.get("tool") else step["id"] for step in steps]


def _decision(data: dict[str, Any]) -> str:
    verb = _VERBS[data["decision"]]
    return {
        "step": verb + " {step}: {detail}.",
        "in_doubt": "said that {step} " + ("happened." if data["decision"] == "approve" else "did not happen."),
        "unapproved": ("acknowledged" if data["decision"] == "approve" else "objected to") + " {subject}.",
        "question": ("answered" if data["decision"] == "approve" else "declined") + " the question of {step}.",
        "checkpoint": verb + " the result of {step}.",
    }.get(data["kind"], verb + " {subject}.")


def _shortened(text: str, longest: int | None) -> str:
    return text if longest is None or len(text) <= longest else f"{text[:longest]}…"


def _quote(type: str, data: dict[str, Any]) -> str:
    if data.get("issues"):
        return rules.describe(data["issues"])
    if "problems" in data:
        return "\n".join(problem["message"] for problem in data["problems"])
    if "constraint" in data:
        return str(data["constraint"].get("text") or data["constraint"].get("check") or "")
    said = data.get("failure") or data
    if "amendment" in data:
        return str(data["why"])
    names = {"trigger.raised": ("evidence",), "attempt.unapproved": ("why",)}.get(type, _QUOTED)
    return next((as_text(said[name]) for name in names if said.get(name)), "")
