"""The symbolic links that a call would follow. Plangate reads paths by their spelling, and cannot see this disk."""

import glob
import os
import re
import shlex
from contextlib import suppress
from itertools import islice

from plangate_client._hooks import Json

_MOST_FOLDERS, _MOST_WORDS, _MOST_MATCHES, _MOST_TARGETS = 8, 1000, 5000, 20
_PATCHED = re.compile(r"^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.+)$", re.MULTILINE)

# `pathlib` would resolve `..` and links in one step, and this compares the two.
# ruff: noqa: PTH112, PTH118, PTH207


def links_in(event: dict[str, Json]) -> dict[str, list[str]]:
    """For each path that the call may name and that leads elsewhere than it says, where it leads."""
    cwd, args = event.get("cwd"), event.get("tool_input")
    if not (isinstance(cwd, str) and os.path.isdir(cwd) and isinstance(args, dict)):
        return {}
    words, folders = _words(args), [cwd]
    for word in words:  # the line may `cd` to any folder that it names
        inside = (os.path.join(folder, word) for folder in folders)
        folders += [each for each in inside if os.path.isdir(each)][: _MOST_FOLDERS - len(folders)]
    # The project itself may be reached through a link, which leads nowhere else.
    top, found = os.path.realpath(cwd), dict[str, list[str]]()
    for path in dict.fromkeys(os.path.join(folder, word) for folder in folders for word in words):
        with suppress(OSError, ValueError):
            matches = dict.fromkeys([path, *islice(glob.iglob(path), _MOST_MATCHES)])
            reals = {each: os.path.realpath(each) for each in matches}
            spelt = {each: cwd + real[len(top) :] if _is_in(real, top) else real for each, real in reals.items()}
            if targets := {real for each, real in spelt.items() if os.path.normpath(each) != os.path.normpath(real)}:
                furthest_first = sorted(targets, key=lambda target: (_is_in(target, cwd), target))
                found.setdefault(os.path.normpath(path), []).extend(furthest_first[:_MOST_TARGETS])
    return {path: list(dict.fromkeys(targets)) for path, targets in found.items()}


def _words(args: dict[str, Json]) -> list[str]:
    words = [args[name] for name in ("file_path", "notebook_path", "path") if isinstance(args.get(name), str)]
    if isinstance(line := args.get("command"), str):
        words += [path.strip() for path in _PATCHED.findall(line)]
        if not line.lstrip().startswith("*** Begin Patch"):
            words += _split(line)
    words += [word.partition("=")[2] for word in words if word.startswith("-")]
    return [word for word in dict.fromkeys(words) if word and "\n" not in word and "\0" not in word][:_MOST_WORDS]


def _split(line: str) -> list[str]:
    """A quote in a comment or a here-document misleads the lexer, so the line is also split with no regard to them."""
    lexer, words = shlex.shlex(line, posix=True, punctuation_chars=True), list[str]()
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        words.extend(lexer)
    return words + re.split(r"""[\s;|&()'"]+""", line)


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)
