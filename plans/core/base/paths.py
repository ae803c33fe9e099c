"""Whether a path or a URL lies inside another, going by its spelling alone. `Workspace` adds folders and links.

Programs disagree on what `%2e%2e`, `..;` or a backslash means. A spelling that one of them could read as a step
upward has no place, and so is inside nothing.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

LONGEST = 8192
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")  # as coding assistants name them
PATCH_TOOL = "apply_patch"  # Codex's, whose text names the files that it changes
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+)://(?P<host>[a-z0-9._-]*|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<path>/[^?#\\]*)?(?P<rest>[?#].*)?",
    re.IGNORECASE | re.ASCII,
)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}
_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_NOT_RELATIVE = re.compile(r"[/\\~$%\s]|[^/]*:")  # a root, a home, a variable, a scheme, a drive or a host
_SUBSTITUTION = re.compile(r"\$[({]|`")
_MOST_DECODINGS = 4


class Place(NamedTuple):
    """`anchor` is `/`, `~/`, a drive, a URL's origin, or empty for a relative path."""

    anchor: str
    parts: tuple[str, ...]

    def __str__(self) -> str:
        return self.anchor + "/".join(self.parts) or "."

    def is_in(self, root: "Place") -> bool:
        return self.anchor == root.anchor and self.parts[: len(root.parts)] == root.parts


HERE = Place("", ())


def place(text: str) -> Place | None:
    """Where the text leads, with `.` and `..` resolved, or None if that depends on who reads it."""
    if not 0 < len(text) <= LONGEST or not text.isprintable() or not (split := _split(text)):
        return None
    anchor, segments = split
    parts: list[str] = []
    climbs = ".." in segments
    for segment in segments:
        if segment == "..":
            if not parts:
                return None
            parts.pop()
        elif segment not in ("", "."):
            if _is_disguised(segment, climbs):
                return None
            parts.append(segment)
    if climbs and "://" in anchor and "" in segments[:-1]:  # only some servers take `//` for one slash
        return None
    if not anchor and parts and _NOT_RELATIVE.match(_decoded(parts[0]) or "/"):
        return None
    return Place(anchor, tuple(parts))


def located(path: str, folder: Place | None) -> Place | None:
    """Where a path leads that a shell hands to the system as it is, so that nothing in it is decoded."""
    if folder and folder.anchor[1:] == ":/":
        path = path.replace("\\", "/")
    if _DRIVE.match(path):
        folder, path = Place(f"{path[0].upper()}:/", ()), path[3:].replace("\\", "/")
    elif path.startswith(("/", "~")):
        top, _, path = path.partition("/")
        folder = Place(f"{top}/", ()) if top in ("", "~") else None
    if folder is None:
        return None
    parts = list(folder.parts)
    for segment in path.split("/"):
        if segment == "..":
            if not parts and folder.anchor != "/":
                return None
            del parts[-1:]
        elif segment not in ("", "."):
            parts.append(segment)
    return Place(folder.anchor, tuple(parts))


def is_relative(text: str) -> bool:
    return bool(text) and not _NOT_RELATIVE.match(_decoded(text.partition("/")[0] or "/") or "/")


def is_root(text: str) -> bool:
    """Whether other places can be said to be under this one. A URL's query would be ignored, so it may have none."""
    url = _URL.fullmatch(text)
    return place(text) is not None and not (url and url["rest"])


def common_root(texts: Iterable[str]) -> str | None:
    """The deepest place that holds them all, if they share more than the top of a disk."""
    places = [place(text) for text in texts]
    known = [each for each in places if each]
    if len(known) < len(places) or len({each.anchor for each in known}) != 1:
        return None
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*(each.parts for each in known), strict=False))
    root = Place(known[0].anchor, tuple(names[0] for names in shared))
    return str(root) if root.parts or "://" in root.anchor else None


def _split(text: str) -> tuple[str, list[str]] | None:
    if url := _URL.fullmatch(text):
        scheme, port = url["scheme"].lower(), url["port"] and int(url["port"])
        if not url["host"] and scheme != "file":  # a browser would take the host from the path
            return None
        origin = f"{scheme}://{url['host'].lower()}{'' if port in (None, _PORTS.get(scheme)) else f':{port}'}/"
        return origin, (url["path"] or "/").split("/")[1:]
    if _DRIVE.match(text):
        return f"{text[0].upper()}:/", re.split(r"[/\\]", text[3:])
    if text.startswith(("//", "/\\")):  # a host follows
        return None
    if text.startswith(("/", "~/")) or text == "~":
        top, _, rest = text.partition("/")
        return f"{top}/", rest.split("/")
    return None if _NOT_RELATIVE.match(text) else ("", text.split("/"))


def _is_disguised(segment: str, climbs: bool) -> bool:
    """Whether it could be read as `..` or, in a path that `climbs`, as anything but one name."""
    plain = _decoded(segment)
    if plain is None or not plain.isprintable() or _SUBSTITUTION.search(plain):
        return True
    names = [re.split(r"[;?#]", name)[0].replace(" ", "") for name in re.split(r"[/\\]", plain)]
    if any(len(name) > 1 and not name.strip(".") for name in names):
        return True
    return climbs and (len(names) > 1 or names[0] in ("", ".") or any(mark in plain for mark in "$*?#"))


def _decoded(segment: str) -> str | None:
    for _ in range(_MOST_DECODINGS):
        try:
            plain = unicodedata.normalize("NFKC", unquote(segment, errors="strict"))
        except UnicodeDecodeError:  # such as an overlong spelling of a dot
            return None
        if plain == segment:
            return None if re.search(r"%u[0-9a-f]{4}", plain, re.IGNORECASE) else plain
        segment = plain
    return None


def patched_files(patch: str) -> list[str]:
    """Those that a patch in Codex's form adds, changes, moves or deletes."""
    marked = (line.strip().partition(":") for line in patch.split("\n"))
    marks = ("*** Add File", "*** Update File", "*** Delete File", "*** Move to")
    return [path.strip() for mark, _, path in marked if mark in marks]
