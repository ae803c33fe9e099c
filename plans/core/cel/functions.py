"""What a rule can ask about a line of shell and about a path.

What cannot be known is an error, and not false. A rule that cannot be worked out applies, however it is negated.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from plans.core.base import paths, shell

# Programs that run the command which follows them, and those that run text which cannot be seen from here.
_WRAPPERS = {"builtin", "busybox", "chroot", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice"}
_WRAPPERS |= {"nohup", "npx", "setsid", "stdbuf", "sudo", "time", "timeout", "uv", "xargs"}
_SHELLS = {".", "alias", "ash", "bash", "dash", "eval", "fish", "ksh", "sh", "source", "su", "trap", "watch", "zsh"}
_WILD = re.compile(r"[*?]|\[.*\]|\{.*\}")

Texts = str | Sequence[str]


def commands(line: str) -> list[list[str]]:
    return [list(command.words) for command in _plain(line)]


def runs_only(line: str, beginnings: Texts) -> bool:
    """As an allowance's `commands` admits it."""
    runs = [_run(text) for text in _each(beginnings)]
    return all(any(command.begins_with(run) for run in runs) for command in _plain(line))


def runs(line: str, beginnings: Texts) -> bool:
    """Whether the line may run one of these. It errs toward yes: `sudo /usr/bin/git -C . push` runs `git push`."""
    wanted, is_hidden = [_run(text).words for text in _each(beginnings)], False
    for command in _plain(line):
        words = [(word.lower(), n < command.exact) for n, word in enumerate(command.words)]
        is_wrapped = _program(words[0][0]) in _WRAPPERS
        for start, (word, is_exact) in enumerate(words if is_wrapped else words[:1]):
            is_hidden |= _program(word) in _SHELLS - ({"."} if start else set())
            is_hidden |= start > 0 and _program(words[0][0]) == "env" and " " in word  # which `env -S` splits
            for program, *rest in wanted:
                later = iter(words[start + 1 :])
                if _may_be(_program(word), is_exact, _program(program.lower())) and all(
                    any(_may_be(*each, name.lower()) for each in later) for name in rest
                ):
                    return True
    if is_hidden:
        raise ValueError("the line hands text to another shell")
    return False


def mentions(line: str, patterns: Texts) -> bool:
    """Whether a word of the line may be a path that fits one of these patterns."""
    return any(
        _fits(_parts(piece), pattern, has_wildcards=n >= command.exact)
        for command in _plain(line)
        for n, word in enumerate(command.words)
        for piece in {word, *re.split(r"[=:,@{}\s]|^-\w", word)}
        for pattern in _each(patterns)
    )


def path_matches(path: str, patterns: Texts) -> bool:
    """A pattern fits the end of a path. One that ends in `/` fits a folder, and all that is in it."""
    return any(_fits(_place(path).parts, pattern) for pattern in _each(patterns))


def under(path: str, roots: Texts) -> bool:
    """As an allowance's `under` admits it."""
    if any(paths.is_under(path, root) for root in _each(roots)):
        return True
    for root in _each(roots):
        anchors = {_place(path).anchor, _place(root).anchor}
        if len(anchors) > 1 and anchors & {"", "~/"}:
            raise ValueError("only one of the two paths is absolute")
    return False


def patched_paths(patch: str) -> list[str]:
    if not (found := paths.patched_files(patch)):
        raise ValueError("the patch names no file")
    return found


def _plain(line: str) -> list[shell.Command]:
    if (found := shell.plain_commands(line)) is None:
        raise ValueError("the line holds more than plain commands")
    return found


def _run(text: str) -> shell.Command:
    if (run := shell.run_of_words(text)) is None:
        raise ValueError(f"'{text}' is not the first words of one command")
    return run


def _place(path: str) -> paths.Place:
    if (place := paths.place(path)) is None:
        raise ValueError("where the path leads depends on who reads it")
    return place


def _each(texts: Texts) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else texts


def _parts(word: str) -> Sequence[str]:
    return place.parts if (place := paths.place(word)) else [part for part in word.split("/") if part not in ("", ".")]


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _may_be(word: str, is_exact: bool, name: str) -> bool:
    return name in (word, word.partition("=")[0]) or (not is_exact and _overlap(word, name))


def _fits(parts: Sequence[str], pattern: str, *, has_wildcards: bool = False) -> bool:
    """Letter case is ignored, as some disks ignore it."""
    names, parts = pattern.lower().strip("/").split("/"), [part.lower() for part in parts]
    last = len(parts) - len(names)
    return any(
        all(
            fnmatchcase(part, name) or (has_wildcards and _overlap(part, name))
            for part, name in zip(parts[start:], names, strict=False)
        )
        for start in range(last + 1)
        if start == last or pattern.endswith("/")
    )


def _overlap(word: str, pattern: str) -> bool:
    """Whether the shell could expand the word to something that fits the pattern, going by how both begin and end."""
    one, other = _WILD.split(word), _WILD.split(pattern)
    if len(one) == 1 or (word[0] in "*?[" and pattern.startswith(".")):
        return False
    begins = other[0].startswith(one[0]) or (len(other) > 1 and one[0].startswith(other[0]))
    return begins and (other[-1].endswith(one[-1]) or (len(other) > 1 and one[-1].endswith(other[-1])))


def _declared(function: Callable[..., Any], gives: cel.Type, *signatures: list[cel.Type]) -> cel.FunctionDecl:
    name = function.__name__
    return cel.FunctionDecl(
        name, [cel.Overload(f"{name}_{n}", gives, takes, impl=function) for n, takes in enumerate(signatures)]
    )


_TEXT, _LIST = cel.Type.STRING, cel.Type.LIST
DECLARATIONS = [
    *(_declared(function, cel.Type.DYN, [_TEXT]) for function in (commands, patched_paths)),
    *(
        _declared(function, cel.Type.BOOL, [_TEXT, _TEXT], [_TEXT, _LIST])
        for function in (runs, runs_only, mentions, path_matches, under)
    ),
]
