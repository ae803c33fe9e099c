"""What a message says: in words for people, and as data for programs."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext

from approvals.notifications.escape import escape
from approvals.notifications.models import Delivery, Notice, Topic
from approvals.notifications.payload import Payload
from approvals.notifications.redact import summary_of
from ledger.append import rfc3339
from plans.core.base import formatting
from plans.core.evaluation.secret_refs import redacted
from plans.core.policy.document import Policy
from plans.models import Gate

# Few enough to fit the 2,000 characters at which some chat services cut a message.
MOST_GATES, LONGEST_SUMMARY = 4, 200
MOST_EVENTS = 100

_HEADLINES = {
    Topic.OPENED: "waits for a decision",
    Topic.ESCALATED: "has escalated",
    Topic.EXPIRING: "is about to expire",
}


@dataclass(frozen=True)
class Message:
    id: UUID
    title: str  # becomes a header, so nothing in it comes from a plan
    text: str
    payload: dict[str, Any]

    @property
    def markdown(self) -> str:
        """Nothing needs escaping: a plan's text is inert, and each link has a line to itself."""
        lines = self.text.splitlines()
        return "  \n".join(f"[Open in Plangate]({line})" if line.startswith(link("/")) else line for line in lines)


def link(path: str) -> str:
    return f"{settings.PLANGATE_URL}{path}"


def test(delivery: Delivery) -> Message:
    url = link(reverse("notifications"))
    text = f"An admin sent this test, and it arrived.\n{url}"
    return Message(delivery.pk, "Plangate: a test", text, _payload("test", delivery, url=url))


def about(delivery: Delivery, payload: Payload, notices: list[Notice], *, sees_plan: bool = True) -> Message:
    plan = payload.plan
    has_gates = any(notice.gate for notice in notices)
    title, text = _gates_in_words(payload, notices, sees_plan=sees_plan) if has_gates else _stall_in_words(payload)
    data = _payload(
        "plan.needs_attention",
        delivery,
        plan_id=plan.plan_id,
        agent=plan.owner.name,
        state=plan.state,
        url=link(plan.get_absolute_url()),
        count=len(notices),
        events=[_event(notice, payload) for notice in notices[:MOST_EVENTS]],
    )
    return Message(delivery.pk, f"Plangate: {title}", text, data)


def _gates_in_words(payload: Payload, notices: list[Notice], *, sees_plan: bool) -> tuple[str, str]:
    latest = {notice.gate: notice for notice in notices if notice.gate}
    paragraphs = [plan_line(payload), *(_gate_lines(gate, latest[gate], payload) for gate in list(latest)[:MOST_GATES])]
    if len(latest) == 1:
        [(gate, notice)] = latest.items()
        if notice.topic == Topic.UNATTENDED:
            return gettext("those present cannot meet gate %(gate)s") % {"gate": gate.pk}, "\n\n".join(paragraphs)
        return f"gate {gate.pk} {_HEADLINES[notice.topic]}", "\n\n".join(paragraphs)
    more = f"And {len(latest) - MOST_GATES:,} more. " if len(latest) > MOST_GATES else ""
    of_plan = f"All of this plan's open gates:\n{link(reverse('plan-gates', args=[payload.plan.plan_id]))}"
    paragraphs.append(more + (of_plan if sees_plan else f"All that waits for you:\n{link(reverse('inbox'))}"))
    urgent = sum(notice.topic == Topic.EXPIRING for notice in latest.values())
    title = f"{len(latest):,} gates wait for a decision" + (f", {urgent:,} about to expire" if urgent else "")
    return title, "\n\n".join(paragraphs)


def _gate_lines(gate: Gate, notice: Notice, payload: Payload) -> str:
    facts = [notice.get_type_display(), f"{gate.risk} risk", *(Gate.Flag(flag).label.lower() for flag in gate.flags)]
    if gate.expires_at and gate.expires_at > payload.now:
        facts.append(f"expires in {formatting.duration((gate.expires_at - payload.now).total_seconds())}")
    lines = [summary_line(gate, payload.policy), ", ".join(facts)]
    for at, group in payload.next_levels[gate.pk] if notice.topic == Topic.UNATTENDED else ():
        time = formatting.duration((at - payload.now).total_seconds())
        lines.append(gettext("It escalates to %(group)s in %(time)s.") % {"group": escape(group, 64), "time": time})
    return "\n".join([*lines, link(gate.get_absolute_url())])


def summary_line(gate: Gate, policy: Policy) -> str:
    # The plan's text never starts a line, where it could be a heading, a list or a command.
    return f"{gate.get_kind_display()}: {escape(summary_of(gate, policy), LONGEST_SUMMARY)}"


def _stall_in_words(payload: Payload) -> tuple[str, str]:
    plan = payload.plan
    span = formatting.duration((payload.now - plan.moved_at).total_seconds())
    lines = [
        f"{plan_line(payload)}\n",
        f"Goal: {escape(redacted(plan.goal), LONGEST_SUMMARY)}",
        f"{plan.get_state_display()}, has not moved for {span}, and no gate is open",
        link(plan.get_absolute_url()),
    ]
    return "a plan is stuck", "\n".join(lines)


def plan_line(payload: Payload) -> str:
    agents = (escape(name, 128) for name in (payload.plan.owner.name, *payload.plan.chain[::-1]))
    return f"Plan {escape(payload.plan.plan_id, 128)}, by {', for '.join(agents)}"


def _event(notice: Notice, payload: Payload) -> dict[str, Any]:
    event: dict[str, Any] = {"type": notice.type, "at": rfc3339(notice.created_at), "gate": None}
    if gate := notice.gate:
        event["gate"] = {
            "id": gate.pk,
            "step_id": gate.step.step_id if gate.step else None,
            "kind": gate.kind,
            "state": gate.state,
            "summary": summary_of(gate, payload.policy),
            "risk": gate.risk,
            "expires_at": gate.expires_at and rfc3339(gate.expires_at),
            "url": link(gate.get_absolute_url()),
        }
    return event


def _payload(type: str, delivery: Delivery, **data: Any) -> dict[str, Any]:
    return {"type": type, "timestamp": rfc3339(delivery.batch.created_at), "data": data}
