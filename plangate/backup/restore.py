"""Restoring a backup, wholly or not at all."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone
from filelock import FileLock

from accounts.reset import end_all_credentials
from approvals.notifications.slack.links import unlink_everyone
from ledger.append import RUNTIME, record, rfc3339
from ledger.errors import Broken
from ledger.models import Stream
from ledger.seals import verify_seals
from ledger.verify_database import Totals, stored_keyring, verify_database
from plangate.backup import archive, database, folder, tables
from plangate.backup.archive import BackupError
from plans.core.verify.allowed_calls import AllowedCalls
from plans.models import Attempt, Gate, SpotCheck, Trigger
from plans.runtime.actions.restore_backup import hold_unfinished

# More than any installation can give out.
_IDS_A_SECOND = 10_000


@dataclass(frozen=True)
class Restored:
    made_at: datetime
    verified: Totals | None
    held_plans: int
    old_seals: Path | None


def restore(path: Path, *, source_stopped: bool, verify: bool) -> Restored:
    with archive.checked(path) as (zipped, manifest), FileLock(settings.PLANGATE_HOME / "lock"):
        database.require_known(manifest)
        database.require_empty()
        with folder.files_from(zipped) as old_seals, database.emptied():
            database.fill(zipped, manifest)
            verified = _verify() if verify else None
            if source_stopped and old_seals and verify:
                _require_nothing_later(old_seals)
            Stream.objects.update(sealed=0)  # the rows may know of seals that were written after these were copied
            made_at = rfc3339(manifest.made_at)
            record("backup.restored", RUNTIME, made_at=made_at, source_stopped=source_stopped, verified=verify)
            held = 0 if source_stopped else _allow_for_lost_time(manifest.made_at)
    return Restored(manifest.made_at, verified, held, old_seals)


def _verify() -> Totals:
    try:
        return verify_database(new_check=AllowedCalls)
    except Broken as error:
        raise BackupError(f"The backup's ledger does not verify. {error} --no-verify restores it as it is.") from None


def _require_nothing_later(seals: Path) -> None:
    try:
        verify_seals(seals, stored_keyring())
    except Broken:
        raise BackupError(
            "The data folder's seals hold events that the backup lacks, so the source ran on after it was made. "
            "Make a new backup, or leave out --source-stopped."
        ) from None


def _allow_for_lost_time(made_at: datetime) -> int:
    """The source may have run on. Returns the number of plans that are held for that reason."""
    end_all_credentials()  # any may have been revoked or replaced since
    unlink_everyone()
    # An agent or a mail may still hold an id from the lost time, which must not come to mean something else.
    lost = max(timezone.now() - made_at, timedelta(minutes=1))
    for model in (Attempt, Gate, SpotCheck, Trigger):
        tables.set_last_id(model, (tables.last_id(model) or 0) + int(lost.total_seconds() * _IDS_A_SECOND))
    return hold_unfinished(made_at)
