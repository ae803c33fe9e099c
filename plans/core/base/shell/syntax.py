"""The part of the shell's grammar that bash and zsh read alike, and in which every word is known beforehand.

Commands may be joined by `&&`, `||`, `|`, `;` and new lines, and grouped in a subshell. They may redirect to
`/dev/null` or to each other's stream, and take a quoted here-document as input or, through `"$(cat ...)"`, as a word.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ledger.english import english

LONGEST_LINE = 100_000
_DEEPEST, _LONGEST_PART = 10, 80

_RESERVED = {"case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "select"}
_RESERVED |= {"then", "time", "until", "while"}

_DELIMITER = r"""<<[ \t]*+(?P<quote>['"])(?P<delimiter>[A-Za-z0-9_]++)(?P=quote)"""
_ENDS_WORD = r"(?=[ \t\n;|)]|&&|\Z)"
_BLANKS = re.compile(r"(?:[ \t]++(?:\\\n)?)*+(?:\#[^\n]*+)?")
_PIECE = re.compile(
    r"""(?P<bare>[^\s'"\\$`|&;<>()]++)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\$`]|\\[^\n]|\$(?="))*+)"
    | \\(?P<escaped>[^\n])""",
    re.VERBOSE,
)
# Glued to a word, a redirection could take that word as its number. To `sh`, `&>` ends the command.
_REDIRECTION = re.compile(
    rf"""(?<=[ \t)]) (?: (?:2>&1 | 1?>&2 | (?:[12]?>>?|<)[ \t]*+/dev/null) {_ENDS_WORD}
    | &>[ \t]*+/dev/null (?=[ \t]*+(?:[\n;)]|&&|\|\||\Z)) )""",
    re.VERBOSE,
)
_HERE_DOCUMENT = re.compile(rf"(?<=[ \t]){_DELIMITER}{_ENDS_WORD}")
_MESSAGE_START, _MESSAGE_END = re.compile(rf'"\$\(cat {_DELIMITER}\n'), re.compile(r'[ \t\n]*+\)"')
_JOINT, _PIPE = re.compile(r"&&|\|\|"), re.compile(r"\|(?!\|)")
_EXPANDS = re.compile(r"[*?\[{}]|(?:^|[=:])~|^=")  # zsh expands a leading `=`
_PLAIN_BRACKETS = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*+\)""")


class NotUnderstood(ValueError):
    """`part` is where the reading stopped. The message leaves it out, since a line can hold a secret."""

    def __init__(self, part: str, message: str = english("the line holds more than plain commands")) -> None:
        super().__init__(message)
        self.part = part.strip().partition("\n")[0][:_LONGEST_PART]


class Word(NamedTuple):
    text: str  # without its quotes
    written: str
    expands: bool  # it is a pattern, so the program may get something else


@dataclass
class SimpleCommand:
    words: list[Word]
    input: str = ""  # its here-documents


class Pipeline(NamedTuple):
    joint: str  # `;`, `&&` or `||`, to what came before it
    parts: list["SimpleCommand | list[Pipeline]"]  # a list is a subshell


def pipelines_of(line: str) -> list[Pipeline]:
    """Raises NotUnderstood if the line has no command, or if anything else could happen in it."""
    if len(line) > LONGEST_LINE:
        raise NotUnderstood(line, english("the line is too long to be read"))
    if not re.sub(r"[\t\n]", "", line).isprintable():
        raise NotUnderstood(next(each for each in line.split("\n") if not each.replace("\t", "").isprintable()))
    return _Parser(line).whole()


class _Parser:
    def __init__(self, line: str) -> None:
        self._line, self._at = line, 0
        self._awaiting_input: list[tuple[SimpleCommand, str]] = []  # each with its here-document's delimiter

    def whole(self) -> list[Pipeline]:
        found = self._list(0)
        if self._at < len(self._line) or self._awaiting_input:
            raise self._stop()
        return found

    def _list(self, depth: int) -> list[Pipeline]:
        found, joint = list[Pipeline](), ";"
        while True:
            self._skip_empty_lines()
            if found and joint == ";" and self._next in ("", ")"):
                return found
            found.append(Pipeline(joint, self._pipeline(depth)))
            if joined := self._take(_JOINT):
                joint = joined[0]
            elif self._next in (";", "\n"):
                joint, self._at = ";", self._at + (self._next == ";")
            else:
                return found

    def _pipeline(self, depth: int) -> list[SimpleCommand | list[Pipeline]]:
        parts: list[SimpleCommand | list[Pipeline]] = []
        while not parts or self._take(_PIPE):
            self._skip_empty_lines()
            parts.append(self._subshell(depth) if self._next == "(" else self._command())
        return parts

    def _subshell(self, depth: int) -> list[Pipeline]:
        if depth == _DEEPEST or self._line.startswith("((", self._at):
            raise self._stop()
        self._at += 1
        inside = self._list(depth + 1)
        if self._next != ")" or self._awaiting_input:
            raise self._stop()
        self._at += 1
        while self._take(_BLANKS) and self._take(_REDIRECTION):
            pass
        return inside

    def _command(self) -> SimpleCommand:
        start, program = self._at, self._word()
        if not program or program.expands or program.text in _RESERVED or re.search(r"=|^!$", program.text):
            raise NotUnderstood(self._line[start:])
        command = SimpleCommand([program])
        while self._take(_BLANKS):
            if here := self._take(_HERE_DOCUMENT):
                self._awaiting_input.append((command, here["delimiter"]))
            elif not self._take(_REDIRECTION):
                if not (word := self._word()):
                    break
                command.words.append(word)
        return command

    def _word(self) -> Word | None:
        start, text, expands = self._at, "", False
        while True:
            if message := self._take(_MESSAGE_START):
                text += self._message(message)
            elif piece := self._take(_PIECE):
                found = piece[piece.lastgroup or 0]
                text += re.sub(r"""\\([$`"\\])""", r"\1", found) if piece.lastgroup == "double" else found
                expands |= bool(_EXPANDS.search(piece["bare"] or ""))
            elif self._at == start:
                return None
            elif self._next in " \t\n;|&)":
                return Word(text, self._line[start : self._at], expands)
            else:
                raise NotUnderstood(self._line[start:])

    def _message(self, start: re.Match[str]) -> str:
        """The text of `"$(cat <<'END' ... END)"`."""
        body = self._body(start["delimiter"])
        is_closed = self._take(_MESSAGE_END) and not self._awaiting_input
        # Inside a substitution, bash also ends a here-document at a line that only begins with its delimiter.
        if not is_closed or f"\n{start['delimiter']}" in f"\n{body}" or self._misleads_old_bash(body):
            raise NotUnderstood(start[0])
        return body.rstrip("\n")

    def _misleads_old_bash(self, body: str) -> bool:
        """The bash of macOS ends a substitution by counting brackets, and would run what follows a stray one."""
        scanned = body + (self._line[self._at :] if re.search(r"""['"`(\\]""", body) else "")
        stray = _PLAIN_BRACKETS.sub(lambda found: "$" * ("$" in found[0]), scanned).partition(")")[2]
        return any(mark in stray for mark in '"$`')

    def _body(self, delimiter: str) -> str:
        end = re.compile(rf"^{delimiter}$\n?", re.MULTILINE).search(self._line, self._at)
        if end is None:
            raise NotUnderstood(f"<<{delimiter}")
        body, self._at = self._line[self._at : end.start()], end.end()
        return body

    def _skip_empty_lines(self) -> None:
        while self._take(_BLANKS) and self._next == "\n":
            self._at += 1
            for command, delimiter in self._awaiting_input:
                command.input += self._body(delimiter)
            self._awaiting_input.clear()

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._line, self._at):
            self._at = found.end()
        return found

    @property
    def _next(self) -> str:
        return self._line[self._at : self._at + 1]

    def _stop(self) -> NotUnderstood:
        return NotUnderstood(self._line[self._at :] or self._line.rstrip().rpartition("\n")[2])
