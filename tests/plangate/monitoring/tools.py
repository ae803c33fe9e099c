"""Tools that the tests' policies name."""

import logging
import threading
import warnings


def careless(card):
    """Spills its argument in every way that Python's own machinery would print."""

    def fail():
        raise ValueError(card)

    logging.getLogger("shop").warning("Charging %s", card, extra={"card": card})
    logging.getLogger("shop").error(f"Could not charge {card}")
    warnings.warn(card, stacklevel=1)
    thread = threading.Thread(target=fail)
    thread.start()
    thread.join()
    fail()
