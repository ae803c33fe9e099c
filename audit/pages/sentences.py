"""Each event in words. They are chosen when it is shown, so the ledger holds none of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext, gettext_lazy, pgettext

from audit.calls import CallWords
from audit.records import changes
from audit.story import Entry
from ledger.append import RUNTIME
from plans import wording
from plans.core.base.invisible import spelt_out
from plans.core.base.references import as_text
from plans.core.evaluation.amendment import amendment_in_words
from plans.core.evaluation.quorum import AUTH_METHOD_WORDS, auth_method_of
from plans.core.plan import rules
from plans.core.plan.document import DELEGATE
from plans.models import Trigger
from plans.wording import codes

MAX_LENGTH = 600

# These need no data, so a purged plan still reads.
_PLAIN = {
    "plan.in_review": gettext_lazy("The plan waits for its first review."),
    "plan.running": gettext_lazy("The plan is running."),
    "plan.paused": gettext_lazy("The plan is paused."),
    "plan.needs_replan": gettext_lazy("The plan cannot go on without a replan."),
    "plan.awaiting_acceptance": gettext_lazy("The plan waits for a person to accept its result."),
    "plan.succeeded": gettext_lazy("The plan succeeded."),
    "plan.failed": gettext_lazy("The plan failed."),
    "plan.cancelled": gettext_lazy("{actor} cancelled the plan."),
    "plan.pause_set": gettext_lazy("{actor} paused the plan."),
    "plan.pause_lifted": gettext_lazy("{actor} resumed the plan."),
    "plan.closed": gettext_lazy("{actor} said that no more steps will follow."),
    "plan.checked": gettext_lazy("The success checks were tested."),
    "plan.purged": gettext_lazy("The plan’s content was purged."),
    "version.proposed": gettext_lazy("{actor} proposed v{version}."),
    "version.refused": gettext_lazy("{actor} proposed a version that was not valid."),
    "version.published": gettext_lazy("v{version} was published."),
    "version.rejected": gettext_lazy("v{version} was sent back."),
    "version.superseded": gettext_lazy("v{version} was withdrawn from review."),
    "comment.added": gettext_lazy("{actor} commented on v{version}."),
    "messages.added": gettext_lazy("{actor} added to the conversation."),
    "plan.on_behalf_of": gettext_lazy("{actor} named the person for whom it acts."),
    "spot_check.judged": gettext_lazy("{actor} looked at {step} in a spot check, and found it fine."),
    "secret.revealed": gettext_lazy("{actor} revealed the masked values at a gate."),
    "constraint.added": gettext_lazy("{actor} added a constraint."),
    "constraint.lifted": gettext_lazy("{actor} lifted a constraint."),
    "trigger.raised": gettext_lazy("{actor} raised a trigger."),
    "trigger.withdrawn": gettext_lazy("{actor} withdrew a trigger."),
    "step.pending": gettext_lazy("{step} is pending."),
    "step.waiting_approval": gettext_lazy("{step} needs approval."),
    "step.ready": gettext_lazy("{step} is ready."),
    "step.running": gettext_lazy("{step} is running."),
    "step.waiting": gettext_lazy("{step} is waiting."),
    "step.in_doubt": gettext_lazy("Nobody knows whether {step} had its effect."),
    "step.succeeded": gettext_lazy("{step} succeeded."),
    "step.failed": gettext_lazy("{step} failed."),
    "step.skipped": gettext_lazy("{step} was skipped."),
    "step.cancelled": gettext_lazy("{step} was cancelled."),
    "gate.opened": gettext_lazy("A gate opened on {subject}."),
    "gate.changed": gettext_lazy("The terms of the gate on {subject} changed."),
    "gate.escalated": gettext_lazy("The gate on {subject} was escalated."),
    "gate.decided": gettext_lazy("{actor} decided on {subject}."),
    "gate.reopened": gettext_lazy("The gate on {subject} opened again."),
    "gate.approved": gettext_lazy("The gate on {subject} closed as approved."),
    "gate.rejected": gettext_lazy("The gate on {subject} closed as rejected."),
    "gate.expired": gettext_lazy("The gate on {subject} expired."),
    "gate.void": gettext_lazy("The gate on {subject} was voided."),
    "attempt.started": gettext_lazy("{actor} started attempt {attempt} at {step}."),
    "attempt.unapproved": gettext_lazy("{actor} made a call without approval."),
    "attempt.succeeded": gettext_lazy("Attempt {attempt} at {step} gave a result."),
    "attempt.failed": gettext_lazy("Attempt {attempt} at {step} failed."),
    "attempt.fenced": gettext_lazy("Plangate stopped waiting for attempt {attempt} at {step}."),
    "attempt.late": gettext_lazy("Attempt {attempt} at {step} reported late."),
    "checkpoint.passed": gettext_lazy("{step} passed its checkpoint."),
    "checkpoint.failed": gettext_lazy("{step} failed its checkpoint."),
    "effect.recorded": gettext_lazy("{step} had an effect."),
    "allowance.inherited": gettext_lazy("The plan began to use an allowance that it does not hold."),
    "allowance.drawn": gettext_lazy("Another plan drew on an allowance of this one."),
    "delegation.started": gettext_lazy("A child plan began, to do {step}."),
    "delegation.accepted": gettext_lazy("{actor} began this plan, to do a step of another."),
    "delegation.ended": gettext_lazy("The child plan of {step} ended."),
}
_DECISIONS = {
    ("step", "approve"): gettext_lazy("{actor}{groups} approved {step}: {detail}."),
    ("step", "reject"): gettext_lazy("{actor}{groups} rejected {step}: {detail}."),
    ("step", "keep"): gettext_lazy("{actor}{groups} kept the earlier result, in place of {step}: {detail}."),
    ("in_doubt", "approve"): gettext_lazy("{actor}{groups} said that {step} happened."),
    ("in_doubt", "reject"): gettext_lazy("{actor}{groups} said that {step} did not happen."),
    ("unapproved", "approve"): gettext_lazy("{actor}{groups} acknowledged {subject}."),
    ("unapproved", "reject"): gettext_lazy("{actor}{groups} objected to {subject}."),
    ("question", "approve"): gettext_lazy("{actor}{groups} answered the question of {step}."),
    ("question", "reject"): gettext_lazy("{actor}{groups} declined the question of {step}."),
    ("checkpoint", "approve"): gettext_lazy("{actor}{groups} approved the result of {step}."),
    ("checkpoint", "reject"): gettext_lazy("{actor}{groups} rejected the result of {step}."),
}
_OF_ANY_OTHER = {
    "approve": gettext_lazy("{actor}{groups} approved {subject}."),
    "reject": gettext_lazy("{actor}{groups} rejected {subject}."),
}
_CHILD_ENDINGS = {
    "succeeded": gettext_lazy("The child plan of {step} succeeded."),
    "failed": gettext_lazy("The child plan of {step} failed."),
    "cancelled": gettext_lazy("The child plan of {step} was cancelled."),
}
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
    """`summaries` are those of the plan's gates as they are shown, by id. People's words are cut at the `longest`."""
    data = event["data"] or {}
    template, detail = (data and _detailed(event, summaries, calls)) or (_PLAIN[event["type"]], "")
    step = format_html("<code>{}</code>", spelt_out(event["step"] or ""))
    subjects = {
        "acceptance": gettext("the result"),
        "unapproved": gettext("the call"),
        "allowance": gettext("allowance {value}").format(value=data.get("gate")),
    }
    words = format_html(
        str(template),
        actor=format_html("<b>{}</b>", "Plangate" if event["actor"] == RUNTIME else spelt_out(event["actor"])),
        groups=f" ({spelt_out(wording.series(data['groups']))})" if data.get("groups") else "",
        vouchers=spelt_out(wording.series(data.get("vouchers", []))),
        step=step,
        subject=step if event["step"] else subjects.get(data.get("kind", ""), f"v{event['version']}"),
        version=event["version"],
        attempt=event["attempt"],
        detail=spelt_out(_shortened(detail.rstrip(".。"), longest)),
    )
    tone, icon = _LOOKS.get(data.get("decision") or event["type"].partition(".")[2], ("pending", "pending"))
    return Sentence(words, _shortened(_quote(event, data).replace("\r\n", "\n"), longest), tone, icon)


def opened_headline(data: dict[str, Any]) -> str:
    """Of the gate that an event opened."""
    return wording.stored_headline(data["summary"], data["kind"], data["preview"])


def _detailed(event: Entry, summaries: Mapping[int, str], calls: CallWords) -> tuple[str, str] | None:
    """A template, which holds nobody's text, and its `{detail}`."""
    data = event["data"]
    match event["type"]:
        case "gate.opened" if data["kind"] == "allowance":
            return gettext("The terms of {subject} were put forward: {detail}."), wording.headline(data["summary"])
        case "gate.opened" if data["kind"] == "unapproved":
            return gettext("People were asked to look into {subject}."), ""
        case "gate.opened":
            return gettext("People were asked about {subject}: {detail}."), opened_headline(data)
        case "gate.decided":
            said = [str(_DECISIONS.get((data["kind"], data["decision"])) or _OF_ANY_OTHER[data["decision"]])]
            if data["self_approval"] and data["decision"] == "approve":
                said.append(gettext("This was a self-approval."))
            if data.get("via"):
                is_confirmed = auth_method_of(data) == data["via"]
                how = (
                    wording.phrase(AUTH_METHOD_WORDS[data["via"]])
                    if is_confirmed
                    else gettext("with a passkey that was not confirmed")
                )
                said.append(gettext("It was decided {how}.").format(how=how))
            if data.get("vouchers"):
                said.append(
                    gettext("Their token came through {vouchers}.")
                    if data["via"] == "token"
                    else gettext("Their sign-in came through {vouchers}.")
                )
            return pgettext("between sentences", " ").join(said), summaries.get(data["gate"], "")
        case "gate.approved" | "gate.rejected" if data["kind"] in ("in_doubt", "question", "unapproved"):
            return gettext("The gate on {subject} closed with that response."), ""
        case "gate.expired" | "gate.void" if data["kind"] == "allowance":
            by_a_person = {
                "edited": gettext("{actor} edited {subject}."),
                "revoked": gettext("{actor} revoked {subject}."),
            }
            return by_a_person.get(data["ending"], gettext("That was the end of {subject}.")), ""
        case "attempt.unapproved":
            return gettext("{actor} made a call without approval: {detail}."), wording.headline(calls.of(event))
        case "attempt.started" if data.get("unasked"):
            return gettext("{actor} made {step} without asking. The policy would have let it through."), ""
        case "attempt.started" if "allowance" in data:
            people = wording.series(data["allowed_by"])
            return gettext(
                "{actor} started attempt {attempt} at {step}, allowed by {detail} through an allowance."
            ), people
        case "allowance.inherited" if "agent" in data:
            return gettext("The plan began to use {detail}, a standing one."), gettext("allowance {allowance}").format(
                allowance=data["allowance"]
            )
        case "allowance.inherited":
            return gettext("The plan began to use {detail}, of a plan above."), gettext("allowance {allowance}").format(
                allowance=data["allowance"]
            )
        case "allowance.drawn":
            return gettext("Another plan drew on {detail}."), gettext("allowance {allowance}").format(
                allowance=data["allowance"]
            )
        case "gate.void" if event["actor"] != RUNTIME:
            return gettext("{actor} voided the gate on {subject}."), ""
        case "attempt.failed" if (data.get("failure") or {}).get("kind") == "unknown":
            return gettext("Attempt {attempt} at {step} ended, and its outcome was not known."), ""
        case "comment.added" if "passage" in data:
            return gettext("{actor} commented on “{detail}”."), " ".join(data["passage"].split())[:120]
        case "spot_check.judged" if data["verdict"] == "should_have_asked":
            return gettext("{actor} said that {step} should have been asked about."), ""
        case "gate.escalated":
            return gettext("The gate on {subject} was escalated to {detail}."), wording.series(
                data["groups"], joiner="or"
            )
        case "version.proposed" if data["kind"] == "amendment":
            return gettext("{actor} amended the plan, as v{version}. {detail}."), wording.translated(
                amendment_in_words(data["amendment"])
            )
        case "version.proposed" if data["kind"] == "edit":
            return gettext("{actor} edited a call’s arguments, as v{version}."), ""
        case "version.proposed" if data["kind"] == "addition" and (added := _inserted(data)):
            return gettext("{actor} added {detail}."), wording.series(added)
        case "version.published":
            return gettext("v{version} was published. Steps: {detail}."), wording.phrase(changes(data["diff"]))
        case "trigger.raised":
            reason, steps = Trigger.Reason(data["reason"]).label.lower(), wording.series(data["steps"])
            return gettext("{actor} raised a trigger: {detail}."), gettext("{reason}, about {steps}").format(
                reason=reason, steps=steps
            ) if steps else reason
        case "attempt.started" if data["tool"] == DELEGATE:
            return gettext("{actor} took over {step}, as attempt {attempt}."), ""
        case "delegation.started":
            return gettext("{detail} began a child plan, to do {step}."), data["agent"]
        case "delegation.accepted":
            return gettext("{actor} began this plan for {detail}."), data["chain"][-1]
        case "delegation.ended":
            return str(_CHILD_ENDINGS[data["state"]]), ""
        case "plan.checked":
            return gettext("A success check failed.") if data["issues"] else gettext("No success check failed."), ""
        case "step.pending" if data.get("alternative"):
            return gettext("{step} failed, and turns to its alternative."), ""
        case "step.pending" if data.get("undoes"):
            return gettext("{step} is offered, to undo an effect."), ""
        case "effect.recorded" if data["tool"]:
            return gettext("{step} had an effect: {detail}."), wording.headline(calls.of(event))
    return None


def _inserted(data: dict[str, Any]) -> list[str]:
    steps = [operation["step"] for operation in data.get("patch", ()) if operation["op"] == "insert"]
    return [
        gettext("{id} (a call of {tool})").format(id=step["id"], tool=step["tool"]) if step.get("tool") else step["id"]
        for step in steps
    ]


def _shortened(text: str, longest: int | None) -> str:
    return text if longest is None or len(text) <= longest else f"{text[:longest]}…"


def _quote(event: Entry, data: dict[str, Any]) -> str:
    if data.get("issues"):
        return "\n".join(map(wording.phrase, rules.describe(data["issues"]).split("\n")))
    if "problems" in data:
        return "\n".join(wording.translated(problem["message"]) for problem in data["problems"])
    if "constraint" in data:
        return str(data["constraint"].get("text") or data["constraint"].get("check") or "")
    said = data.get("failure") or data
    if "amendment" in data:
        return str(data["why"])
    names = {"trigger.raised": ("evidence",), "attempt.unapproved": ("why",)}.get(event["type"], _QUOTED)
    name = next((name for name in names if said.get(name)), None)
    if name is None:
        return ""
    if name == "message":
        is_own = said.get("code") in codes.OWN_FAILURES
    else:
        is_own = name in ("note", "cause", "why") or (name in ("evidence", "reason") and event["actor"] == RUNTIME)
    return wording.translated(as_text(said[name])) if is_own else as_text(said[name])
