"""Why a request was refused. A broken document is `InvalidDocument`, and a wrong role `PermissionDenied`."""


class Refusal(Exception):
    status: int

    def __init__(self, code: str, message: str, **details: str) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details


class Conflict(Refusal):
    """The plan is not in a state that allows the request."""

    status = 409


class Overtaken(Conflict):
    """A conflict that came to light while acting on the request. What was done until then is kept."""


class Unusable(Refusal):
    """The request could not be right in any state."""

    status = 422


class Unproven(Refusal):
    """The person may decide, but not in this way."""

    status = 403

    def __init__(self, message: str) -> None:
        super().__init__("stronger_proof_needed", message)
