"""What a message says: in words for people, and as data for programs."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext, gettext_lazy

from approvals.notifications.escape import escape
from approvals.notifications.models import Delivery, Notice, Topic
from approvals.notifications.payload import Payload
from approvals.notifications.redact import summary_of
from ledger.append import rfc3339
from plans import wording
from plans.core.evaluation.secret_refs import redacted
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.wording import codes

# Few enough to fit the 2,000 characters at which some chat services cut a message.
MOST_GATES, LONGEST_SUMMARY = 4, 200
MOST_EVENTS = 100

_HEADLINES = {
    Topic.OPENED: gettext_lazy("gate {gate} waits for a decision"),
    Topic.ESCALATED: gettext_lazy("gate {gate} has escalated"),
    Topic.UNATTENDED: gettext_lazy("those present cannot meet gate {gate}"),
    Topic.EXPIRING: gettext_lazy("gate {gate} is about to expire"),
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
        words = gettext("Open in Plangate")
        return "  \n".join(f"[{words}]({line})" if line.startswith(link("/")) else line for line in lines)


def link(path: str) -> str:
    return f"{settings.PLANGATE_URL}{path}"


def test(delivery: Delivery) -> Message:
    url = link(reverse("notifications"))
    text = gettext("An admin sent this test, and it arrived.") + f"\n{url}"
    return Message(delivery.pk, gettext("Plangate: a test"), text, _payload("test", delivery, url=url))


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
        return _HEADLINES[notice.topic].format(gate=gate.pk), "\n\n".join(paragraphs)
    more = (
        (gettext("And {number:,} more.").format(number=len(latest) - MOST_GATES) + " ")
        if len(latest) > MOST_GATES
        else ""
    )
    if sees_plan:
        heading, where = gettext("All of this plan's open gates:"), reverse("plan-gates", args=[payload.plan.plan_id])
    else:
        heading, where = gettext("All that waits for you:"), reverse("inbox")
    paragraphs.append(f"{more}{heading}\n{link(where)}")
    urgent = sum(notice.topic == Topic.EXPIRING for notice in latest.values())
    title = (
        gettext("{count:,} gates wait for a decision, {urgent:,} about to expire").format(
            count=len(latest), urgent=urgent
        )
        if urgent
        else gettext("{count:,} gates wait for a decision").format(count=len(latest))
    )
    return title, "\n\n".join(paragraphs)


def _gate_lines(gate: Gate, notice: Notice, payload: Payload) -> str:
    facts = [
        notice.get_type_display(),
        gettext("{risk} risk").format(risk=codes.word(gate.risk)),
        *(Gate.Flag(flag).label.lower() for flag in gate.flags),
    ]
    if gate.expires_at and gate.expires_at > payload.now:
        facts.append(
            gettext("expires in {duration}").format(
                duration=wording.duration((gate.expires_at - payload.now).total_seconds())
            )
        )
    lines = [summary_line(gate, payload.policy), wording.clauses(facts)]
    for at, group in payload.next_levels[gate.pk] if notice.topic == Topic.UNATTENDED else ():
        time = wording.duration((at - payload.now).total_seconds())
        lines.append(gettext("It escalates to %(group)s in %(time)s.") % {"group": escape(group, 64), "time": time})
    return "\n".join([*lines, link(gate.get_absolute_url())])


def summary_line(gate: Gate, policy: Policy) -> str:
    # The plan's text never starts a line, where it could be a heading, a list or a command.
    summary = escape(wording.stored_headline(summary_of(gate, policy), gate.kind, gate.preview), LONGEST_SUMMARY)
    return gettext("{kind}: {summary}").format(kind=gate.get_kind_display(), summary=summary)


def _stall_in_words(payload: Payload) -> tuple[str, str]:
    plan = payload.plan
    span = wording.duration((payload.now - plan.moved_at).total_seconds())
    lines = [
        f"{plan_line(payload)}\n",
        gettext("Goal: {goal}").format(goal=escape(redacted(plan.goal), LONGEST_SUMMARY)),
        gettext("{state}, has not moved for {span}, and no gate is open").format(
            state=plan.get_state_display(), span=span
        ),
        link(plan.get_absolute_url()),
    ]
    return gettext("a plan is stuck"), "\n".join(lines)


def plan_line(payload: Payload) -> str:
    agent, *above = (escape(name, 128) for name in (payload.plan.owner.name, *payload.plan.chain[::-1]))
    for_whom = "".join(gettext(", for {agent}").format(agent=name) for name in above)
    return gettext("Plan {plan_id}, by {agent}{for_whom}").format(
        plan_id=escape(payload.plan.plan_id, 128), agent=agent, for_whom=for_whom
    )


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
