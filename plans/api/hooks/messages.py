"""The part of the conversation that hooks see: each prompt, and the assistant's last words in each turn."""

import secrets

from ledger.canonical import digest
from plans.api.hooks.events import Assistant, Event
from plans.core.plan.messages import NewMessage


def message_of(assistant: Assistant, event: Event) -> NewMessage | None:
    match event.hook_event_name:
        case "UserPromptSubmit":
            # Rules trust the user. Claude Code fires this event for scheduled tasks and sub-agents' reports too,
            # and a sub-agent's prompt is written by a model.
            is_typed = assistant == Assistant.CODEX and not event.sub_agent
            role, text = "user" if is_typed else "other", event.prompt
        case "Stop":
            role, text = "assistant", event.last_assistant_message
        case _:
            return None
    if not (text and text.strip()):
        return None
    # An event may be sent twice, and the same words may be said again in another turn.
    turn = event.prompt_id or event.turn_id or secrets.token_hex(12)
    return NewMessage.parse({"id": digest([turn, role, text])[:24], "role": role, "text": text})
