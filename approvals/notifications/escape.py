"""Making a plan's text harmless in a chat or a mail reader.

Escaping cannot do it. Each service has its own markup, Apprise hands plain text to several that render it anyway,
and most find mentions and links after escapes are gone. So the active characters become ones that look like them.
"""

import re
import unicodedata

_ACTIVE = re.compile(
    r"""
      [@<>*~`\[\]|\\\#]                 # mentions, tags, emphasis, code, links, spoilers, channels
    | (?<![^\W_])_ | _(?![^\W_])        # emphasis, which an underscore inside a word is not
    | &(?=\#?\w+;)                      # entities
    | (?<!\d):(?!\ ) | :(?![\d\ ])      # schemes and emoji codes, but not a time of day
    | (?<=\w)\.(?=[^\W\d_]{2})          # host names
    """,
    re.VERBOSE,
)
_FULL_WIDTH = ord("＠") - ord("@")


def escape(text: str, most: int) -> str:
    """The text as one line of at most `most` characters, with no mention, markup, link or hidden character."""
    line = " ".join(text.split())
    line = line if len(line) <= most else f"{line[: most - 1]}…"
    line = "".join("\N{REPLACEMENT CHARACTER}" if unicodedata.category(c)[0] == "C" else c for c in line)
    return _ACTIVE.sub(lambda found: _lookalike(found[0]), line)


def _lookalike(character: str) -> str:
    # A full-width stop still separates the parts of a host name.
    return "\N{MIDDLE DOT}" if character == "." else chr(ord(character) + _FULL_WIDTH)
