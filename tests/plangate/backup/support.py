"""Installations for restoring into, and a look inside backups."""

import json
from contextlib import contextmanager
from zipfile import ZipFile

from tests.support.server import Server


@contextmanager
def unused(home, database_url=None, env=None):
    """An installation on which no command has run, not even `migrate`."""
    home.mkdir(exist_ok=True)
    server = Server(home, env={**({"DATABASE_URL": database_url} if database_url else {}), **(env or {})})
    try:
        yield server
    finally:
        server.kill()


def members(backup):
    with ZipFile(backup) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def altered(backup, path, change):
    """A copy whose checksums are right, after `change` has had the members and the manifest."""
    files = members(backup)
    manifest = json.loads(files["manifest.json"])
    change(files, manifest)
    with ZipFile(path, "w") as archive:
        for name, content in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path
