"""Characters that a reader cannot see, or that change how the text around them is drawn."""

import re
import unicodedata

# Drawn as nothing, although Unicode files them as letters, marks or symbols: the grapheme joiner, Hangul fillers,
# Khmer inherent vowels, variation selectors, the blank Braille cell, the object placeholder and the null notehead.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def spelt_out(text: str, form: str = "⟨U+{:04X}⟩") -> str:
    """The text with each such character replaced by its code point, written in this `form`."""
    if text.isascii() and text.isprintable():
        return text
    hidden = {ord(character): form.format(ord(character)) for character in set(text) if _is_hidden(character)}
    return text.translate(hidden) if hidden else text


def _is_hidden(character: str) -> bool:
    return character not in "\n\t " and (unicodedata.category(character)[0] in "CZ" or bool(_BLANK.match(character)))
