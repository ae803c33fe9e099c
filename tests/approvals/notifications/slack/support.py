from tests.support.slack import CHANNEL, Message


def policy(*, via=("page", "token", "chat"), notify=({"slack": CHANNEL},), require=None, **fields):
    needed = {"group": "finance", **({"via": list(via)} if via else {}), **(require or {})}
    return {"rules": [{"id": "payments", "tool": "pay", "require": needed}], "notify": list(notify), **fields}


def said(answer):
    """The words of an answer to a command."""
    assert answer["response_type"] == "ephemeral"
    return Message("", "", answer["text"], answer["blocks"]).text
