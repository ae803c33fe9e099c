import shutil
import tempfile
from pathlib import Path

import click

from tests.drill import drill
from tests.drill.points import POINTS
from tests.drill.safeguards import REMOVALS
from tests.support.server import Server
from tests.support.services import Missing


@click.command()
@click.option("--setup", type=click.Choice(["embedded", "scaled"]), default="embedded", show_default=True)
@click.option("--kills", type=click.IntRange(1), default=100, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--without", type=click.Choice(list(REMOVALS)), help="Remove a safeguard. The drill should then fail.")
@click.option("--at", type=click.Choice([*POINTS, "call.after:charge"]), help="Kill only at this point.")
@click.option("--calm", is_flag=True, help="The bank never fails, and nobody rejects, edits or changes a call.")
def main(**options):
    """Crash Plangate again and again while it moves money, then compare the outside world with the ledger."""
    Server.forking = True  # or most of the time would go on importing, after each kill
    home = Path(tempfile.mkdtemp(prefix="plangate-drill-"))
    click.echo(f"The data and the log are in {home}, which is kept if the drill fails.")
    try:
        report = drill.run(home, say=click.echo, **options)
    except Missing as error:
        raise click.ClickException(str(error)) from None
    for name, figure in report.figures.items():
        click.echo(f"{name:<32}{figure:>6}")
    for check, violations in report.violations.items():
        click.echo(f"{'FAILED' if violations else 'ok':<8}{check.replace('_', ' ')}")
        for violation in violations:
            click.echo(f"        {violation}")
    if any(report.violations.values()):
        raise SystemExit(1)
    shutil.rmtree(home)


main()
