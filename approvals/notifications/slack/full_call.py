"""Whether a message can show a gate's whole call exactly, and so may have buttons."""

import json
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils.translation import gettext

from approvals.notifications.redact import has_secret_arguments
from plans.core.base.invisible import spelt_out
from plans.core.evaluation import quorum, secret_refs
from plans.core.evaluation.allowance_terms import Terms
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.queries.suggestions import suggested_at
from plans.wording.suggestions import sentence

# Well inside Slack's limits, because it folds a long message away.
MOST_CHARACTERS, MOST_LINES = 2500, 40

# Names and hashes that tie a call to its place. The gate's page does not show them either.
_BINDINGS = ("plan_id", "step_id", "inputs", "run", "origins")
# Rich text is literal, so none of this should be acted on. But an approval must not rest on "should".
_MARKUP = re.compile(
    r"""
      <[!@\#] | <\w+:[^\s>]             # mentions and links
    | &(?:amp|lt|gt);                   # the entities that Slack decodes
    | :(?!\d\d:)[\w+'-]+:               # emoji codes, but not a time of day
    | ```
    | [ ]{9}                            # enough to wrap a line, and start one that looks like another argument
    """,
    re.VERBOSE,
)


def takes_chat(gate: Gate, now: datetime) -> bool:
    """Whether there can be a person whose approval counts in chat."""
    requirements, age = gate.requirements, gate.age(now)
    people = [[], *([group] for each in requirements for group in each.groups(age))]
    auth_methods = (
        quorum.auth_methods([each for each in requirements if each.admits(groups, age)]) for groups in people
    )
    return gate.kind == Gate.Kind.STEP and any("chat" in each for each in auth_methods)


def text_of(gate: Gate) -> str:
    """As JSON, in which "42" is not 42, and no value can start a line."""
    return json.dumps(_whole(gate), ensure_ascii=False, indent=2)


def why_no_buttons(gate: Gate, policy: Policy) -> str | None:
    """Why this call must be read on its page, if it must."""
    if gate.all_flags or gate.note or any("error" in each for each in gate.shown):
        return gettext("It comes with a warning.")
    text = text_of(gate)
    if len(text) > MOST_CHARACTERS or text.count("\n") >= MOST_LINES:
        return gettext("It is too long to show here.")
    texts = list(_texts(_whole(gate)))
    if has_secret_arguments(gate, policy) or any(secret_refs.redacted(each) != each for each in texts):
        return gettext("It holds a secret.")
    if not all(map(_is_plain, texts)):
        return gettext("It has characters that Slack might not show as they are.")
    return None


def suggested_in_chat(gate: Gate, policy: Policy, now: datetime) -> list[Terms]:
    """The gate's suggestion, if its sentence too can be shown exactly."""
    suggested = suggested_at(gate, policy, now)
    said = sentence(suggested)
    return suggested if len(said) <= MOST_CHARACTERS and "\n" not in said and _is_plain(said) else []


def _whole(gate: Gate) -> dict[str, Any]:
    parts = {name: part for name, part in gate.preview.items() if name not in _BINDINGS and part not in (None, {})}
    context, read_from = parts.pop("context", {}), parts.pop("read_from", {})
    for name, answer in context.items():
        parts.setdefault("reported_by_the_agent" if name in read_from else "looked_up_by_plangate", {})[name] = answer
    shown = {"shown": [{each["label"]: each.get("value")} for each in gate.shown]} if gate.shown else {}
    return {"tool": gate.preview["tool"], "args": gate.preview["args"], **parts, **shown}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(part)


def _is_plain(text: str) -> bool:
    if _MARKUP.search(text) or spelt_out(text) != text or not unicodedata.is_normalized("NFC", text):
        return False
    # Slack swaps a symbol for a picture, and right-to-left letters move the digits and quotes beside them.
    kinds = ((unicodedata.category(each), unicodedata.bidirectional(each)) for each in set(text))
    return not any(category in ("So", "Me") or direction in ("R", "AL", "AN") for category, direction in kinds)
