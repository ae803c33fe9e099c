"""Restoring the data folder's files. They go in before the rows, so that no ledger is ever without its key."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from django.conf import settings
from django.utils import timezone

from ledger import private_files
from ledger.keys import Signer
from ledger.seals import seal_file
from plangate.backup import archive
from plangate.backup.archive import BackupError
from plangate.home import SECRET_KEY_FILE


@contextmanager
def files_from(zipped: ZipFile) -> Iterator[Path | None]:
    """Put the files in place, and undo that if the block fails. Gives where the folder's own seals now are."""
    home: Path = settings.PLANGATE_HOME
    with TemporaryDirectory(dir=home, prefix="restoring-") as name, ExitStack() as undo:
        staging = Path(name)
        for member in (archive.LEDGER_KEY, archive.SECRET_KEY, archive.SEALS):
            with zipped.open(member) as source, private_files.replacing(staging / member) as target:
                shutil.copyfileobj(source, target)

        def swap(member: str, path: Path, keep_as: Path) -> None:
            if path.exists():
                undo.callback(path.rename(keep_as).replace, path)
            (staging / member).rename(path)
            undo.callback(path.unlink)

        if not _has_later_key(Signer.read(staging / archive.LEDGER_KEY)):
            swap(archive.LEDGER_KEY, settings.LEDGER_KEY_FILE, staging / "old ledger key")
        swap(archive.SECRET_KEY, home / SECRET_KEY_FILE, staging / "old secret key")
        # Seals that are later than the backup would fail every verification, and are the only record of what was lost.
        old_seals = home / f"seals-before-{timezone.now():%Y%m%dT%H%M%S.%fZ}.jsonl"
        swap(archive.SEALS, seal_file(), old_seals)
        private_files.sync_folder(home)
        yield old_seals if old_seals.exists() else None
        undo.pop_all()


def _has_later_key(restored: Signer) -> bool:
    """Whether the folder holds the backup's key or one that succeeded it. Any but a forerunner is refused."""
    path: Path = settings.LEDGER_KEY_FILE
    if not path.exists():
        return False
    present = Signer.read(path)
    if restored.public.id in present.keyring.keys:
        return True
    if present.public.id in restored.keyring.keys:
        return False
    raise BackupError(f"{path} is the signing key of another ledger. Set PLANGATE_HOME to an empty folder.")
