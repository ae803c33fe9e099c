"""Running a state machine from fixed seeds.

Hypothesis would mix in constants from whichever modules are loaded, and so play other moves in each process.
"""

import os

from django.conf import settings

RUNS = int(os.environ.get("MACHINE_RUNS", "6" if settings.SCALED_OUT else "12"))  # PostgreSQL's is a second pass
MOVES_IN_A_RUN = 50


def invariant(check):
    check.is_invariant = True
    return check


def run(runs, machine_class, first_seed=0):
    """A machine has `begin(seed)`, `move(name)`, `teardown()`, its `random`, and the weights of its `moves`."""
    checks = [each for name in dir(machine_class) if hasattr(each := getattr(machine_class, name), "is_invariant")]
    for seed in range(first_seed, first_seed + runs):
        machine, played = machine_class(), []
        try:
            machine.begin(seed)
            for _ in range(MOVES_IN_A_RUN):
                played += machine.random.choices(list(machine.moves), list(machine.moves.values()))
                machine.move(played[-1])
                for check in checks:
                    check(machine)
        except Exception as error:
            error.add_note(f"Seed {seed}, after: {' '.join(played)}")
            raise
        finally:
            machine.teardown()
