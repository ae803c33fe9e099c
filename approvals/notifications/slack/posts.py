"""A gate's own message, as it should read now."""

from django.utils.translation import gettext, pgettext

from approvals.notifications.escape import escape
from approvals.notifications.messages import link, plan_line, summary_line
from approvals.notifications.payload import Payload
from approvals.notifications.slack import blocks, full_call
from approvals.notifications.slack.blocks import Block
from approvals.queries import ledger_details
from approvals.queries.gate_outcome import outcome_of
from plans import wording
from plans.models import Gate
from plans.queries.approvers import approvers
from plans.queries.suggestions import mark_of
from plans.wording import codes
from plans.wording.suggestions import sentence

MOST_NAMES, MOST_REQUIREMENTS = 10, 5


def draw(gate: Gate, payload: Payload, *, may_read: bool) -> tuple[str, list[Block]]:
    """The title, which is what a phone shows and holds nothing of the plan, and the blocks."""
    address = link(gate.get_absolute_url())
    if not may_read:
        title = gettext("Gate {gate} is no longer shown here").format(gate=gate.pk)
        return title, [blocks.words(address, title)]
    about = f"{summary_line(gate, payload.policy)}\n{plan_line(payload)}"
    if not gate.is_open:
        outcome = outcome_of(
            gate, list(gate.decisions.select_related("person")), ledger_details.voiders([gate]).get(gate.pk)
        )
        heading = (
            gettext("{word} by {by}").format(word=outcome.word, by=_names(outcome.by))
            if outcome.by
            else str(outcome.word)
        )
        return gettext("Gate {gate}: {word}").format(gate=gate.pk, word=outcome.word.lower()), [
            blocks.words(f"{about}\n{address}", heading)
        ]
    title = gettext("Gate {gate} waits for a decision").format(gate=gate.pk)
    head, terms = blocks.words(about, title), _terms(gate, payload)
    if not full_call.takes_chat(gate, payload.now):
        return title, [head, blocks.words(f"{terms}\n{address}")]
    if cause := full_call.why_no_buttons(gate, payload.policy):
        advice = gettext("{cause} Decide it on its page.").format(cause=cause)
        return title, [head, blocks.words(f"{terms}\n{advice}\n{address}")]
    call = blocks.verbatim(full_call.text_of(gate))
    suggested = full_call.suggested_in_chat(gate, payload.policy, payload.now)
    offer = (
        [blocks.words(sentence(suggested) + pgettext("after a sentence", "."), gettext("Suggested"))]
        if suggested
        else []
    )
    buttons = blocks.buttons(f"{gate.pk} {gate.digest}", mark_of(suggested) if suggested else "")
    return title, [head, call, blocks.words(f"{terms}\n{address}"), *offer, buttons]


def _terms(gate: Gate, payload: Payload) -> str:
    facts = [
        gettext("{risk} risk").format(risk=codes.word(gate.risk).capitalize()),
        *(Gate.Flag(flag).label.lower() for flag in gate.all_flags),
    ]
    if gate.expires_at:  # not "in an hour", which would stay as it was posted
        facts.append(gettext("expires {when} UTC").format(when=format(gate.expires_at, "%Y-%m-%d %H:%M")))
    lines = [wording.clauses(facts)]
    for each in gate.requirements[:MOST_REQUIREMENTS]:
        whom = wording.series([escape(group, 64) for group in each.groups(gate.age(payload.now))], joiner="or")
        how = wording.how(each.how)
        needs = gettext("Needs {quorum} of {whom}{how}").format(
            quorum=each.quorum, whom=whom or gettext("the reviewers"), how=how
        )
        lines.append(
            gettext("{needs} (rule {rule})").format(needs=needs, rule=escape(each.rule, 64)) if each.rule else needs
        )
    if people := approvers(gate, list(gate.decisions.select_related("person", "passkey")), payload.policy):
        lines.append(gettext("Approved so far by {value}").format(value=_names([person.name for person in people])))
    return "\n".join(lines)


def _names(names: list[str]) -> str:
    more = [gettext("{number:,} more").format(number=len(names) - MOST_NAMES)] if len(names) > MOST_NAMES else []
    return wording.series([*(escape(name, 64) for name in names[:MOST_NAMES]), *more])
