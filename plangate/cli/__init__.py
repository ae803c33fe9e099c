"""The `plangate` command. Its parts import Django's apps only once they have set Django up."""

import sys
from importlib.util import find_spec
from pathlib import Path

_APPS = ("accounts", "approvals", "audit", "ledger", "plans")


def main() -> None:
    root = Path(__file__).resolve().parents[2]
    for name in _APPS:
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve() != root / name / "__init__.py":
            sys.exit(
                f"Error: {spec.origin} hides Plangate's own '{name}' package. Rename it, or take it off PYTHONPATH."
            )
    from plangate.cli.root import plangate

    plangate(prog_name="plangate")
