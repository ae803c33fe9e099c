"""The backup file: a ZIP of a manifest, the data folder's keys and seals, and JSON Lines for each table.

Every later release must read this. Add to it, and change nothing without a new `format`.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import AwareDatetime, BaseModel, ValidationError

FORMAT = 1
MANIFEST = "manifest.json"
LEDGER_KEY = "ledger.key"
SECRET_KEY = "secret.key"  # noqa: S105
SEALS = "seals.jsonl"


class BackupError(Exception):
    """A backup cannot be made or restored, for a reason that fits on one line."""


class Table(BaseModel):
    columns: list[str]
    rows: int
    last_id: int | None


class _Header(BaseModel):
    format: int
    release: str


class Manifest(_Header):
    made_at: AwareDatetime
    migrations: dict[str, str]
    tables: dict[str, Table]


def member(table: str) -> str:
    return f"tables/{table}.jsonl"


@contextmanager
def checked(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Open a backup, having read all of it against its checksums."""
    with _as_damage(path):
        archive = ZipFile(path)
    with archive:
        with _as_damage(path):
            manifest = _manifest(archive)
            expected = {LEDGER_KEY, SECRET_KEY, SEALS, *map(member, manifest.tables)}
            if missing := sorted(expected - set(archive.namelist())):
                raise BadZipFile(f"{missing[0]} is missing")
            if damaged := archive.testzip():
                raise BadZipFile(f"{damaged} does not match its checksum")
        yield archive, manifest


def _manifest(archive: ZipFile) -> Manifest:
    try:
        text = archive.read(MANIFEST)
        header = _Header.model_validate_json(text)
        if header.format > FORMAT:
            raise too_new(header.release)
        return Manifest.model_validate_json(text)
    except (KeyError, ValidationError):
        raise BadZipFile(f"it has no usable {MANIFEST}") from None


def too_new(release: str) -> BackupError:
    return BackupError(f"Plangate {release} made this backup, and this release is older. Upgrade, and then restore it.")


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise BackupError(f"{path} is damaged, or is not a Plangate backup: {error}.") from None
