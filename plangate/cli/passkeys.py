from typing import TYPE_CHECKING

import click

from plangate.cli.database import set_up
from plangate.cli.users import named

if TYPE_CHECKING:
    from accounts.models import Passkey


@click.group()
def passkey() -> None:
    """List, confirm and remove people's passkeys."""


@passkey.command("list")
def list_() -> None:
    """Print each passkey's owner and code, and whether it is confirmed."""
    set_up()
    from accounts.models import Passkey

    found = Passkey.objects.filter(removed_at=None).select_related("user").order_by("user__name", "pk")
    for key in found:
        through = f", through {', '.join(key.vouchers)}" if key.vouchers else ""
        state = "confirmed" if key.counts else "not confirmed"
        click.echo(f"{key.user.name} {key}  {state}, added {key.created_at:%Y-%m-%d %H:%M} UTC{through}")
    if not found:
        click.echo("Nobody has a passkey. People add them on their account page.", err=True)


@passkey.command()
@click.argument("name")
@click.argument("code")
def confirm(name: str, code: str) -> None:
    """Let a passkey count for the rules that ask for one. Get its CODE from its owner."""
    set_up()
    from accounts.passkeys import keys

    keys.confirm(key := _find(name, code), None)
    click.echo(f"The passkey {key} of {name} is confirmed.")


@passkey.command()
@click.argument("name")
@click.argument("code")
def remove(name: str, code: str) -> None:
    """Remove a passkey. Its unused approvals then count as made on the page."""
    set_up()
    from accounts.passkeys import keys

    keys.remove(None, key := _find(name, code))
    click.echo(f"The passkey {key} of {name} is removed.")


@passkey.command()
def export() -> None:
    """Print every public key that was ever confirmed, for `plangate verify --people`. Keep it elsewhere."""
    set_up()
    from accounts.models import Passkey

    for key in Passkey.objects.filter(confirmed_at__isnull=False).select_related("user").order_by("user__name", "pk"):
        click.echo(key.line + (f", removed {key.removed_at:%Y-%m-%d}" if key.removed_at else ""))


def _find(name: str, code: str) -> "Passkey":
    if key := named(name).passkeys.filter(fingerprint=code.strip().lower(), removed_at=None).first():
        return key
    raise click.ClickException(f"{name} has no passkey with the code '{code}'. See `plangate passkey list`.")
