"""The start of `plangate-agent`. A hook runs twice for each call of an assistant, so it skips the heavy imports."""

import gc
import os
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        gc.disable()
        from plangate_client._hooks.command import run

        status = run(sys.argv[2:])
        sys.stdout.flush()
        os._exit(status)  # the assistant would wait for the interpreter to tidy up
    from plangate_client._cli import main

    main()
