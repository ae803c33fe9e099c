"""From a function's arguments to a step, and from a claim's back to the function."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter
from typing import Any

from plangate_client._json import require_plain
from plangate_client.errors import NotJson


@dataclass(frozen=True)
class Call:
    tool: str
    args: dict[str, Any]
    objective: str | None
    timeout: float | None

    @cached_property
    def name(self) -> str:
        """Begins the id of every step that makes this call, so that a restarted agent finds its step again."""
        fingerprint = hashlib.sha256(json.dumps([self.tool, self.args], sort_keys=True).encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9_]+', '_', self.tool)[:60]}-{fingerprint[:12]}"

    def as_step(self, step_id: str) -> dict[str, Any]:
        return {
            "id": step_id,
            "tool": self.tool,
            "objective": self.objective,
            "args": self.args,
            "literal_args": True,
            # One call runs its function at most once. Whether to try again is the agent's choice.
            "budget": {"max_attempts": 1, "timeout": self.timeout},
        }


class Parameters:
    """A function's parameters, of which the `excluded` are passed through unseen."""

    def __init__(self, function: Callable[..., Any], excluded: Collection[str]) -> None:
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        if unknown := set(excluded) - parameters.keys():
            raise TypeError(f"`exclude` names no parameter of {function!r}: {', '.join(sorted(unknown))}")
        self._excluded = {*excluded, *({"self", "cls"} & set(list(parameters)[:1]))}
        self._shown = {name: parameter.kind for name, parameter in parameters.items() if name not in self._excluded}

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def as_json(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, kind in self._shown.items():
            value = bound.arguments[name]
            if kind is not Parameter.VAR_KEYWORD:
                values[name] = list(value) if kind is Parameter.VAR_POSITIONAL else value
            elif twice := value.keys() & self._signature.parameters.keys() - {name}:
                raise NotJson("not_json", f"Two arguments are named '{twice.pop()}'.")
            else:
                values |= value
        for name, value in values.items():
            require_plain(value, f"The argument '{name}'")
        return dict(json.loads(json.dumps(values)))  # a copy, as the caller may change its own while the call waits

    def replace(self, bound: inspect.BoundArguments, claimed: dict[str, Any]) -> None:
        """Put the claimed values in the place of the caller's. Raises TypeError if the function cannot take them."""
        rest = dict(claimed)
        for name, kind in self._shown.items():
            if kind is Parameter.VAR_KEYWORD:
                bound.arguments[name], rest = rest, {}
            elif name not in rest:
                raise TypeError(f"'{name}' is missing")
            elif kind is Parameter.VAR_POSITIONAL and not isinstance(rest[name], list):
                raise TypeError(f"'{name}' is not a list")
            else:
                bound.arguments[name] = rest.pop(name)
        if rest:
            raise TypeError(f"it has no parameter '{next(iter(rest))}'")
