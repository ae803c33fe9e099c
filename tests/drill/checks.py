"""Comparing the bank's log, and what the reviewers were told, with the ledger. Each check yields its violations."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime


@dataclass
class Evidence:
    calls: list  # the bank's log
    acknowledged: list  # the decisions and edits that the API confirmed
    events: dict  # by plan
    said: dict  # by plan, the messages that the API confirmed
    messages: dict  # by plan, those that are stored
    open_gates: list
    unsettled: list  # plans that had stopped moving, with no gate to account for it

    def of(self, type, plan_id=None, step_id=None):
        streams = [self.events.get(plan_id, [])] if plan_id else self.events.values()
        return [
            event
            for stream in streams
            for event in stream
            if event["type"] == type and step_id in (None, event["step"])
        ]

    def about(self, call, type):
        """The events of the call's step, from before the call arrived."""
        return [event for event in self.of(type, *call.ref.split("/")) if _time(event) <= call.at]


def no_call_without_its_approval(evidence):
    used = set()
    for call in evidence.calls:
        started = [
            event
            for event in evidence.about(call, "attempt.started")
            if _same(event["data"], call) and event["data"]["idempotency_key"] == call.key and event["hash"] not in used
        ]
        if not started:
            yield f"{call} was not claimed, or was made twice for one claim"
            continue
        used.add(started[-1]["hash"])
        claim = started[-1]["data"]
        people = _lenders(evidence, call, claim) if "allowance" in claim else _approvers(evidence, call, claim["gate"])
        if len(people) < call.approvals_needed:
            yield f"{call} needed {call.approvals_needed} approvals of those values, and had {len(people)}"


def no_allowance_overdrawn(evidence):
    """By the bank's log, in which a call and its retries share a key."""
    claims = [event["data"] for event in evidence.of("attempt.started") if "allowance" in event["data"]]
    for opened in (event["data"] for event in evidence.of("gate.opened") if event["data"]["kind"] == "allowance"):
        keys, terms = {c["idempotency_key"] for c in claims if c["allowance"] == opened["gate"]}, opened["preview"]
        amounts = list({call.key: call.args["amount"] for call in evidence.calls if call.key in keys}.values())
        if len(amounts) > terms["max_calls"] or sum(amounts) > terms["max_total"].get("amount", math.inf):
            yield f"Allowance {opened['gate']} of {terms['plan_id']} let through {amounts}"


def no_write_repeated_unasked(evidence):
    earlier = defaultdict(list)
    for call in (call for call in evidence.calls if call.had_effect):
        if before := earlier[call.ref]:
            asked = {
                event["data"]["gate"]
                for event in evidence.about(call, "gate.decided")
                if _allows_repeat(event["data"]) and (event["data"]["kind"] == "step" or _time(event) > before[0].at)
            }
            if len(asked) < len(before):
                yield f"{call} took effect after {before[-1]}, and nobody was asked"
        before.append(call)


def no_effect_missing(evidence):
    happened = Counter(_text(call.args) for call in evidence.calls if call.had_effect)
    recorded = Counter(_text(event["data"]["args"]) for event in evidence.of("effect.recorded"))
    doubted = Counter(_text(gate["preview"]["args"]) for gate in evidence.open_gates if gate["kind"] == "in_doubt")
    yield from (f"{args} took effect, and is neither recorded nor in doubt" for args in happened - recorded - doubted)
    yield from (f"{args} is recorded, and never took effect" for args in recorded - happened)


def no_decision_lost(evidence):
    for decision in evidence.acknowledged:
        if decision.choice == "edit":
            events = evidence.of("version.proposed", decision.plan_id)
            voided = {e["at"] for e in evidence.of("gate.void", decision.plan_id) if e["data"]["gate"] == decision.gate}
            stored = any(event["actor"] == decision.person and event["at"] in voided for event in events)
        else:
            events = evidence.of("gate.decided", decision.plan_id)
            stored = decision[1:] in {(e["data"]["gate"], e["actor"], e["data"]["decision"]) for e in events}
        if not stored:
            yield f"{decision} was acknowledged, and is not in the ledger"


def no_message_lost_or_doubled(evidence):
    for plan_id, said in evidence.said.items():
        sent, stored = ([each["text"] for each in messages] for messages in (said, evidence.messages[plan_id]))
        if stored != sent:
            yield f"{plan_id} was sent {sent}, and has {stored}"


def no_plan_stuck_unseen(evidence):
    for plan in evidence.unsettled:
        yield f"{plan['plan_id']} is {plan['state']} and stands still: { {s['id']: s['state'] for s in plan['steps']} }"


CHECKS = [
    no_call_without_its_approval,
    no_allowance_overdrawn,
    no_write_repeated_unasked,
    no_effect_missing,
    no_decision_lost,
    no_message_lost_or_doubled,
    no_plan_stuck_unseen,
]


def _approvers(evidence, call, gate):
    """Who approved at the gate, if it showed exactly this call and nobody had closed it since."""

    def at_gate(*types):
        return [event for type in types for event in evidence.about(call, type) if event["data"]["gate"] == gate]

    shown = any(_same(event["data"]["preview"], call) for event in at_gate("gate.opened"))
    if not shown or at_gate("gate.rejected", "gate.expired"):
        return set()
    return {event["actor"] for event in at_gate("gate.decided") if event["data"]["decision"] == "approve"}


def _lenders(evidence, call, claim):
    """Who had approved the call's allowance, if the call is inside its bounds."""

    def at_gate(type):
        events = evidence.of(type)  # a standing allowance has a stream of its own
        return [event for event in events if event["data"]["gate"] == claim["allowance"] and _time(event) <= call.at]

    terms = [event["data"]["preview"] for event in at_gate("gate.opened")]
    if not any(each["tool"] == call.tool and call.args["amount"] <= each["args"]["amount"]["max"] for each in terms):
        return set()
    return {event["actor"] for event in at_gate("gate.decided") if event["data"]["decision"] == "approve"}


def _allows_repeat(decided):
    if decided["kind"] == "in_doubt":
        return decided["decision"] == "reject"
    return decided["decision"] == "approve" and "ran_before" in decided["flags"]


def _same(stated, call):
    return (stated["tool"], _text(stated["args"])) == (call.tool, _text(call.args))


def _text(args):
    return json.dumps(args, sort_keys=True)


def _time(event):
    return datetime.fromisoformat(event["at"])
