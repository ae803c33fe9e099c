"""Functions for `run.python`."""

import sys
import time
from decimal import Decimal
from pathlib import Path

from plangate import tools


def echo(**args):
    return tools.ToolResult({**args, "key": tools.idempotency_key()}, cost=0.5, receipt="r-1")


async def echo_later(**args):
    return args


def report(error):
    raise getattr(tools, error)("It broke", output={"rows": 1})


def misbehave(how):
    if how == "half":
        return "soon \ud83d"
    return {"raise": lambda: 1 / 0, "exit": sys.exit, "decimal": Decimal, "nan": lambda: float("nan")}[how]()


def wait_for_file(path):
    while not Path(path).exists():
        time.sleep(0.02)
