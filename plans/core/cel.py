"""CEL as Plangate means it. Both compiling and evaluating belong in the sandbox."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from itertools import product
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

VARIABLES = frozenset({"facts", "steps", "args", "output", "item", "context", "total"})

_ARITHMETIC: dict[bytes, tuple[str, Callable[[Any, Any], Any]]] = {
    b"+": ("add", operator.add),
    b"-": ("sub", operator.sub),
    b"*": ("mul", operator.mul),
    b"/": ("div", operator.truediv),
    b"%": ("mod", operator.mod),
}
# CEL refuses `1 + 0.5` and makes `600 / 1000` zero, which would let a call slip under a rule. The library cannot
# override an operator, so its calls are renamed in the parsed tree, where a name of the same length keeps the
# encoding valid. Those that a macro makes to grow its own `@result` stay native.
_OPERATOR_CALL = re.compile(rb"(?<=\x12\x03)_([-+*/%])_(?=\x1a)(?!.{8,9}@result)", re.DOTALL)
_MIXED_NUMBERS = re.compile(r"no matching overload .* applied to '\((?:(?:u?int|double|dyn|bool)(?:, )?){2,3}\)'")
_COMPLAINT = re.compile(r"<input>:(-?\d+):(-?\d+): (.*)")


@dataclass(frozen=True)
class Error:
    """The value of an expression that could not be worked out."""

    message: str


def complaint(expression: str, variables: frozenset[str]) -> str | None:
    """Why the expression does not compile, with the position."""
    try:
        _environment(variables).compile(expression)
    except RuntimeError as error:
        found = _COMPLAINT.findall(str(error))
        for line, column, cause in found:
            if not _MIXED_NUMBERS.search(cause):
                place = f"column {column}" if line == "1" else f"line {line}, column {column}"
                cause = cause.replace(" (in container '')", "")
                return f"does not compile at {place}: {cause}. It can read {', '.join(sorted(variables))}"
        return None if found else f"does not compile: {error}"
    return None


def values(expressions: list[str], scopes: list[dict[str, Any]]) -> list[list[Any]]:
    """For each scope, the value of each expression."""
    activations = (_environment(VARIABLES).Activation(_for_cel(scope)) for scope in scopes)
    return [[_value(expression, activation) for expression in expressions] for activation in activations]


def failing_items(each: str, check: str, scope: dict[str, Any]) -> Error | list[tuple[Any, Any]]:
    """Each item for which `check` is not exactly true, with what it was instead."""
    environment, data = _environment(VARIABLES), _for_cel(scope)
    items = _value(each, environment.Activation(data))
    if not isinstance(items, list):
        return items if isinstance(items, Error) else Error(f"{each} is not a list")
    results = ((item, _value(check, environment.Activation({**data, "item": item}))) for item in items)
    return [(item, result) for item, result in results if result is not True]


def _value(expression: str, activation: cel.Activation) -> Any:
    try:
        result = _program(expression).eval(activation)
        if result.type() == cel.Type.ERROR:  # an error's value is text, and so is truthy
            return Error(re.sub(r"^[A-Z_]+: ", "", str(result.value()))[:300])
        return json.loads(json.dumps(result.plain_value(), allow_nan=False, default=_as_text))
    except (RuntimeError, ValueError, TypeError) as error:
        return Error(re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]$", "", str(error))[:300])


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _for_cel(value: Any) -> Any:
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item) for item in value]
    if isinstance(value, str):
        return value.replace("\0", "\N{SYMBOL FOR NULL}")  # the library would hide from a rule all that follows a NUL
    if type(value) is int and not -(2**63) <= value < 2**64:
        return float(Decimal(value))
    return value


@lru_cache(1024)
def _program(expression: str) -> cel.Expression:
    environment = _environment(VARIABLES)
    tree = environment.compile(expression, disable_check=True).serialize()
    # A Python function cannot hand a time back, so in an expression about times + and - stay the library's own.
    native = b"+-" if re.search(r"\b(timestamp|duration)\s*\(", expression) else b""

    def renamed(call: re.Match[bytes]) -> bytes:
        return call[0] if call[1] in native else _ARITHMETIC[call[1]][0].encode()

    return environment.deserialize(_OPERATOR_CALL.sub(renamed, tree))


@cache
def _environment(variables: frozenset[str]) -> cel.Env:
    functions = [cel.FunctionDecl(name, _overloads(name, operation)) for name, operation in _ARITHMETIC.values()]
    return cel.NewEnv(variables=dict.fromkeys(variables, cel.Type.DYN), functions=functions)


def _overloads(name: str, operation: Callable[[Any, Any], Any]) -> list[cel.Overload]:
    kind = cel.Type
    cases = [(pair, _in_decimal(operation)) for pair in product((kind.INT, kind.UINT, kind.DOUBLE), repeat=2)]
    if operation is operator.add:
        cases += [((same, same), operation) for same in (kind.STRING, kind.BYTES, kind.LIST)]
    return [cel.Overload(f"{name}_{n}", kind.DYN, pair, impl=apply) for n, (pair, apply) in enumerate(cases)]


def _in_decimal(operation: Callable[[Any, Any], Any]) -> Callable[[float, float], float]:
    """Arithmetic in which 0.1 + 0.2 is 0.3, as it is for money."""

    def apply(left: float, right: float) -> float:
        if operation in (operator.truediv, operator.mod) and not right:
            raise ValueError("division by zero")
        result = operation(Decimal(str(left)), Decimal(str(right)))
        return int(result) if result == result.to_integral_value() and abs(result) < 2**63 else float(result)

    return apply
