"""The commands and redirections of any line, for a page to list. Nothing is decided by this."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_COMMANDS = {"command", "declaration_command", "unset_command", "test_command"}


class Script(NamedTuple):
    """`commands` are in the order written, those inside a substitution included."""

    commands: list[str]
    redirections: list[str]
    is_understood: bool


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
