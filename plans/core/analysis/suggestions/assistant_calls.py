"""Suggestions for a coding assistant: commands in its project, edits and reads under a folder, pages of a host."""

import ipaddress
import shlex
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from plans.core.analysis.suggestions import tables
from plans.core.analysis.suggestions.commands import beginning_of
from plans.core.analysis.suggestions.wanted import Wanted
from plans.core.base import paths
from plans.core.base.paths import Place
from plans.core.base.shell import Command
from plans.core.base.workspace import Workspace, can_be_project

_ANY = {"any": True}


def of_plan(workspace: Workspace) -> list[Wanted]:
    """The edits that carry an approved plan out, which are for its conversation."""
    return _edits(tables.EDITORS, workspace.project, may_stand=False) if workspace.project else []


def of_call(tool: str, args: Mapping[str, Any], workspace: Workspace) -> list[Wanted] | None:
    """None if it is none of the assistants' tools for files and pages."""
    if tool == paths.PATCH_TOOL:
        patch = str(args.get("command"))
        named = [] if "*** Delete File:" in patch else paths.patched_files(patch)
        return _of_edit({tool: "command"}, named, workspace)
    if tool in tables.EDITORS:
        return _of_edit(tables.EDITORS, [str(args.get(tables.EDITORS[tool]))], workspace)
    if argument := (tables.READERS | tables.OTHER_READERS).get(tool):
        folder = _folder_to_read(workspace.places(str(args.get(argument, "."))), is_file=tool != "Grep")
        return _reads(folder, {tool: argument}) if folder else []
    return _of_page(tool, str(args.get("url"))) if tool == "WebFetch" else None


def of_commands(tool: str, argument: str, line: str, stopped: Sequence[Command], workspace: Workspace) -> list[Wanted]:
    """One for each command that needs a person, so that each can be revoked alone. Empty if any must go on asking."""
    found = []
    for command in (each for each in stopped if not each.activates_environment):
        outside = command.places_outside(workspace.root)
        if command.only_reads:
            folder = _folder_to_read(outside, is_file=False)
            if folder is None:
                return []
            found += _reads(folder, line=(tool, argument))
        elif beginning := beginning_of(command):
            bound = {"equals": line} if beginning.is_whole else {"commands": [shlex.join(beginning.words)]}
            is_elsewhere = outside or not all(map(workspace.holds, _program_places(command, workspace)))
            holds_others = beginning.is_whole and len(stopped) > 1
            may_stand = beginning.may_stand and not (is_elsewhere or holds_others)
            found.append(_wanted(tool, argument, bound, may_stand=may_stand))
        else:
            return []
    return found


def _program_places(command: Command, workspace: Workspace) -> list[Place | None]:
    return workspace.through_links(paths.located(command.program, command.folders[0])) if "/" in command.program else []


def _of_edit(tools: Mapping[str, str], named: Sequence[str], workspace: Workspace) -> list[Wanted]:
    places = [place for path in named for place in workspace.places(path)]
    if places and workspace.project and all(map(workspace.holds, places)):
        return _edits(tools, workspace.project, may_stand=True)
    folder = _shared_folder(places, is_file=True)
    is_fit = folder and tables.PROGRAM_FOLDERS.isdisjoint(folder.parts)
    return _edits(tools, str(folder), may_stand=False) if is_fit else []


def _edits(tools: Mapping[str, str], folder: str, *, may_stand: bool) -> list[Wanted]:
    return [_wanted(tool, argument, {"under": folder}, may_stand=may_stand) for tool, argument in tools.items()]


def _folder_to_read(places: Sequence[Place | None], *, is_file: bool) -> str | None:
    folder = _shared_folder(places, is_file=is_file)
    return str(folder) if folder else None


def _reads(
    folder: str, own: Mapping[str, str] | None = None, line: tuple[str, str] = (tables.SHELL, "command")
) -> list[Wanted]:
    # Anyone may put anything into a folder for temporary files.
    may_stand = not (folder + "/").startswith("/tmp/")  # noqa: S108
    tools = {**(own or {}), **tables.READERS}
    by_tool = [_wanted(tool, argument, {"under": folder}, may_stand=may_stand) for tool, argument in tools.items()]
    return [*by_tool, _wanted(*line, {"reads_under": folder}, may_stand=may_stand)]


def _shared_folder(places: Sequence[Place | None], *, is_file: bool) -> Place | None:
    """The folder that holds them all, unless it is a home, is hidden or is the system's."""
    if not places or None in places:
        return None
    folders = [_folder_of(place, is_file=is_file) for place in places if place]
    root = paths.common_root(map(str, folders))
    folder = paths.place(root) if root and can_be_project(root) else None
    if folder is None or folder.parts[0].lower() in tables.SYSTEM_FOLDERS:
        return None
    return None if any(part.startswith(".") or part in ("Library", "AppData") for part in folder.parts) else folder


def _folder_of(place: Place, *, is_file: bool) -> Place:
    """Only its spelling says whether a path is a file's."""
    parts = place.parts[:-1] if is_file or "." in "".join(place.parts[-1:])[1:] else place.parts
    end = next((at for at, part in enumerate(parts) if set(part) & set("*?[{")), len(parts))
    return Place(place.anchor, parts[:end])


def _of_page(tool: str, url: str) -> list[Wanted]:
    place = paths.place(url)
    if not (place and place.anchor.startswith(("http://", "https://"))) or _is_internal(place.anchor):
        return []
    return [_wanted(tool, "url", {"under": place.anchor}, may_stand=False)]


def _is_internal(origin: str) -> bool:
    """Such as the address at which a cloud's machine is given its credentials."""
    host = urlsplit(origin).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        last = host.rstrip(".").rpartition(".")[2]
        return host != "localhost" and (last in (host, "internal") or not last[:1].isalpha())
    return not (address.is_global or address.is_loopback)


def _wanted(tool: str, argument: str, bound: Mapping[str, Any], *, may_stand: bool) -> Wanted:
    free = dict.fromkeys(tables.FREE_ARGUMENTS.get(tool, "timeout").split(), _ANY)
    return Wanted(tool, {argument: bound, **free}, may_stand)
