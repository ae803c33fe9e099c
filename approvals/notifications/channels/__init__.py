"""The ways a message leaves Plangate. None of them touches the database."""

TIMEOUT_SECONDS = 20  # Standard Webhooks asks for 15 to 30


class Undelivered(Exception):
    """Its text is stored, logged and shown, so it never quotes an address, a secret or a receiver's answer."""


class Refused(Undelivered):
    """The same message would be refused again."""


class Gone(Refused):
    """The receiver wants no more messages."""


class Busy(Undelivered):
    """The receiver wants no message for so many seconds."""

    def __init__(self, text: str, seconds: float) -> None:
        super().__init__(text)
        self.seconds = seconds
