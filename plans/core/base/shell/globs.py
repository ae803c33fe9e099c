"""Patterns of names, as a shell or a search expands them."""

import posixpath
import re

from plans.core.base.shell.programs import SOURCE_SUFFIXES

_MOST_ALTERNATIVES = 16
_CHOICE = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
_WILD = re.compile(r"[*?]|\[.*\]|\{.*\}")


def alternatives(text: str) -> list[str]:
    """What `a{b,c}` stands for. If there would be too many, their braces are left in."""
    found = [text]
    while len(found) <= _MOST_ALTERNATIVES:
        at, choice = next(((n, c) for n, each in enumerate(found) if (c := _CHOICE.search(each))), (0, None))
        if choice is None:
            return found
        found[at : at + 1] = [found[at][: choice.start()] + c + found[at][choice.end() :] for c in choice[1].split(",")]
    return [text]


def has_wildcards(text: str) -> bool:
    """A word that expands and has none only begins at a home folder."""
    return bool(re.search(r"[*?\[{]|^=", text))


def may_climb(pattern: str) -> bool:
    """Whether it could expand to a path that leads elsewhere than its spelling does."""
    if pattern.startswith("=") or ("{" in pattern and "," in pattern):
        return True
    dotted = (part for part in pattern.split("/") if part.startswith(".") and has_wildcards(part))
    return any("[" in part or "{" in part or not part.strip(".*?") for part in dotted)


def listed(globs: str) -> list[str]:
    """The patterns in a search's filter, such as `*.{js,ts} docs/*`, without those that leave files out."""
    pieces = (piece for each in alternatives(globs) for piece in re.split(r"[,\s]+", each))
    return [piece for piece in pieces if piece and not piece.startswith("!")]


def takes_hidden(globs: str) -> bool:
    """Whether a search with this filter may open hidden or ignored files: a filter overrides the ignore files."""
    names = [piece.rstrip("/").rpartition("/")[2] for piece in listed(globs)]
    return any(name.startswith(".") or (re.search(r"[*?\[\]{}\\]", name) and not _is_source(name)) for name in names)


def overlap(word: str, pattern: str) -> bool:
    """Whether the word could expand to something that fits the pattern, going by how both begin and end."""
    one, other = _WILD.split(word), _WILD.split(pattern)
    if len(one) == 1 or (word[0] in "*?[" and pattern.startswith(".")):
        return False
    if _is_source(word) and not _is_source(pattern) and not word.startswith("."):
        return False
    begins = other[0].startswith(one[0]) or (len(other) > 1 and one[0].startswith(other[0]))
    return begins and (other[-1].endswith(one[-1]) or (len(other) > 1 and one[-1].endswith(other[-1])))


def _is_source(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in SOURCE_SUFFIXES
