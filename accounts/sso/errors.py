class NotSignedIn(Exception):
    """Single sign-on let nobody in. The message is for the person."""

    status = 403


class Interrupted(NotSignedIn):
    """The person did not finish at the provider, or came back in another browser."""

    status = 400


class ProviderFailed(NotSignedIn):
    """The provider cannot be reached, or its answer cannot be believed."""

    status = 502
