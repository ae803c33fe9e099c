"""Text as numbered rows: plain, coloured as code, or as the difference from another text."""

import operator
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

LONGEST_ROW = 2000  # a longer line goes on in further rows, so that it can be paged through too
CONTEXT = 3
_MOST_WORDS = 4000  # in a changed passage whose words are compared
_LONG_TOKEN = re.compile(r"(?=\D*\d)\w{12,}")
_WORD = re.compile(r"\w+|\s|.")
_PATCH = {"+": "added", "-": "removed", "@": "hunk"}

Piece = tuple[str, str]  # a CSS class, and text


class Row(NamedTuple):
    number: str
    pieces: list[Piece]
    style: str = ""

    @property
    def length(self) -> int:
        return sum(len(text) for _, text in self.pieces)


def plain(text: str) -> list[Row]:
    return [row for number, line in enumerate(text.split("\n"), 1) for row in _rows(number, [("", line)])]


def coloured(text: str, language: str) -> list[Row]:
    """`language` is a name, or a file's. Raises ValueError unless the lexer gives back exactly the text."""
    from pygments import lexers, token
    from pygments.util import ClassNotFound

    try:
        lexer = lexers.get_lexer_by_name(language)
    except ClassNotFound:
        lexer = lexers.get_lexer_for_filename(language)
    styles = {token.Comment: "comment", token.String: "string", token.Number: "number", token.Keyword: "keyword"}
    tokens = [(kind, part) for _, kind, part in lexer.get_tokens_unprocessed(f"{text}\n")]
    if "".join(part for _, part in tokens) != f"{text}\n":
        raise ValueError("The lexer changed the text.")
    lines: list[list[Piece]] = [[]]
    for kind, part in tokens:
        style = next((name for family, name in styles.items() if token.is_token_subtype(kind, family)), "")
        for index, fragment in enumerate(part.split("\n")):
            if index:
                lines.append([])
            # Joined, since a word that is cut in two could not be seen to mix scripts.
            joins = lines[-1] and lines[-1][-1][0] == style
            lines[-1].append((style, lines[-1].pop()[1] + fragment) if joins else (style, fragment))
    return [row for number, pieces in enumerate(lines[:-1], 1) for row in _rows(number, pieces)]


def patch(text: str) -> list[Row]:
    """A unified diff, with the words marked in which removed lines differ from the added ones that follow them."""
    lines = text.split("\n")
    pieces: list[list[Piece]] = [[("", line)] for line in lines]
    signs = "".join(line[:1] if line[:1] in _PATCH and line[:4] not in ("--- ", "+++ ") else " " for line in lines)
    for block in re.finditer(r"(-+)(\++)", signs):
        old, new = (slice(*block.span(side)) for side in (1, 2))
        marked = _marked(*([line[1:] for line in lines[side]] for side in (old, new)))
        for side, sign, found in zip((old, new), "-+", marked, strict=True):
            pieces[side] = [[("", sign), *each] for each in found]
    styled = enumerate(zip(pieces, lines, strict=True), 1)
    return [row for number, (each, line) in styled for row in _rows(number, each, _PATCH.get(line[:1], ""))]


def difference(before: str, after: str) -> list[Row]:
    """Every line of both. Those far from any change have the style `far`, and may be folded."""
    old, new, rows = before.split("\n"), after.split("\n"), list[Row]()
    for kind, i1, i2, j1, j2 in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            for index in range(j1, j2):
                is_near = (j1 > 0 or i1 > 0) and index - j1 < CONTEXT
                is_near |= (j2 < len(new) or i2 < len(old)) and j2 - index <= CONTEXT
                rows += _rows(index + 1, [("", new[index])], "same" if is_near else "far")
            continue
        for style, first, lines in zip(("was", "now"), (i1, j1), _marked(old[i1:i2], new[j1:j2]), strict=True):
            rows += [row for number, pieces in enumerate(lines, first + 1) for row in _rows(number, pieces, style)]
    return rows


def replacement(before: str, after: str) -> list[Row]:
    """For two texts that there was no time to compare."""
    return [row._replace(style=style) for style, text in (("was", before), ("now", after)) for row in plain(text)]


def span_of(every: list[Row], first: int, last: int) -> slice:
    """The rows of a difference that hold these lines of the earlier text, with whatever took their place."""
    line, inside = 0, []
    for index, row in enumerate(every):
        line += row.style != "now" and row.number != "…"
        if row.style != "now" and first <= line <= last:
            inside.append(index)
    end = inside[-1] + 1
    while end < len(every) and every[end - 1].style in ("was", "now") and every[end].style in ("was", "now"):
        end += 1
    return slice(inside[0], end)


def _marked(old: list[str], new: list[str]) -> tuple[list[list[Piece]], list[list[Piece]]]:
    """Two passages, line by line, with the words that differ."""
    if len(old) == len(new) > 1:
        pairs = [_marked([one], [other]) for one, other in zip(old, new, strict=True)]
        return [was[0] for was, _ in pairs], [now[0] for _, now in pairs]
    if not (old and new) or sum(map(len, old + new)) > 10 * _MOST_WORDS:
        return [[("", line)] for line in old], [[("", line)] for line in new]
    words = [_WORD.findall("\n".join(lines)) for lines in (old, new)]
    sides: tuple[list[list[Piece]], list[list[Piece]]] = [[]], [[]]
    for kind, i1, i2, j1, j2 in SequenceMatcher(
        None, words[0], words[1], autojunk=len(words[1]) > _MOST_WORDS
    ).get_opcodes():
        for changed, *runs in _narrowed(kind != "equal", "".join(words[0][i1:i2]), "".join(words[1][j1:j2])):
            for lines, run in zip(sides, runs, strict=True):
                first, *rest = run.split("\n")
                lines[-1].append((style := "word" if changed else "", first))
                lines += [[(style, fragment)] for fragment in rest]
    return sides


def _shared(one: str, other: str) -> int:
    """How many characters they begin with alike."""
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _narrowed(is_changed: bool, old: str, new: str) -> list[tuple[bool, str, str]]:
    """In a long token, such as a hash or an account's number, the eye needs to be shown which characters differ."""
    if not (is_changed and _LONG_TOKEN.fullmatch(old) and _LONG_TOKEN.fullmatch(new)):
        return [(is_changed, old, new)]
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    return [(False, old[:head], new[:head]), (True, *middles), (False, old[len(old) - tail :], new[len(new) - tail :])]


def _rows(number: int, pieces: list[Piece], style: str = "") -> Iterator[Row]:
    row = Row(str(number), [piece for piece in pieces if piece[1]], style)
    if row.length <= LONGEST_ROW:
        yield row
        return
    label, held, room = row.number, list[Piece](), LONGEST_ROW
    for kind, text in row.pieces:
        start = 0
        while start < len(text):
            if not room:
                yield Row(label, held, style)
                label, held, room = "…", [], LONGEST_ROW
            held.append((kind, part := text[start : start + room]))
            start, room = start + len(part), room - len(part)
    yield Row(label, held, style)
