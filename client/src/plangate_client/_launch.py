"""The start of `plangate-agent`. A hook runs twice for each call of an assistant, so it skips the heavy imports."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from plangate_client._hooks.command import run

        raise SystemExit(run(sys.argv[2:]))
    from plangate_client._cli import main

    main()
