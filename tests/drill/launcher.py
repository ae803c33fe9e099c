"""The `plangate` command, with the drill's fault points, and perhaps without a safeguard."""

import os
from functools import cache
from pathlib import Path

import django

from plangate.cli import main
from tests.drill import points
from tests.drill.safeguards import REMOVALS


@cache
def _tamper():
    home = Path(os.environ["PLANGATE_HOME"])
    points.install(home / "armed")
    points.duplicate_messages(home / "duplicates")
    if name := os.environ.get("DRILL_WITHOUT"):
        REMOVALS[name]()


def _set_up(*args, set_up=django.setup, **options):
    set_up(*args, **options)
    _tamper()


if __name__ == "__main__":
    django.setup = _set_up
    main()
