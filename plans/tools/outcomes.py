"""What the runners share: the environment, and results for what went wrong."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from ledger.english import english
from plans.core.base import references
from plans.core.plan.results import Failure, FailureKind, Result

# An answer that comes after the step's timeout still settles the doubt, so it is waited for a while longer.
GRACE_SECONDS = 60


@dataclass(frozen=True)
class CallContext:
    """What a runner knows of a call, beside its tool and its arguments."""

    plan_pk: int
    key: str
    timeout: float
    is_retry: bool = False
    attempt_pk: int = 0
    earlier_writes: frozenset[int] = frozenset()  # the attempts that an MCP session must have sent before this one


class Unavailable(Exception):
    """The call could not even be attempted, so nothing happened."""


def failed(kind: FailureKind, code: str, message: str, retry_after: float | None = None) -> Result:
    failure = Failure(kind=kind, code=code, message=readable(message), retry_after=retry_after)
    return Result(status="failed", failure=failure)


def hidden(text: str, secrets: Iterable[str]) -> str:
    """A service that refuses a key often quotes it."""
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


def readable(message: str) -> str:
    return message[:4000].encode(errors="replace").decode()


def from_environment(template: str, used: set[str] | None = None) -> str:
    """The template with each `${env.NAME}` filled in. The values are added to `used`."""

    def look_up(reference: references.Reference) -> str:
        name = str(reference.path[0])
        if not os.environ.get(name):
            raise Unavailable(
                english("The environment variable {name} is not set where Plangate runs.").format(name=name)
            )
        if used is not None:
            used.add(os.environ[name])
        return os.environ[name]

    return str(references.substitute(template, ("env",), look_up))
