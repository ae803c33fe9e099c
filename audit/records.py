"""Choosing and describing the events that Audit can find."""

from collections.abc import Iterator
from typing import Any

from audit.calls import CallWords
from audit.models import Record
from audit.story import ATTEMPT_STARTS, Entry, Story, authority_of
from audit.traces import traceparents
from ledger.append import RUNTIME
from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import formatting
from plans.core.base.references import as_text
from plans.core.evaluation import quorum
from plans.core.evaluation.amendment import amendment_in_words
from plans.core.evaluation.evaluator import REFUSALS
from plans.models import Plan
from plans.queries.comparison import changes_of

Outcome = Record.Outcome

MAX_EVIDENCE = 2000

_DECISIONS = {"approve": Outcome.APPROVED, "reject": Outcome.REJECTED, "keep": Outcome.KEPT}
_ANSWERS = {
    "in_doubt": {"approve": Outcome.HAPPENED, "reject": Outcome.DID_NOT_HAPPEN},
    "unapproved": {"approve": Outcome.ACKNOWLEDGED, "reject": Outcome.OBJECTED},
    "question": {"approve": Outcome.ANSWERED, "reject": Outcome.DECLINED},
}


def records(plan: Plan, story: Story, after: int) -> Iterator[Record]:
    attempts: dict[tuple[str, str], Entry] = {}
    words, traces = CallWords(), traceparents(story)
    for event in story.events:
        if event["type"] in ATTEMPT_STARTS:
            attempts[event["step"], event["data"]["digest"]] = event
        if event["seq"] > after and (fields := _described(plan, story, event, attempts, words)):
            place = {name: event[name] for name in ("seq", "at", "actor", "version")}
            place["traceparent"] = traces.get(event["seq"], "")
            yield Record(event_id=event["id"], plan=plan, step=event["step"] or "", **place | fields)


def _described(
    plan: Plan, story: Story, event: Entry, attempts: dict[tuple[str, str], Entry], words: CallWords
) -> dict[str, Any] | None:
    data = event["data"]
    match event["type"]:
        case "gate.decided":
            outcome = _ANSWERS.get(data["kind"], _DECISIONS)[data["decision"]]
            told = {"outcome": outcome, "comment": data["comment"], "waited": story.waits.get(event["seq"])}
            return {**_gate(story, data["gate"]), **_how(data), **told}
        case "version.proposed" if data["kind"] == "amendment":
            told = {"summary": amendment_in_words(data["amendment"]), "comment": data["why"]}
            return {**told, **_how(data), "outcome": Outcome.EDITED}
        case "gate.void" if data["kind"] == "review":  # if a person ended it, their amendment has the record
            return None
        case "gate.void" if edit := story.edits.get(data["gate"]):
            return {
                **_gate(story, data["gate"]),
                **_how(data),
                "outcome": Outcome.EDITED,
                "comment": edit["data"]["why"],
            }
        case "gate.void" if event["actor"] != RUNTIME:
            outcome = Outcome.EDITED if data.get("ending") == "edited" else Outcome.REVOKED
            return {**_gate(story, data["gate"]), **_how(data), "outcome": outcome, "comment": data["note"]}
        case "attempt.started" if event["seq"] in story.allowed:
            people, allowed = ", ".join(data["allowed_by"])[:128], {"gate": data["allowance"], "digest": data["digest"]}
            return {**_call(data), **allowed, "outcome": Outcome.ALLOWED, "actor": people, "summary": words.of(event)}
        case "step.failed" if data["code"] in REFUSALS and (call := story.refused_call(event)):
            summary = words.of(event | {"data": call})
            return {**_call(call), "outcome": Outcome.REFUSED, "summary": summary, "comment": data["message"]}
        case "attempt.unapproved":
            told = {"summary": words.of(event), "digest": data["digest"], "comment": data["why"]}
            return {**_call(data), **told, "outcome": Outcome.UNAPPROVED}
        case "gate.expired":
            return {**_gate(story, data["gate"]), "outcome": Outcome.EXPIRED}
        case "effect.recorded":
            return _effect(story, event, attempts[event["step"], data["digest"]], words)
        case "trigger.raised":
            about = (
                english("About {names!s}").format(names=formatting.series(data["steps"]))
                if data["steps"]
                else english("About the plan")
            )
            evidence = as_text(data["evidence"])[:MAX_EVIDENCE]
            return {"outcome": Outcome.TRIGGER, "reasons": data["reason"], "summary": about, "comment": evidence}
        case "version.published" if story.is_replan(event):
            return {
                "outcome": Outcome.REPLANNED,
                "actor": story.proposals[event["version"]]["actor"],
                "reasons": " ".join(story.reasons(event)),
                "summary": english("Steps in v{version}: {plan!s}").format(
                    version=event["version"], plan=changes(_diff_of(plan, event))
                ),
                "comment": data["why"],
            }
        case "plan.succeeded" | "plan.failed" | "plan.cancelled" | "plan.purged" if not plan.is_holder:
            return {"outcome": event["type"].removeprefix("plan."), "comment": data.get("reason", "")}
    return None


def _effect(story: Story, event: Entry, started: Entry, words: CallWords) -> dict[str, Any]:
    data, gate = event["data"], started["data"]["gate"]
    about = _gate(story, gate) if gate else {**_call(data), "summary": words.of(event), "digest": data["digest"]}
    people = story.gates[gate].approvers if gate else started["data"].get("allowed_by", ())
    authority = {"authority": authority_of(started), "approvers": ", ".join(sorted(set(people)))}
    return {**about, **authority, "outcome": Outcome.EFFECT}


_FATES = {
    "added": english("{count:,} added"),
    "removed": english("{count:,} removed"),
    "changed": english("{count:,} changed"),
    "invalidated": english("{count:,} invalidated"),
    "kept": english("{count:,} kept"),
}


def changes(diff: dict[str, list[str]]) -> str:
    counts = [words.format(count=len(diff[fate])) for fate, words in _FATES.items() if diff.get(fate)]
    return formatting.series(counts) or english("none")


def _diff_of(plan: Plan, published: Entry) -> dict[str, Any]:
    version = plan.versions.defer("document").filter(number=published["version"], plan__purged_at=None).first()
    return changes_of(version) if version else dict(published["data"]["diff"])


def _how(data: dict[str, Any]) -> dict[str, str]:
    return {"via": quorum.auth_method_of(data), "vouchers": " ".join(data.get("vouchers", ()))}


def _gate(story: Story, id: int) -> dict[str, Any]:
    gate = story.gates[id]
    shown = gate.opened["data"]
    about = shown["preview"] if gate.kind == "allowance" else gate.call
    return {"gate": id, "digest": shown["digest"], "summary": shown["summary"], **_call(about)}


def _call(call: dict[str, Any]) -> dict[str, Any]:
    return {"tool": "" if "delegate" in call else call["tool"] or "", "args": canonical(call["args"])} if call else {}
