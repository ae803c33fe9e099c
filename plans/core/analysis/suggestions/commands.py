"""The first words of a command that a person would mean: a program with its subcommand."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from plans.core.analysis.suggestions import tables
from plans.core.base.shell import Command, programs

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]*(?:[:_-][a-z0-9]+)*", re.IGNORECASE)
_ABOUT_ITSELF = (("--version",), ("--help",))
_FETCHING_RUNNERS = {"bunx", "npx", "uvx"}


class Beginning(NamedTuple):
    words: tuple[str, ...]
    may_stand: bool = True
    is_whole: bool = False  # further words would make it another command, so only this very line is meant


def beginning_of(command: Command) -> Beginning | None:
    """None if it, or another command that begins as it does, might delete, publish, discard work or reach secrets."""
    name = command.program.rpartition("/")[2]
    found = _of_arguments(name, command)
    if found is None or (name not in tables.PLAIN and _is_risky([name, *found.words, *_options(command)])):
        return None
    runner = tuple(word for word in command.runner if word != "timeout")
    is_fetched = bool(_FETCHING_RUNNERS.intersection(runner)) and name not in tables.PLAIN
    words = (*runner, command.program, *found.words)
    return found._replace(words=words, may_stand=found.may_stand and not is_fetched)


def _of_arguments(name: str, command: Command) -> Beginning | None:
    arguments = command.arguments
    if name in tables.NEVER | tables.DATABASES | programs.SHELLS | programs.CHANGE_THE_SHELL:
        return None
    if arguments in _ABOUT_ITSELF:
        return Beginning(arguments)
    if name == "git":
        return _of_git(arguments)
    if name in programs.PROGRAMS:  # one that reads, with an option that makes it do more
        return None
    if name in tables.PLAIN:
        return Beginning(())
    if (inline := tables.INTERPRETERS.get(name.rstrip("0123456789."))) is not None:
        if arguments[0] in inline if arguments else command.input:
            return Beginning(arguments[:1], may_stand=False)
        if name not in tables.ONE_SUBCOMMAND:
            return _of_script(arguments)
    return _of_subcommands(name, arguments)


def _of_git(arguments: Sequence[str]) -> Beginning | None:
    for text in (*tables.GIT, *tables.GIT_FETCHES):
        if tuple(arguments[: len(words := tuple(text.split()))]) == words:
            return Beginning(words, may_stand=text in tables.GIT)
    return None


def _of_script(arguments: Sequence[str]) -> Beginning | None:
    if not arguments:
        return None
    if arguments[0].startswith("-"):
        return Beginning(tuple(arguments), may_stand=False, is_whole=True)
    return Beginning((arguments[0], *_subcommands(arguments[1:])))


def _of_subcommands(name: str, arguments: Sequence[str]) -> Beginning | None:
    words = _subcommands(arguments)
    if name in tables.REMOTE:
        verb = next((at for at, word in enumerate(words[:3]) if word in tables.REMOTE_READS), None)
        return None if verb is None or {"run", "exec"} & {*words[:verb]} else Beginning(words[: verb + 1], False)
    if name in tables.ONE_SUBCOMMAND and words:
        length = 2 if (name, words[0]) in tables.TWO_SUBCOMMANDS else 1
        is_open = len(words) < length or words[0] in tables.RUN_ANYTHING
        return None if is_open else Beginning(words[:length])
    is_wrapper = name in programs.WRAPPERS  # as `pnpm` is, which may run something after its options
    if (is_wrapper and name not in tables.ONE_SUBCOMMAND) or tables.RUN_ANYTHING.intersection(words):
        return None
    if words:
        return Beginning(words)
    # It may have subcommands all the same: `make` would go on to `make deploy`.
    if _is_risky(arguments):
        return None
    return Beginning(tuple(arguments), may_stand=not is_wrapper, is_whole=True)


def _subcommands(arguments: Sequence[str]) -> tuple[str, ...]:
    return tuple(takewhile(_SUBCOMMAND.fullmatch, arguments))


def _options(command: Command) -> list[str]:
    """The names of its long options, but for those that only say where its settings are."""
    names = (word.partition("=")[0] for word in command.arguments if re.match(r"--[a-z-]+(=|$)", word))
    return [name for name in names if name not in ("--config", "--env", "--release")]


def _is_risky(words: Sequence[str]) -> bool:
    parts = (part.lower() for word in words for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", word))
    return not tables.RISKY_WORDS.isdisjoint(parts)
