"""Commands on the ledger."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import click

from ledger.keyring import PublicKey
from ledger.signed_report import is_report, verify_report
from ledger.verify_export import verify_export
from plangate.cli.database import set_up

PROGRESS_EVERY = 20_000


@click.command()
@click.argument("export", type=click.File("rb"), required=False)
@click.option("--key", metavar="BASE64", help="The public key to trust, for an export.")
@click.option(
    "--seals",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Hold the database against this copy of the seals.",
)
@click.option("--people", type=click.File("rb"), help="People's public keys. Only approvals that they signed count.")
@click.option("--allow-unsigned", is_flag=True, help="With --people: count the other approvals too, and list them.")
def verify(
    export: BinaryIO | None, key: str | None, seals: Path | None, people: BinaryIO | None, allow_unsigned: bool
) -> None:
    """Verify the database, or an export or a report offline. Exits 1 and names the first bad event."""
    if (people and not export) or (allow_unsigned and not people):
        raise click.ClickException("--people goes with an export, and --allow-unsigned with --people.")
    if export is None and key is None:
        _verify_database(seals)
    elif export and key and not seals:
        _verify_export(export, key, people, allow_unsigned=allow_unsigned)
    else:
        raise click.ClickException("Give an export together with --key, or neither. `plangate key show` prints a key.")


@click.command()
@click.argument("stream", metavar="PLAN_ID")
@click.option("--tree", is_flag=True, help="With every plan of its tree: its root, and all that was delegated.")
def export(stream: str, tree: bool) -> None:
    """Print a plan's export. `system` is the stream of users, tokens and policies."""
    set_up()
    from audit.downloads import tree_export
    from ledger import export
    from ledger.models import Stream
    from plans.models import Plan

    if not (found := Stream.objects.filter(name=stream).first()):
        raise click.ClickException(f"There is no plan '{stream}'.")
    plan = Plan.objects.filter(plan_id=stream).first() if tree else None
    for lines in tree_export(plan.tree()) if plan else export.export(found):
        click.echo(lines, nl=False)


@click.command()
@click.argument("plan_id")
def report(plan_id: str) -> None:
    """Print a plan's report: one signed HTML file, for an auditor."""
    set_up()
    from audit.reports.plan_report import plan_report
    from plans.models import Plan

    if not (plan := Plan.objects.filter(plan_id=plan_id).first()):
        raise click.ClickException(f"There is no plan '{plan_id}'.")
    click.echo(plan_report(plan, Plan.objects.all()).encode(), nl=False)  # as bytes, which is what was signed


@click.command()
def seal() -> None:
    """Seal the streams that have moved. A running server does so every minute."""
    set_up()
    from ledger import seals

    click.echo(f"Streams sealed: {seals.seal():,}. Keep a copy of {seals.seal_file()} elsewhere.")


@click.group()
def key() -> None:
    """Show or rotate the key that signs the ledger."""


@key.command()
def show() -> None:
    """Print the public key, in base64."""
    set_up()
    from ledger.keys import signer

    click.echo(signer().public.text)


@key.command()
def rotate() -> None:
    """Sign with a new key from now on. Servers on this data folder follow at once."""
    set_up()
    from django.conf import settings

    from ledger import rotation

    click.echo(f"The public key is now {rotation.rotate().public.text}")
    click.echo(f"Back up {settings.LEDGER_KEY_FILE}, and copy it to every host that has its own data folder.")


def _verify_export(file: BinaryIO, key: str, people_file: BinaryIO | None, *, allow_unsigned: bool) -> None:
    from plangate.cli.account import account
    from plans.core.verify.allowed_calls import AllowedCalls, check_shared, unchecked_bounds
    from plans.core.verify.authority import People
    from plans.core.verify.people_keys import read_people

    try:
        trusted = PublicKey(key.strip())
    except ValueError:
        raise click.ClickException("--key is not an Ed25519 public key: 32 bytes, in base64.") from None
    try:
        people = People(read_people(people_file.read().decode("utf-8-sig")), allow_unsigned) if people_file else None
    except UnicodeDecodeError:
        raise click.ClickException("--people is not text in UTF-8. Save it as that.") from None
    except ValueError as error:
        raise click.ClickException(f"--people is not a file of people's keys: {error}") from None
    lines: Iterable[bytes] = itertools.chain([start := file.readline()], file)
    if is_report(start):
        lines = verify_report(start + file.read(), trusted)
        click.echo(f"The report is as the holder of the key {trusted.id} signed it.")
        if not lines and people:
            raise click.ClickException("This report holds no export, so --people has nothing to check.")
        if not lines:
            return
    chains, made_at, links = verify_export(lines, trusted, _progress(""), lambda: AllowedCalls(people))
    allowed = check_shared(chains)
    if people and not allow_unsigned and (blank := next((chain for chain in chains if chain.purged), None)):
        raise click.ClickException(f"{blank.stream} was purged, so nothing shows who approved its calls.")
    click.echo(f"The export of {chains[0].stream}, made at {made_at}, is intact.")
    if len(chains) > 1:
        click.echo(f"Plans in its tree: {len(chains):,}. Links between a step and its child that hold: {links:,}.")
    events, purged = sum(chain.seq - 1 for chain in chains), sum(chain.purged for chain in chains)
    click.echo(_counts(events, purged, sum(chain.calls.checked for chain in chains), allowed))
    found = {str(chain.stream): chain.check.authority for chain in chains if isinstance(chain.check, AllowedCalls)}
    if purged:
        click.echo("Nothing can be said of the approvals in purged events.")
    for line in (*unchecked_bounds(chains), *account(found, has_people=people is not None)):
        click.echo(line)
    click.echo(f"Checked against the server's key {trusted.id}. The export ends with the hash {chains[0].head}.")


def _verify_database(seals: Path | None) -> None:
    set_up()
    from django.db.models import Sum

    from ledger.models import Stream
    from plangate.cli.account import unapproved_calls
    from plans.core.verify.allowed_calls import AllowedCalls
    from plans.queries.verify_ledger import verify_ledger

    expected = Stream.objects.aggregate(events=Sum("seq", default=0))["events"]
    unapproved = Counter[str]()

    def new_check() -> AllowedCalls:
        check = AllowedCalls()
        check.authority.unapproved = unapproved  # one count for all the streams
        return check

    totals = verify_ledger(seals, _progress(f" of {expected:,}"), new_check)
    click.echo(f"The ledger is intact. Streams: {totals.streams:,}. Seals: {totals.seals:,}.")
    click.echo(_counts(totals.events, totals.purged, totals.gated_attempts, totals.allowed_attempts))
    for line in unapproved_calls(unapproved):
        click.echo(line)
    if totals.events and not totals.seals:
        click.echo("With no seal, a stream that was deleted or rolled back would not show. Run `plangate seal`.")


def _counts(events: int, purged: int, gated: int, allowed: int) -> str:
    counts = f"Events: {events:,}. Purged: {purged:,}. Gated attempts that ran as approved: {gated:,}."
    return counts + (f" Attempts that stayed inside an allowance: {allowed:,}." if allowed else "")


def _progress(out_of: str) -> Callable[[], None]:
    """Plain lines, which also read well in a scheduled job's log."""
    numbers = itertools.count(1)

    def on_event() -> None:
        if (done := next(numbers)) % PROGRESS_EVERY == 0:
            click.echo(f"Verified {done:,}{out_of} events", err=True)

    return on_event
