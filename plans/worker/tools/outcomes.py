"""What the runners share: the environment, and results for what went wrong."""

import os
from typing import Any

from plans.core import references
from plans.core.results import Failure, FailureKind, Result


class Unavailable(Exception):
    """The call could not even be attempted, so nothing happened."""


def failed(kind: FailureKind, code: str, message: str, **fields: Any) -> Result:
    return Result(status="failed", failure=Failure(kind=kind, code=code, message=readable(message)), **fields)


def readable(message: str) -> str:
    return message[:4000].encode(errors="replace").decode()


def from_environment(template: str, used: set[str] | None = None) -> str:
    """The template with each `${env.NAME}` filled in. The values are added to `used`."""

    def look_up(reference: references.Reference) -> str:
        name = str(reference.path[0])
        if not os.environ.get(name):
            raise Unavailable(f"The environment variable {name} is not set where Plangate runs.")
        if used is not None:
            used.add(os.environ[name])
        return os.environ[name]

    return str(references.substitute(template, ("env",), look_up))
