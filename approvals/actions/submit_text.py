"""A plan in Markdown that a person submits. It is a call that does nothing, in a run that takes its revisions."""

import re
import secrets

from accounts.models import User
from ledger.english import english
from plans.core.policy.built_in import REVIEW
from plans.errors import Unusable
from plans.models import Gate
from plans.runtime.actions import request_call

_HEADING = re.compile(r"^#{1,6} +(\S.*)", re.MULTILINE)


def submit_text(person: User, text: str, why: str = "", run_id: str | None = None) -> Gate:
    """With `run_id`, it is a revision of the text in that run."""
    if not text.strip():
        raise Unusable("syntax", english("The plan is empty."))
    heading = _HEADING.search(text)
    title = (heading[1] if heading else text.strip().partition("\n")[0]).strip()[:200]
    question = {"tool": REVIEW, "args": {"plan": text}, "goal": title, "why": why, "call_id": secrets.token_hex(8)}
    answer = request_call.request_call(
        person, request_call.CallRequest.parse({**question, "plan_id": run_id or f"text-{secrets.token_hex(6)}"})
    )
    if not (gate := answer.details.get("gate")):
        raise Unusable("policy_denied", answer.details.get("message") or answer.details["why"])
    return gate  # type: ignore[no-any-return]
