"""Characters that a reader cannot see, that change how the text around them is drawn, or that pass for others."""

import re
import unicodedata
from functools import cache
from html import escape
from typing import Any

# Drawn as nothing, although Unicode files them as letters, marks or symbols: the grapheme joiner, Hangul fillers,
# Khmer inherent vowels, variation selectors, the blank Braille cell, the object placeholder and the null notehead.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_ALIKE = re.compile("[\u0370-\u058f\u13a0-\u13ff\u1c80-\u1fff\u2c80-\u2dff\ua4d0-\ua69f\uab70-\uabbf]")
_WORD = re.compile(r"(?:(?<=://)|(?<=\w@))[\w.-]+|[^\W\d_]+")


def spelt_out(text: str, form: str = "⟨{}⟩") -> str:
    """The text with a code point for each hidden character, and a note after each word that mixes scripts."""
    if text.isascii() and text.isprintable():
        return text
    if not text.isascii() and _ALIKE.search(text):
        text = _WORD.sub(lambda word: word[0] + "".join(form.format(note) for note in _mixture(word[0])), text)
    hidden = {ord(each): form.format(f"U+{ord(each):04X}") for each in set(text) if _is_hidden(each)}
    return text.translate(hidden) if hidden else text


def as_markup(text: str) -> str:
    """All outside text in a value comes through here. Its own `<mark>` is escaped, so it cannot pass for a note."""
    return spelt_out(escape(text), "<mark>⟨{}⟩</mark>")


def _mixture(word: str) -> list[str]:
    """Nothing, or the note that it needs. A host name is one word, and a unit such as μs is no disguise."""
    scripts = [name for name, letters in _scripts().items() if letters.search(word.removeprefix("μ"))]
    return [f"mixes {' and '.join(scripts)} letters"] if len(scripts) > 1 else []


@cache
def _scripts() -> dict[str, Any]:
    """Those whose letters pass for one another. Chinese and Japanese are mixed with Latin as a matter of course."""
    import regex

    names = ("Latin", "Cyrillic", "Greek", "Armenian", "Cherokee", "Coptic", "Lisu")
    return {name: regex.compile(rf"\p{{Script={name}}}") for name in names}


def _is_hidden(character: str) -> bool:
    return character not in "\n\t " and (unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character)))
