"""What a rule can ask about a line of shell and about a path. Both are read in the call's workspace.

What cannot be known is an error, and not false. A rule that cannot be worked out applies, however it is negated.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from ledger.english import english
from plans.core.base import paths, shell
from plans.core.base.paths import Place
from plans.core.base.shell import globs
from plans.core.base.shell.programs import SHELLS, WRAPPERS
from plans.core.base.shell.syntax import Word
from plans.core.base.workspace import NOWHERE, Workspace

Texts = str | Sequence[str]

WORKSPACE: ContextVar[Workspace] = ContextVar("workspace", default=NOWHERE)  # of the call that is being evaluated


def commands(line: str) -> list[list[str]]:
    return [list(command.words) for command in _read(line)]


def only_reads(line: str) -> bool:
    return all(command.only_reads for command in _read(line))


def searches_hidden(line: str) -> bool:
    return any(command.searches_hidden for command in _read(line))


def stays_in_project(line: str) -> bool:
    return all(command.stays_in(WORKSPACE.get().root) for command in _read(line))


def runs_only(line: str, beginnings: Texts) -> bool:
    runs = [_run(text) for text in _each(beginnings)]
    return all(any(command.begins_with(run) for run in runs) for command in _read(line))


def runs(line: str, beginnings: Texts) -> bool:
    """Whether the line may run one of these. It errs toward yes: `sudo /usr/bin/git -C . push` runs `git push`."""
    wanted, is_hidden = [[name.lower() for name in _run(text)] for text in _each(beginnings)], False
    for command in _read(line):
        words = [word._replace(text=word.text.lower()) for word in command.written]
        first = _program(words[0].text)
        for start, word in enumerate(words if first in WRAPPERS else words[:1]):
            name = word._replace(text=_program(word.text))
            is_hidden |= name.text in SHELLS - ({"."} if start else set()) and not command.activates_environment
            is_hidden |= start > 0 and first == "env" and " " in word.text  # which `env -S` splits
            for program, *rest in wanted:
                if _may_be(name, _program(program)) and _has_in_order(words[start + 1 :], rest):
                    return True
    if is_hidden:
        raise ValueError(english("the line hands text to another shell"))
    return False


def mentions(line: str, patterns: Texts) -> bool:
    """Whether a word of the line may be a path that fits one of these patterns."""
    each = _each(patterns)
    return any(_fits(parts, each, has_wildcards=wild) for command in _read(line) for parts, wild in _named(command))


def files(args: Mapping[str, Any]) -> list[str]:
    """The paths that a call of an assistant's file tool names. With none, it works in its folder."""
    if "command" in args:
        return patched_paths(args["command"])
    named = [args[name] for name in paths.PATH_ARGUMENTS if name in args] or ["."]
    return [*named, *(f"{named[0]}/{glob.lstrip('/')}" for glob in globs.listed(args.get("glob", "")))]


def glob_takes_hidden(glob: str) -> bool:
    return globs.takes_hidden(glob)


def path_matches(path: str, patterns: Texts) -> bool:
    """A pattern fits the end of a path. One that ends in `/` fits a folder, and all that is in it."""
    fitting = {_fits(place.parts, _each(patterns)) for place in _places(path)}
    if len(fitting) > 1:
        raise ValueError(english("the path leads through a link"))
    return fitting.pop()


def in_project(path: str) -> bool:
    return all(map(WORKSPACE.get().holds, _places(path)))


def under(path: str, roots: Texts) -> bool:
    """As an allowance's `under` admits it."""
    workspace = WORKSPACE.get()
    if any(workspace.is_under(path, root) for root in _each(roots)):
        return True
    for top in (_known(workspace.top_of(root)) for root in _each(roots)):
        anchors = {top.anchor, *(place.anchor for place in _places(path))}
        if len(anchors) > 1 and anchors & {"", "~/"}:
            raise ValueError(english("only one of the two paths is absolute"))
        if any(place.is_in(top) for place in _places(path)):
            raise ValueError(english("the path leads through a link"))
    return False


def patched_paths(patch: str) -> list[str]:
    if not (found := paths.patched_files(patch)):
        raise ValueError(english("the patch names no file"))
    return found


def _read(line: str) -> list[shell.Command]:
    try:
        return shell.read_line(line, WORKSPACE.get())
    except shell.NotUnderstood as error:
        raise ValueError(str(error)) from None


def _run(text: str) -> tuple[str, ...]:
    if (run := shell.run_of_words(text)) is None:
        raise ValueError(english("'{text}' is not the first words of one command").format(text=text))
    return run


def _places(path: str) -> list[Place]:
    return [_known(place) for place in WORKSPACE.get().places(path)]


def _known(place: Place | None) -> Place:
    if place is None:
        raise ValueError(english("where the path leads depends on who reads it"))
    return place


def _each(texts: Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _named(command: shell.Command) -> Iterator[tuple[Sequence[str], bool]]:
    """Each path that the command may mean, and whether its wildcards could open files that it does not spell out."""
    program = Word(command.program, "", False)
    for word in (command.written[0], program, *(path.word for path in command.paths), Word(command.input, "", False)):
        for piece in {word.text, *re.split(r"[=:,@{}\s]|^-\w", word.text)} - {""}:
            place = paths.located(piece, command.folders[0])
            parts = place.parts if place else [part for part in piece.split("/") if part not in ("", ".")]
            yield parts, word.expands and command.opens == "files"
    for path in command.paths:
        yield from ((place.parts, path.word.expands and command.opens == "files") for place in path.places if place)


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _has_in_order(words: Sequence[Word], names: Sequence[str]) -> bool:
    later = iter(words)
    return all(any(_may_be(word, name) for word in later) for name in names)


def _may_be(word: Word, name: str) -> bool:
    return name in (word.text, word.text.partition("=")[0]) or (word.expands and globs.overlap(word.text, name))


def _fits(parts: Sequence[str], patterns: tuple[str, ...], *, has_wildcards: bool = False) -> bool:
    """Letter case is ignored, as some disks ignore it."""
    parts = [part.lower() for part in parts]
    if not has_wildcards and not any(map(_first_names(patterns).match, parts)):
        return False
    for pattern in patterns:
        names = pattern.lower().strip("/").split("/")
        last = len(parts) - len(names)
        for start in range(last + 1) if pattern.endswith("/") else range(max(last, 0), last + 1):
            pairs = zip(parts[start:], names, strict=False)
            if all(fnmatchcase(part, name) or (has_wildcards and globs.overlap(part, name)) for part, name in pairs):
                return True
    return False


@lru_cache(64)
def _first_names(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """One test for all the patterns, which nearly every word fails."""
    return re.compile("|".join(translate(pattern.lower().strip("/").partition("/")[0]) for pattern in patterns))


def _declared(function: Callable[..., Any], gives: cel.Type, *signatures: list[cel.Type]) -> cel.FunctionDecl:
    name = function.__name__
    return cel.FunctionDecl(
        name, [cel.Overload(f"{name}_{n}", gives, takes, impl=function) for n, takes in enumerate(signatures)]
    )


_TEXT, _LIST = cel.Type.STRING, cel.Type.LIST
DECLARATIONS = [
    _declared(files, cel.Type.DYN, [cel.Type.MAP]),
    *(_declared(function, cel.Type.DYN, [_TEXT]) for function in (commands, patched_paths)),
    *(
        _declared(function, cel.Type.BOOL, [_TEXT])
        for function in (only_reads, searches_hidden, stays_in_project, in_project, glob_takes_hidden)
    ),
    *(
        _declared(function, cel.Type.BOOL, [_TEXT, _TEXT], [_TEXT, _LIST])
        for function in (runs, runs_only, mentions, path_matches, under)
    ),
]
