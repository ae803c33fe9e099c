"""Words in the active language.

What Plangate stores, signs or tells an agent is English, and is marked with `ledger.english`. `translated`, `headline`
and `phrase` recognise those words when a person is about to read them. Never give them what a user wrote.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from django.conf import settings
from django.utils.translation import get_language, gettext, pgettext, to_locale

from plans.core.base import formatting
from plans.core.evaluation import call_summary
from plans.core.plan.document import UNDO
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.wording.phrasebook import Phrasebook, closed_up

if TYPE_CHECKING:
    from django_stubs_ext import StrPromise

Words: TypeAlias = "str | StrPromise"  # which may be translated only as it is used

_FRAMES: dict[str, str] = {Gate.Kind.IN_DOUBT: call_summary.IN_DOUBT, Gate.Kind.UNAPPROVED: call_summary.UNAPPROVED}


def is_english() -> bool:
    return get_language() in (None, settings.LANGUAGE_CODE)


def translated(sentences: object) -> str:
    """Plangate's own sentences, such as a refusal or a gate's note. One that it does not know is left as it is."""
    return str(sentences) if is_english() else _phrasebook(get_language()).sentences(str(sentences))


def headline(summary: str) -> str:
    """Plangate's own heading, or a call's summary from `core.evaluation.call_summary`, which knows who wrote it."""
    if is_english() or isinstance(summary, call_summary.UsersWords):
        return summary
    return _phrasebook(get_language()).headline(summary)


def stored_headline(summary: str, kind: str, call: Mapping[str, Any]) -> str:
    """The summary of a gate of this kind, whose preview is the `call`. The text alone does not say who wrote it."""
    if is_english() or kind not in Gate.WITH_A_CALL:
        return headline(summary)
    frame = _FRAMES.get(kind, call_summary.UNDO if str(call.get("step_id")).endswith(UNDO) else "")
    inner = summary.removeprefix(frame.format(summary=""))
    words = headline(call_summary.attributed(inner, call))
    return words if inner == summary else _phrasebook(get_language()).filled(frame, words)


def gate_headline(gate: Gate) -> str:
    if is_english() or gate.kind not in Gate.WITH_A_CALL:
        return headline(gate.summary)
    step = gate.step if "preview" in gate.get_deferred_fields() else None  # as in a list, where it may be large
    call = {"tool": step.tool, "step_id": step.step_id, "delegate": step.delegate} if step else gate.preview
    return stored_headline(gate.summary, gate.kind, call)


def rule_reason(why: str, policy: Policy) -> str:
    """Why a call stops or is refused. It may begin with a rule's `text` or `deny`, which the operator wrote."""
    texts = () if is_english() else (text for rule in policy.rules for text in (rule.words, rule.denial) if text)
    starts = (start for text in texts for start in (f"{text.rstrip('.')}.", text) if why.startswith(start))
    start = max(starts, key=len, default="")
    return start + translated(why.removeprefix(start))


def phrase(words: str) -> str:
    return words if is_english() else _phrasebook(get_language()).phrase(words)


def filled(sentence: str, **values: object) -> str:
    """For a translated sentence whose values may be names or Chinese words, which take no spaces around them."""
    words = sentence.format(**values)
    for value in values.values():
        words = closed_up(words, str(value))
    return words


def duration(seconds: float) -> str:
    return phrase(formatting.duration(seconds))


def how(method: str) -> str:
    """An approval method, such as `with a passkey`, to follow other words. It may be empty."""
    return method and pgettext("an approval method, after other words", " {how}").format(how=phrase(method.strip()))


def listed(names: Iterable[object]) -> str:
    """`a, b, c`"""
    return pgettext("between names", ", ").join(map(str, names))


def clauses(parts: Iterable[object]) -> str:
    """Facts that each stand by themselves, on one line."""
    return pgettext("between clauses", ", ").join(str(part) for part in parts if part)


def series(words: list[str], most: int = 5, joiner: str = "and") -> str:
    """As `formatting.series`."""
    if len(words) > most:
        words = [*words[: most - 1], gettext("{count:,} more").format(count=len(words) - most + 1)]
    if len(words) < 2:
        return "".join(words)
    whole = gettext("{others} or {last}") if joiner == "or" else gettext("{others} and {last}")
    if not is_english():  # Chinese has a space only beside Latin letters and digits
        whole = whole if words[-2][-1:].isascii() else whole.replace("} ", "}")
        whole = whole if words[-1][:1].isascii() else whole.replace(" {", "{")
    return whole.format(others=listed(words[:-1]), last=words[-1])


@cache
def _phrasebook(language: str) -> Phrasebook:
    import polib

    files = (Path(folder, to_locale(language), "LC_MESSAGES", "english.mo") for folder in settings.LOCALE_PATHS)
    entries = (entry for file in files if file.exists() for entry in polib.mofile(str(file)))
    return Phrasebook({entry.msgid: entry.msgstr for entry in entries}, series)
