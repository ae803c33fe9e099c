"""`plangate doctor`. A check is left out only when one that it depends on has failed."""

import os
import tempfile
import textwrap
from collections.abc import Callable
from functools import partial

import click
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connection

from plangate.cli.database import load_django, reach_database
from plangate.home import SECRET_KEY_FILE, StartError, home
from plangate.monitoring import Caution
from plangate.monitoring.passwords import without_passwords

_MARGIN = 22


class _Report:
    def __init__(self) -> None:
        self.passed: set[str] = set()
        self.failures = 0

    def check(self, name: str, find: Callable[[], str], *needs: str) -> None:
        if lacking := [need for need in needs if need not in self.passed]:
            return _say("skipped", name, f"Mend the {lacking[0]} first.")
        try:
            _say("ok", name, find())
            self.passed.add(name)
        except Caution as caution:
            _say("warning", name, str(caution))
            self.passed.add(name)
        except Exception as error:  # whatever one check meets, the others must still run
            _say("FAILED", name, _explained(error))
            self.failures += 1


@click.command()
def doctor() -> None:
    """Check the database, broker, key, seals, policy and migrations. Changes nothing. Exits 1 if any is wrong."""
    report = _Report()
    report.check("data folder", _data_folder)
    with tempfile.TemporaryDirectory() as stand_in:
        # Loading the settings would make the folder and the secret key.
        if "data folder" not in report.passed:
            os.environ["PLANGATE_HOME"] = stand_in
        if not (home() / SECRET_KEY_FILE).exists() and not os.environ.get("PLANGATE_SECRET_KEY"):
            os.environ["PLANGATE_SECRET_KEY"] = "unused"  # noqa: S105
        report.check("settings", _settings)
        if "settings" in report.passed:
            _examine(report)
    raise SystemExit(1 if report.failures else 0)


def _examine(report: _Report) -> None:
    from django.conf import settings

    from plangate.monitoring import checks

    def database() -> str:
        reach_database()
        return checks.database()

    report.check("disk", checks.disk, "data folder")
    report.check("database", database)
    if connection.vendor == "postgresql":
        report.check("listen", checks.listening, "database")
    report.check("migrations", checks.migrations, "database")
    report.check("key", partial(checks.key, has_tables="migrations" in report.passed), "data folder")
    report.check("seals", checks.seals, "database", "migrations", "key")
    report.check("policy", checks.policy, "database", "migrations")
    report.check("passkeys", checks.passkeys, "database", "migrations")
    if settings.PLANGATE_SLACK:
        report.check("slack", checks.slack_app)
    report.check("broker", checks.message_broker)
    report.check("work", checks.work, "database", "migrations")


def _data_folder() -> str:
    if not home().is_dir():
        raise StartError(f"{home()} does not exist. Set PLANGATE_HOME, or let `plangate serve` make it.")
    if not os.access(home(), os.R_OK | os.W_OK | os.X_OK):
        raise StartError(f"{home()} cannot be written. Run this as the user that Plangate runs as.")
    return str(home())


def _settings() -> str:
    load_django()
    from django.conf import settings

    return f"The public address is {settings.PLANGATE_URL}"


def _explained(error: Exception) -> str:
    if isinstance(error, StartError | ImproperlyConfigured):
        return str(error)
    cause = " ".join(str(error).split()).rstrip(".")
    if isinstance(error, Error):
        return f"{cause}\nSee that the database is running, and that DATABASE_URL is right."
    return f"{type(error).__name__}: {cause}."


def _say(verdict: str, name: str, text: str) -> None:
    lines = textwrap.indent(without_passwords(text), " " * _MARGIN).lstrip()
    click.echo(f"{verdict:<9}{name}".ljust(_MARGIN) + lines)
