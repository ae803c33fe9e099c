class Broken(Exception):
    """Verification failed. The message names the place, and fits on one line."""

    def __init__(self, place: str, cause: str) -> None:
        # A forged file chooses part of this text, and must not get to write on the terminal.
        super().__init__("".join(c if c.isprintable() else "?" for c in f"{place}: {cause}"))
