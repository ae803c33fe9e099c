"""Block Kit. All words go as rich text, in which a mention, a link or an emoji would be an element of its own."""

from typing import Any

from django.utils.translation import gettext

from approvals.notifications.messages import link

Block = dict[str, Any]

APPROVE, ALLOW, REJECT, REASON = "approve", "allow", "reject", "reason"
LONGEST_REASON = 2000


def words(text: str, heading: str = "") -> Block:
    """A line that is an address in Plangate becomes a link. No plan's text starts a line."""
    elements: list[Block] = [{"type": "text", "text": heading, "style": {"bold": True}}] if heading else []
    for line in text.splitlines():
        if elements:
            elements.append({"type": "text", "text": "\n"})
        if line.startswith(link("/")):
            elements.append({"type": "link", "url": line, "text": gettext("Open in Plangate")})
        elif line:
            elements.append({"type": "text", "text": line})
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": elements}]}


def verbatim(text: str) -> Block:
    code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [code]}


def buttons(value: str, suggestion: str = "") -> Block:
    """`suggestion` is the mark of the terms that the message offers, if it offers any."""
    kinds = ((APPROVE, gettext("Approve"), "primary"), (REJECT, gettext("Reject"), "danger"))
    elements = [
        {"type": "button", "action_id": action, "text": _label(label), "style": style, "value": value}
        for action, label, style in kinds
    ]
    if suggestion:
        allow = {"action_id": ALLOW, "text": _label(gettext("Approve and allow")), "value": f"{value} {suggestion}"}
        elements.insert(1, {"type": "button", **allow})
    return {"type": "actions", "elements": elements}


def reason_form(about: str, metadata: str) -> Block:
    field = {"type": "plain_text_input", "action_id": REASON, "multiline": True, "max_length": LONGEST_REASON}
    hint = _label(gettext("The planner reads it. It is not posted to the channel."))
    return {
        "type": "modal",
        "callback_id": REJECT,
        "private_metadata": metadata,
        "title": _label(gettext("Reject this call")),
        "submit": _label(gettext("Reject")),
        "close": _label(gettext("Cancel")),
        "blocks": [
            words(about),
            {"type": "input", "block_id": REASON, "label": _label(gettext("Why?")), "hint": hint, "element": field},
        ],
    }


def _label(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}
