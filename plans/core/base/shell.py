"""The commands in a line of shell.

`parse` finds what it can in any line, to show it. `plain_commands` is for deciding, so it reads only a small part of
the language, exactly: a parser that recovers from what it does not know would disagree with the shell somewhere.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_COMMANDS = {"command", "declaration_command", "unset_command", "test_command"}

LONGEST_LINE = 100_000
_RESERVED = {"case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "select"}
_RESERVED |= {"then", "time", "until", "while"}
_PIECE = re.compile(
    r"""(?P<bare>[^\s'"\\$`|&;<>()!]++)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\$`]|\\[^\n])*+)"
    | \\(?P<escaped>[^\n])""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]++(?:\\\n)?)
    | (?P<merge>2>&1(?=[ \t\n;|]|&&|\Z))
    | (?P<joint>&&|\|\|?)
    | (?P<end>[;\n])
    | (?P<word>(?!\#)(?:{_PIECE.pattern})+)""",
    re.VERBOSE,
)
_EXPANDS = re.compile(r"[*?\[{}~]|^=")  # zsh expands a leading `=`


class Script(NamedTuple):
    """`commands` are in the order written, those inside a substitution included."""

    commands: list[str]
    redirections: list[str]
    is_understood: bool


class Command(NamedTuple):
    """`words` are without their quotes. The first `exact` of them reach the program as they are, with no pattern."""

    words: tuple[str, ...]
    exact: int

    def begins_with(self, run: "Command") -> bool:
        return self.exact >= len(run.words) and self.words[: len(run.words)] == run.words


def plain_commands(line: str) -> list[Command] | None:
    """The line's commands, or None if it has none or if anything else could happen in it.

    Commands may be joined by `&&`, `||`, `|`, `;` and new lines, and may have `2>&1`. There can be no variable,
    substitution, assignment, other redirection, background job, comment or compound command.
    """
    if len(line) > LONGEST_LINE or not re.sub(r"[\t\n]", "", line).isprintable():
        return None
    commands: list[list[str]] = [[]]
    at, is_joined = 0, False
    while at < len(line):
        if not (token := _TOKEN.match(line, at)):
            return None
        at, kind = token.end(), token.lastgroup
        if kind == "word":
            commands[-1].append(token[0])
            is_joined = False
        elif kind in ("joint", "end") and commands[-1]:
            commands.append([])
            is_joined = kind == "joint"
        elif not (kind == "blank" or token[0] == "\n" or (kind == "merge" and commands[-1])):
            return None
    found = [_command(words) for words in commands if words]
    if is_joined or any(not exact or words[0] in _RESERVED or "=" in words[0] for words, exact in found):
        return None
    return found or None


def run_of_words(text: str) -> Command | None:
    """The beginning of a command, such as `git status`, or None if the text is anything more."""
    found = plain_commands(text)
    return found[0] if found and len(found) == 1 and found[0].exact == len(found[0].words) else None


def runs_only(line: str, beginnings: Iterable[str]) -> bool:
    """Whether each of the line's commands begins with one of these runs of words, and nothing else happens in it."""
    runs, commands = list(filter(None, map(run_of_words, beginnings))), plain_commands(line)
    return commands is not None and all(any(command.begins_with(run) for run in runs) for command in commands)


def _command(written: list[str]) -> Command:
    words = [list(_PIECE.finditer(word)) for word in written]
    patterns = (n for n, word in enumerate(words) if any(_EXPANDS.search(piece["bare"] or "") for piece in word))
    return Command(tuple("".join(map(_unquoted, word)) for word in words), next(patterns, len(words)))


def _unquoted(piece: re.Match[str]) -> str:
    text = piece[piece.lastgroup or 0]
    return re.sub(r"""\\([$`"\\])""", r"\1", text) if piece.lastgroup == "double" else text


def parse(text: str) -> Script:
    """Run it in the sandbox: the parser is native code."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    source = text.encode()
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    found = [(node.type, source[node.start_byte : node.end_byte].decode(errors="replace")) for node in _walk(root)]
    commands = [words for kind, words in found if kind in _COMMANDS]
    return Script(commands, [words for kind, words in found if kind == "file_redirect"], not root.has_error)


def _walk(root: "Node") -> Iterator["Node"]:
    stack = [root]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.named_children)
