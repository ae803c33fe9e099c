"""The ways a message leaves Plangate. None of them touches the database."""

TIMEOUT_SECONDS = 10


class Undelivered(Exception):
    """Its text is stored, logged and shown, so it never quotes an address, a secret or a receiver's answer."""
