"""Storing a plan's conversation, and the person for whom its agent acts."""

from collections.abc import Sequence

from django.db.models import Q

from accounts.models import User
from ledger.canonical import sha256
from ledger.english import english
from ledger.fields import prose
from plans.core.plan import messages
from plans.core.plan.messages import NewMessage
from plans.errors import Conflict
from plans.models import Message
from plans.runtime.base import signals
from plans.runtime.base.change import Change
from plans.runtime.scheduling.advance import evaluate_unclaimed
from plans.runtime.state.gates import acted_for


def store_messages(change: Change, sent: Sequence[NewMessage], version: int | None) -> None:
    """`version` was the active one when they were said. A message whose id is stored is skipped."""
    plan = change.plan
    if not (sent and change.policy.keeps_messages(plan.agents)):
        return
    new: dict[str, NewMessage] = {}
    for message in sent[-messages.MOST_AT_ONCE :]:
        # A sub-agent's prompt comes in the role of a user, but a model wrote it, perhaps from a page that misled it.
        is_prompt = plan.parent_id and message.role == "user"
        new.setdefault(sha256(message.id), message.model_copy(update={"role": "other"}) if is_prompt else message)
    for key in change.stored.message_keys(list(new)) if plan.message_count else ():
        del new[key]
    if not new:
        return
    rows = [
        {"id": prose(change.vault.masked_text(message.id)), "role": message.role, "text": text}
        for message, text in zip(new.values(), _concealed(change, [each.text for each in new.values()]), strict=True)
    ]
    for number, (key, row) in enumerate(zip(new, rows, strict=True), plan.message_count + 1):
        told = {"message_id": row["id"], "role": row["role"], "text": row["text"], "version": version or 0}
        change.stored.insert_unread(Message(plan_id=plan.pk, number=number, key=key, created_at=change.now, **told))
    plan.message_count += len(rows)
    change.record("messages.added", asked=True, messages=rows)


def _concealed(change: Change, texts: list[str]) -> list[str]:
    """The newest get the most room. A secret that the first cut splits lies in what the second one drops."""
    room, kept = messages.LONGEST_AT_ONCE, []
    for text in reversed(texts):
        most = messages.LONGEST if room > 0 else messages.SHORTENED
        kept.append(messages.shortened(change.vault.conceal_text(messages.shortened(text, 2 * most)), most))
        room -= len(kept[-1])
    return kept[::-1]


def act_on_behalf_of(change: Change, name: str | None) -> None:
    plan, name = change.plan, prose(name or "")
    if not name or name.casefold() == change.on_behalf_of.casefold():
        return
    if change.on_behalf_of:
        raise Conflict(
            "on_behalf_of_fixed", english("The agent already acts for someone else here. Start another run.")
        )
    # A person can change their address, and must not come to approve their own request that way.
    at_address = {pk for _, pks in signals.address_sought.send(User, address=name) for pk in pks or ()}
    plan.on_behalf_of, plan.users_at_address = name, sorted(at_address)
    change.record("plan.on_behalf_of", asked=True, name=name)
    for gate in change.rows(plan.gates.open()):
        change.update(gate, authors=sorted({*gate.authors, *acted_for(change)}))
    evaluate_unclaimed(change, Q())
