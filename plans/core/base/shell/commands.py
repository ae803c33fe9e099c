"""From a line and its folder to its commands: what each runs, where, and on which paths."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ledger.english import english
from plans.core.base.paths import Place, located
from plans.core.base.shell import globs, programs
from plans.core.base.shell.arguments import use_of
from plans.core.base.shell.programs import Program
from plans.core.base.shell.syntax import NotUnderstood, Pipeline, SimpleCommand, Word, pipelines_of
from plans.core.base.workspace import NOWHERE, Workspace

# These bound the work on a line. Past them a command is taken to do anything, anywhere.
_MOST_FOLDERS, _MOST_GIT_OPTIONS, _MOST_WORDS, _MOST_COMMANDS, _MOST_PLACES = 8, 4, 500, 200, 5000

Folders = tuple[Place | None, ...]  # each that the shell may be in. None is one that is not known.


class NamedPath(NamedTuple):
    word: Word
    places: Folders  # where it may lead: from each of the command's folders, and through links


@dataclass(frozen=True)
class Command:
    """One simple command. In `cd api && uv run pytest -q`, the second has the program `pytest` and the folder `api`."""

    written: tuple[Word, ...]
    runner: tuple[str, ...]  # such as `uv run`, without its options
    program: str
    arguments: tuple[str, ...]  # without `git -C FOLDER`
    shell_folders: Folders  # where it is started. The first holds if every `cd` before it worked
    folders: Folders  # where it works, which `git -C` changes
    only_reads: bool
    searches_hidden: bool
    activates_environment: bool  # the project's own virtual one
    paths: tuple[NamedPath, ...]
    opens: str  # "files", only their "names", or "nothing"
    input: str  # its here-document
    equivalents: tuple[tuple[Word, ...], ...]  # its words without what does not change which program runs

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.written)

    @property
    def text(self) -> str:
        """As a line by itself, without its redirections."""
        return " ".join(word.written for word in self.written)

    @property
    def folder(self) -> str | None:
        return None if self.folders[0] is None else str(self.folders[0])

    def begins_with(self, run: Sequence[str]) -> bool:
        """As it is written."""
        return _begins(self.written, run)

    def amounts_to(self, run: Sequence[str]) -> bool:
        """`uv run --frozen pytest` amounts to `uv run pytest` and to `pytest`, and `git -C a add` to `git add`."""
        return any(_begins(words, run) for words in self.equivalents)

    def stays_in(self, root: Place | None, besides: Sequence[str] = ()) -> bool:
        """Whether it is started inside `root`, and every path that it names is there, or is among these words."""
        return not self.places_outside(root, besides)

    def places_outside(self, root: Place | None, besides: Sequence[str] = ()) -> list[Place | None]:
        named = (path for path in self.paths if self.opens != "nothing" or path.word.expands)
        places = [
            place for path in named if path.word.text not in besides or path.word.expands for place in path.places
        ]
        places += self.shell_folders if self.opens != "nothing" and self.program != "cd" else ()
        return [place for place in places if not (place and root and place.is_in(root))]


def read_line(line: str, workspace: Workspace = NOWHERE) -> list[Command]:
    """The line's commands, in the order written. Raises NotUnderstood if anything else could happen in it."""
    if workspace.shell:
        raise NotUnderstood(line, english("Plangate does not read {shell}").format(shell=workspace.shell))
    found: list[Command] = []
    _follow(pipelines_of(line), (workspace.start,), workspace, found)
    return found


def run_of_words(text: str) -> tuple[str, ...] | None:
    """The beginning of a command, such as `git status`, or None if the text is anything more."""
    try:
        ((_, (command,)),) = pipelines_of(text)
    except ValueError:
        return None
    if not isinstance(command, SimpleCommand) or command.input or any(word.expands for word in command.words):
        return None
    return tuple(word.text for word in command.words)


def _follow(pipelines: list[Pipeline], start: Folders, workspace: Workspace, found: list[Command]) -> None:
    """A `cd` can fail, so this keeps where the shell may be if the last command worked, and if it did not."""
    worked: Folders = start
    failed: Folders = ()
    for joint, parts in pipelines:
        here = after = {";": _union(worked, failed), "&&": worked, "||": failed}[joint]
        for part in parts:
            if isinstance(part, list):
                _follow(part, here, workspace, found)
                continue
            found.append(command := _command(part, here, workspace) if _has_room(found, part) else _unread(part))
            if part is parts[-1]:  # which zsh runs in the shell itself, and bash only if it is the only one
                moved = _folders_after(command)
                after = moved if len(parts) == 1 else _union(here, moved)
        if_failed = _union(here, (None,)) if None in after else here
        worked = _union(after, worked) if joint == "||" else after
        failed = _union(if_failed, failed) if joint == "&&" else if_failed


def _has_room(found: Sequence[Command], simple: SimpleCommand) -> bool:
    if len(found) >= _MOST_COMMANDS or len(simple.words) > _MOST_WORDS:
        return False
    return sum(len(path.places) for command in found for path in command.paths) < _MOST_PLACES


def _unread(simple: SimpleCommand) -> Command:
    program, *arguments = simple.words
    return Command(
        written=tuple(simple.words),
        runner=(),
        program=program.text,
        arguments=tuple(word.text for word in arguments),
        shell_folders=(None,),
        folders=(None,),
        only_reads=False,
        searches_hidden=True,
        activates_environment=False,
        paths=tuple(NamedPath(word, (None,)) for word in arguments),
        opens="files",
        input=simple.input,
        equivalents=(),
    )


def _folders_after(command: Command) -> Folders:
    if command.words[0] == "cd":
        is_plain = command.only_reads and command.arguments not in ((), ("-",))
        return _union(_inside(command.arguments[0], command.folders)) if is_plain else (None,)
    is_harmless = command.only_reads or command.activates_environment
    return command.shell_folders if is_harmless or command.words[0] not in programs.CHANGE_THE_SHELL else (None,)


def _command(simple: SimpleCommand, shell_folders: Folders, workspace: Workspace) -> Command:
    runners, words = _unwrapped(simple.words)
    folders, paths = shell_folders, []
    for _ in range(_MOST_GIT_OPTIONS):
        if _begins(words, ("git", "--no-pager")):
            words = [words[0], *words[2:]]
        elif _begins(words, ("git", "-C")) and words[2:] and not words[2].expands:
            paths.append(NamedPath(words[2], _places(words[2], folders, workspace)))
            folders, words = _inside(words[2].text, folders), [words[0], *words[3:]]
        else:
            break
    program, length = _entry(words)
    use = use_of(program, words[length:])
    if words[0].text == "cd" and [word.text for word in words[1:]] in ([], ["-"]):
        paths.append(NamedPath(words[0], (None,)))
    paths += [NamedPath(word, _places(word, folders, workspace)) for word in use.paths if word.text != "/dev/null"]
    return Command(
        written=tuple(simple.words),
        runner=tuple(name for names in runners for name in names),
        program=words[0].text,
        arguments=tuple(word.text for word in words[1:]),
        shell_folders=shell_folders,
        folders=folders,
        only_reads=use.only_reads and all(programs.RUNNERS[names].only_reads for names in runners),
        searches_hidden=use.searches_hidden,
        activates_environment=not runners and _activates(words, paths, workspace),
        paths=tuple(paths),
        opens=program.opens if use.only_reads else "files",
        input=simple.input,
        equivalents=tuple(_equivalents(runners, words)),
    )


def _entry(words: Sequence[Word]) -> tuple[Program, int]:
    """The program's entry, and how many of the words name it."""
    for length in (3, 2, 1):
        names = [word.text for word in words[:length] if not word.expands and " " not in word.text]
        if len(names) == length and (program := programs.PROGRAMS.get(" ".join(names))):
            return program, length
    return programs.UNKNOWN, 1


def _unwrapped(words: list[Word]) -> tuple[list[tuple[str, ...]], list[Word]]:
    """The runners that a command begins with, and the command that they run."""
    runners: list[tuple[str, ...]] = []
    while names := next((names for names in programs.RUNNERS if _begins(words, names)), None):
        runner, at = programs.RUNNERS[names], len(names)
        while at < len(words) and words[at].text in (*runner.flags.split(), *runner.valued.split()):
            at += 1 + (words[at].text in runner.valued.split())
        own = words[at : at + runner.operands + 1]
        is_plain = not any(word.expands for word in words[:at] + own) and not any(w.text.startswith("-") for w in own)
        if len(own) <= runner.operands or not is_plain or len(runners) == len(programs.RUNNERS):
            break
        runners.append(names)
        words = words[at + runner.operands :]
    return runners, words


def _equivalents(runners: list[tuple[str, ...]], words: list[Word]) -> Iterator[tuple[Word, ...]]:
    for start in range(len(runners) + 1):
        yield (*(Word(name, name, False) for names in runners[start:] for name in names), *words)
        if start < len(runners) and not programs.RUNNERS[runners[start]].is_transparent:
            return


def _activates(words: Sequence[Word], paths: Sequence[NamedPath], workspace: Workspace) -> bool:
    if len(words) != 2 or words[0].text not in ("source", ".") or words[1].expands or len(paths) != 1:
        return False
    return all(
        place
        and workspace.holds(place)
        and place.parts[-2:] in (("bin", "activate"), ("Scripts", "activate"))
        and "".join(place.parts[-3:-2]) in programs.VIRTUAL_ENVIRONMENTS
        for place in paths[0].places
    )


def _places(word: Word, folders: Folders, workspace: Workspace) -> Folders:
    """The word may be a path, or hold one: after `=`, or after a short option."""
    texts = [word.text]
    if "=" in word.text and (word.text.startswith("-") or not re.search(r"\s", word.text)):
        texts.append(word.text.partition("=")[2])
    if glued := re.match(r"-[A-Za-z0-9]+([/~.].*)", word.text):
        texts.append(glued[1])
    if word.expands and any(map(globs.may_climb, texts)):
        return (None,)
    return tuple(place for text in texts for each in _inside(text, folders) for place in workspace.through_links(each))


def _inside(path: str, folders: Folders) -> Folders:
    return tuple(located(path, folder) for folder in folders)


def _union(*sets: Folders) -> Folders:
    found = tuple(dict.fromkeys(folder for folders in sets for folder in folders))
    return found if len(found) <= _MOST_FOLDERS else (None,)


def _begins(words: Sequence[Word], run: Sequence[str]) -> bool:
    return [None if word.expands else word.text for word in words[: len(run)]] == list(run)
