"""Making a backup, while servers go on writing."""

from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.db.models import Model
from django.utils import timezone

from ledger import private_files
from ledger.db.transactions import snapshot
from ledger.keys import signer
from ledger.models import Event
from ledger.seals import seal_file
from plangate.backup import archive, tables
from plangate.backup.archive import BackupError, Manifest, Table
from plangate.schema import Schema


def create(path: Path) -> Manifest:
    """The order matters. No seal may be later than the rows, and no row later than the key."""
    if path.exists():
        raise BackupError(f"{path} exists. Choose another name: a backup is never overwritten.")
    if "ledger" not in Schema().reached or not Event.objects.exists():
        raise BackupError("There is nothing to back up. Are PLANGATE_HOME and DATABASE_URL set as for the server?")
    with private_files.replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as zipped:
        with zipped.open(archive.SEALS, "w", force_zip64=True) as seals:
            _copy_seals(seals)
        manifest = _write_tables(zipped)
        zipped.writestr(archive.LEDGER_KEY, signer().as_file())
        zipped.writestr(archive.SECRET_KEY, settings.SECRET_KEY)
        zipped.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _copy_seals(target: IO[bytes]) -> None:
    if seal_file().exists():
        with seal_file().open("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    return  # it is being written
                target.write(line)


def _write_tables(zipped: ZipFile) -> Manifest:
    made_at = timezone.now()
    with snapshot():
        migrations = {app: name for app, name in Schema().reached.items() if app not in tables.DISPOSABLE_APPS}
        written = {name: _write(zipped, model) for name, model in tables.models_at(migrations).items()}
    release = version("plangate")
    return Manifest(format=archive.FORMAT, release=release, made_at=made_at, migrations=migrations, tables=written)


def _write(zipped: ZipFile, model: type[Model]) -> Table:
    with zipped.open(archive.member(model._meta.db_table), "w", force_zip64=True) as file:
        rows = tables.dump(model, file)
    columns = list(tables.columns(model))
    return Table(columns=columns, rows=rows, last_id=tables.last_id(model))
