"""What a press of Approve or Reject does. Whoever pressed is told the outcome, and nobody else."""

import json
import logging
from collections.abc import Callable
from typing import NamedTuple

from django.core.exceptions import PermissionDenied
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from accounts.models import User
from approvals.actions.suggestion import suggestion_shown
from approvals.notifications.channels import Undelivered, slack
from approvals.notifications.escape import escape
from approvals.notifications.messages import link, summary_line
from approvals.notifications.slack import blocks, full_call, links
from approvals.notifications.slack.blocks import Block
from ledger.db import outages
from ledger.fields import prose
from plans import wording
from plans.core.evaluation.secret_refs import redacted
from plans.errors import Conflict, Refusal
from plans.models import Gate
from plans.models.in_force import in_force
from plans.queries.authority import why_cannot_decide, writer_of
from plans.queries.reasons import what_happened
from plans.runtime.actions.decide import decide

logger = logging.getLogger(__name__)


class Press(NamedTuple):
    account: links.Account
    is_from_workspace: bool
    channel: str
    gate_id: int
    digest: str
    suggestion: str = ""  # the mark of the terms that its button offered


def approve(press: Press) -> None:
    def act(person: User, gate: Gate) -> str:
        # Asked again, since a hold or a new policy can come before the message has caught up.
        if (
            gate.is_open
            and gate.kind == Gate.Kind.STEP
            and (cause := full_call.why_no_buttons(gate, in_force().policy))
        ):
            raise Conflict("stale_preview", gettext("{cause} Decide it on its page.").format(cause=cause))
        allow = suggestion_shown(gate, person, press.suggestion) if press.suggestion else []
        gate = decide(gate, person, "approve", press.digest, flags_seen=(), allow=allow, via="chat")
        granted = (" " + gettext("You granted what it suggested.")) if allow else ""
        return (
            gettext("You approved gate {gate}. It waits for the others.")
            if gate.is_open
            else gettext("You approved gate {gate}.")
        ).format(gate=gate.pk) + granted

    _answer(press, act)


def ask_reason(press: Press, trigger_id: str) -> None:
    """It takes no lock, since Slack opens a form only within three seconds of the press."""

    def act(person: User, gate: Gate) -> str | None:
        policy = in_force().policy
        if cause := why_cannot_decide(person, gate, policy, timezone.now(), writer_of(gate.plan)):
            raise PermissionDenied(cause)
        if not gate.is_open:
            raise Conflict("gate_closed", what_happened(gate))
        form = blocks.reason_form(summary_line(gate, policy), json.dumps([press.channel, gate.pk, press.digest]))
        try:
            slack.call("views_open", trigger_id=trigger_id, view=form)
        except Undelivered as error:
            if not (isinstance(error, slack.Declined) and error.code == "exchanged_trigger_id"):  # a repeat
                return gettext("The form for your reason did not open. {error} Press Reject again.").format(
                    error=wording.translated(error)
                )
        return None

    _answer(press, act)


def reject(press: Press, reason: str) -> None:
    def act(person: User, gate: Gate) -> str:
        decide(gate, person, "reject", press.digest, prose(reason), via="chat")
        return gettext("You rejected gate {gate}.").format(gate=gate.pk)

    _answer(press, act, if_refused=(blocks.words(gettext("Your reason was:")), blocks.verbatim(reason)))


def _answer(press: Press, act: Callable[[User, Gate], str | None], if_refused: tuple[Block, ...] = ()) -> None:
    where = reverse("gate", args=[press.gate_id])
    try:
        if done := act(*_find(press)):
            _tell(press, [blocks.words(done)])
        return
    except links.Unlinked as refusal:
        cause, where = str(refusal), reverse("account")
    except PermissionDenied as refusal:
        cause = str(refusal)
    except Refusal as refusal:
        cause = refusal.message
    except outages.DATABASE_ERRORS as error:
        outages.report_database(error)
        cause = gettext("Plangate's database cannot be used just now. Press again in a while.")
    reason = gettext("Why: {cause}").format(cause=escape(wording.translated(redacted(cause)), 500))
    why = blocks.words(f"{reason}\n{link(where)}", gettext("That press did not count"))
    _tell(press, [why, *if_refused])


def _find(press: Press) -> tuple[User, Gate]:
    if not press.is_from_workspace:
        raise PermissionDenied(gettext("Only members of the workspace that Plangate is installed in can decide here."))
    person = links.person_behind(press.account)
    gates = Gate.objects.visible_to(person).select_related("plan__owner", "step")
    if (gate := gates.filter(pk=press.gate_id).first()) is None:
        raise PermissionDenied(gettext("There is no such gate, or it is not one that you may see."))
    return person, gate


def _tell(press: Press, said: list[Block]) -> None:
    text = gettext("Plangate: about gate {gate_id}").format(gate_id=press.gate_id)
    try:
        slack.call("chat_postEphemeral", channel=press.channel, user=press.account.member, text=text, blocks=said)
    except Undelivered as error:
        logger.warning("A press at gate %s was not answered. %s", press.gate_id, error)
