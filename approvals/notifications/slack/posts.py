"""A gate's own message, as it should read now."""

from approvals.notifications.escape import escape
from approvals.notifications.messages import link, plan_line, summary_line
from approvals.notifications.payload import Payload
from approvals.notifications.slack import blocks, full_call
from approvals.notifications.slack.blocks import Block
from approvals.queries import ledger_details
from approvals.queries.gate_outcome import outcome_of
from plans.core.analysis.suggestions.wording import sentence
from plans.core.base import formatting
from plans.models import Gate
from plans.queries.approvers import approvers
from plans.queries.suggestions import mark_of

MOST_NAMES, MOST_REQUIREMENTS = 10, 5


def draw(gate: Gate, payload: Payload, *, may_read: bool) -> tuple[str, list[Block]]:
    """The title, which is what a phone shows and holds nothing of the plan, and the blocks."""
    address = link(gate.get_absolute_url())
    if not may_read:
        title = f"Gate {gate.pk} is no longer shown here"
        return title, [blocks.words(address, title)]
    about = f"{summary_line(gate, payload.policy)}\n{plan_line(payload)}"
    if not gate.is_open:
        outcome = outcome_of(
            gate, list(gate.decisions.select_related("person")), ledger_details.voiders([gate]).get(gate.pk)
        )
        heading = f"{outcome.word} by {_names(outcome.by)}" if outcome.by else outcome.word
        return f"Gate {gate.pk}: {outcome.word.lower()}", [blocks.words(f"{about}\n{address}", heading)]
    title = f"Gate {gate.pk} waits for a decision"
    head, terms = blocks.words(about, title), _terms(gate, payload)
    if not full_call.takes_chat(gate, payload.now):
        return title, [head, blocks.words(f"{terms}\n{address}")]
    if cause := full_call.why_no_buttons(gate, payload.policy):
        return title, [head, blocks.words(f"{terms}\n{cause} Decide it on its page.\n{address}")]
    call = blocks.verbatim(full_call.text_of(gate))
    suggested = full_call.suggested_in_chat(gate, payload.policy, payload.now)
    offer = [blocks.words(f"{sentence(suggested)}.", "Suggested")] if suggested else []
    buttons = blocks.buttons(f"{gate.pk} {gate.digest}", mark_of(suggested) if suggested else "")
    return title, [head, call, blocks.words(f"{terms}\n{address}"), *offer, buttons]


def _terms(gate: Gate, payload: Payload) -> str:
    facts = [f"{gate.risk.capitalize()} risk", *(Gate.Flag(flag).label.lower() for flag in gate.all_flags)]
    if gate.expires_at:  # not "in an hour", which would stay as it was posted
        facts.append(f"expires {gate.expires_at:%Y-%m-%d %H:%M} UTC")
    lines = [", ".join(facts)]
    for each in gate.requirements[:MOST_REQUIREMENTS]:
        whom = formatting.series([escape(group, 64) for group in each.groups(gate.age(payload.now))], joiner="or")
        rule = f" (rule {escape(each.rule, 64)})" if each.rule else ""
        lines.append(f"Needs {each.quorum} of {whom or 'the reviewers'}{each.how}{rule}")
    if people := approvers(gate, list(gate.decisions.select_related("person", "passkey")), payload.policy):
        lines.append(f"Approved so far by {_names([person.name for person in people])}")
    return "\n".join(lines)


def _names(names: list[str]) -> str:
    more = [f"{len(names) - MOST_NAMES:,} more"] if len(names) > MOST_NAMES else []
    return formatting.series([*(escape(name, 64) for name in names[:MOST_NAMES]), *more])
