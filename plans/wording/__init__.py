"""Words in the active language.

What Plangate stores, signs or tells an agent is English, and is marked with `ledger.english`. `translated`, `headline`
and `phrase` recognise those words when a person is about to read them. Never give them what a user wrote.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from django.conf import settings
from django.utils.translation import get_language, gettext, pgettext, to_locale

from plans.core.base import formatting
from plans.wording.phrasebook import Phrasebook

if TYPE_CHECKING:
    from django_stubs_ext import StrPromise

Words: TypeAlias = "str | StrPromise"  # which may be translated only as it is used


def is_english() -> bool:
    return get_language() in (None, settings.LANGUAGE_CODE)


def translated(sentences: object) -> str:
    """Plangate's own sentences, such as a refusal or a gate's note. One that it does not know is left as it is."""
    return str(sentences) if is_english() else _phrasebook(get_language()).sentences(str(sentences))


def headline(summary: str) -> str:
    """The summary of a gate or a call, if Plangate wrote it and not the policy."""
    return summary if is_english() else _phrasebook(get_language()).headline(summary)


def phrase(words: str) -> str:
    return words if is_english() else _phrasebook(get_language()).phrase(words)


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
