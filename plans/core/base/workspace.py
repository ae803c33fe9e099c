"""Where a call is made, which gives its relative paths their meaning. It is part of the call's preview."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from plans.core.base import paths
from plans.core.base.paths import Place

POWERSHELL = "PowerShell"
_POWERSHELL_TOOL = re.compile(r"(?:^|[._-])(?:powershell|pwsh)$", re.IGNORECASE)
_HOLD_HOMES = {"home", "users"}
_HOMES = {("root",), ("var", "root"), ("private", "var", "root")}


@dataclass(frozen=True)
class Workspace:
    """All of it is the asker's word. With no `folder`, a relative path stays relative."""

    folder: str | None = None
    project: str | None = None
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a path that the call names: where it leads
    shell: str | None = None  # the language of its lines, if that is not POSIX shell

    @classmethod
    def of(cls, call: Mapping[str, Any]) -> "Workspace":
        """Of a preview, or of an event that repeats one."""
        return cls(**call["workspace"]) if call.get("workspace") else NOWHERE

    def as_json(self) -> dict[str, Any]:
        parts = {"folder": self.folder, "project": self.project, "links": self.links, "shell": self.shell}
        return {name: part for name, part in parts.items() if part}

    @cached_property
    def start(self) -> Place | None:
        return absolute(self.folder) if self.folder else paths.HERE

    @cached_property
    def root(self) -> Place | None:
        """The project."""
        return absolute(self.project) if self.project else None

    @property
    def is_in_project(self) -> bool:
        return self.holds(self.start)

    @property
    def linked(self) -> list[tuple[str, str]]:
        return [(path, target) for path, targets in self.links.items() for target in targets]

    def holds(self, place: Place | None) -> bool:
        """Whether the place is certainly in the project."""
        return bool(place and self.root and place.is_in(self.root))

    def places(self, path: str) -> list[Place | None]:
        """Where a tool's path or URL may lead. None is a place that depends on who reads it."""
        if self.folder and paths.is_relative(path):
            return self.through_links(self.start and paths.place(f"{str(self.start).rstrip('/')}/{path}"))
        return self.through_links(paths.place(path))

    def through_links(self, place: Place | None) -> list[Place | None]:
        return [place, *(absolute(target) for target in self._links.get(place, ()))] if place else [None]

    def top_of(self, root: str) -> Place | None:
        """The place that a rule or a bound names. A relative one is in the project, wherever the call is made."""
        if self.folder and paths.is_relative(root):
            return self.root and paths.place(f"{self.root}/{root}")
        return paths.place(root)

    def is_under(self, path: str, root: str) -> bool:
        """Whether the path is `root`, or certainly inside it."""
        top = self.top_of(root)
        return all(place and top and place.is_in(top) for place in self.places(path))

    @cached_property
    def _links(self) -> dict[Place | None, Sequence[str]]:
        return {absolute(path): targets for path, targets in self.links.items()}


NOWHERE = Workspace()


def absolute(folder: str) -> Place | None:
    return None if folder.startswith("~") else paths.located(folder, None)


def shell_of(tool: str | None) -> str | None:
    """The language that a tool's name gives away. A policy could not be trusted to say it."""
    return POWERSHELL if _POWERSHELL_TOOL.search(tool or "") else None


def can_be_project(folder: str, home: str | None = None) -> bool:
    """It cannot be the top of a disk, a home folder or one that holds homes. `home` is the user's, if it is known."""
    place, own = absolute(folder), absolute(home) if home else None
    if place is None or (own and own.is_in(place)):
        return False
    parts = tuple(part.lower() for part in place.parts)
    if parts[:1] == ("mnt",) and len("".join(parts[1:2])) <= 1:  # a Windows disk, seen from Linux
        parts = parts[2:]
    is_home = parts in _HOMES or any(name in _HOLD_HOMES and len(parts) <= at + 2 for at, name in enumerate(parts[:2]))
    return bool(parts) and not is_home
