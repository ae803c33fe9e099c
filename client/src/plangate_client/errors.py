"""What the client raises. `plangate_client.results` has what a tool raises."""

from collections.abc import Sequence

from plangate_client.models import Problem


class PlangateError(Exception):
    """`code` is for programs and `message` for people. `problems` say what to change in a document."""

    def __init__(self, code: str, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(code, message)
        self.code, self.message, self.problems = code, message, list(problems)

    def __str__(self) -> str:
        return self.message


class ApiError(PlangateError):
    """The server refused a request. `status` is the HTTP status."""

    def __init__(self, code: str, message: str, problems: Sequence[Problem] = (), status: int = 0) -> None:
        super().__init__(code, message, problems)
        self.status = status


class DelegationEnded(ApiError):
    """A sub-agent's token no longer works, as its step has ended. These say what became of its plan, if it had one."""

    plan_id: str | None = None
    plan_state: str | None = None


class Unavailable(PlangateError):
    """No usable answer came: `unreachable`, `rate_limited`, `bad_answer`, `too_late` or `not_configured`."""


class WaitTimeout(PlangateError):
    """The time that was allowed for waiting ran out. Of a guarded call, it says where that still waits."""

    plan_id: str | None = None
    call_id: str | None = None
    gate_id: int | None = None
    gate_url: str | None = None


class Refused(PlangateError):
    """A person or the policy said no to a guarded call, so its function did not run."""


class NotJson(PlangateError):
    """A value cannot be sent as JSON, so nothing was sent."""
