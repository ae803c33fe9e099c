from typing import Any

import click
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import OperationalError

from ledger.errors import Broken
from plangate.cli import backup, database, doctor, documents, halts, ledger, passkeys, policy, purge, serve, users
from plangate.home import StartError
from plangate.monitoring.passwords import without_passwords


class Commands(click.Group):
    """Turns each expected error into one line and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (StartError, Broken, ImproperlyConfigured) as error:
            raise click.ClickException(str(error)) from None
        except ValidationError as error:
            raise click.ClickException(" ".join(error.messages)) from None
        except OperationalError as error:
            cause = without_passwords(" ".join(str(error).split()))
            raise click.ClickException(f"The database cannot be used: {cause}") from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="plangate")
def plangate() -> None:
    """Review the plans that AI agents propose, approve risky steps, and audit every replan."""


for command in (
    serve.serve,
    serve.worker,
    database.migrate,
    doctor.doctor,
    backup.backup,
    backup.restore,
    users.user,
    passkeys.passkey,
    halts.halt,
    policy.policy,
    documents.validate,
    documents.schema,
    ledger.verify,
    ledger.export,
    ledger.report,
    ledger.seal,
    ledger.key,
    purge.purge,
):
    plangate.add_command(command)
