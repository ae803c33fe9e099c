"""CEL as Plangate means it. Both compiling and evaluating belong in the sandbox."""

import json
import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache
from itertools import product
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from ledger.english import english
from plans.core.base.workspace import Workspace
from plans.core.cel import functions, loops, provenance
from plans.core.cel import syntax_tree as tree

VARIABLES = frozenset(
    {"facts", "steps", "args", "output", "item", "context", "workspace", "total", "on_behalf_of", "values"}
)

_ARITHMETIC: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "_+_": ("add", operator.add),
    "_-_": ("sub", operator.sub),
    "_*_": ("mul", operator.mul),
    "_/_": ("div", operator.truediv),
    "_%_": ("mod", operator.mod),
}
# CEL refuses `1 + 0.5` and makes `600 / 1000` zero, which would let a call slip under a rule. The library cannot
# override an operator, so its calls are renamed in the parsed tree.
_OPERATOR = re.compile(rb"_[-+*/%]_")
_MIXED_NUMBERS = re.compile(r"no matching overload .* applied to '\((?:(?:u?int|double|dyn|bool)(?:, )?){2,3}\)'")
_BUILDS_LIST = re.compile(r"\.\s*(map|filter)\s*\(")
_COMPLAINT = re.compile(r"<input>:(-?\d+):(-?\d+): (.*)")

# The functions that read a literal only when they run, and what each can read.
_READS = {
    "duration": english('A duration is in h, m, s or ms, so a week is "168h"'),
    "timestamp": english('A time has its offset, as in "2030-01-31T17:00:00Z"'),
    "matches": english("A pattern is RE2's, which has no lookahead and no backreference"),
    **dict.fromkeys(("int", "uint", "double", "bool"), english("Write the value itself")),
}
_READS_ZONE = english('A time zone is written as "Europe/Paris" or "+02:00"')
_READER = re.compile(f"{'|'.join(_READS)}|get[A-Z][A-Za-z]+".encode())


@dataclass(frozen=True)
class Error:
    """The value of an expression that could not be worked out."""

    message: str


def complaint(expression: str, variables: Iterable[str]) -> str | None:
    """Why the expression can never work, as the rest of a sentence about it."""
    return _compile_error(expression, frozenset(variables)) or _unreadable_literal(expression)


def _unreadable_literal(expression: str) -> str | None:
    for call in tree.calls(_parsed(expression), _READER) if _READER.search(expression.encode()) else ():
        if not call.args or tree.kind(call.args[-1]) != tree.Kind.CONSTANT:
            continue
        if call.function.startswith("get"):
            trial = call._replace(target=tree.Call("timestamp", [tree.constant("2030-01-01T00:00:00Z")]).node())
        elif call.function == "matches":
            trial = tree.Call("matches", [tree.constant(""), call.args[-1]])
        else:
            trial = call
        result = _environment(VARIABLES).deserialize(tree.serialized(trial.node())).eval(data={})
        if result.type() == cel.Type.ERROR:
            hint = _READS.get(call.function, _READS_ZONE)
            return (
                english("gives {function}() a literal that it cannot read ({result}).").format(
                    function=call.function, result=_cause(result.value())
                )
                + " "
                + hint
            )
    return None


def _compile_error(expression: str, variables: frozenset[str]) -> str | None:
    try:
        _environment(variables).compile(expression)
    except RuntimeError as error:
        found = _COMPLAINT.findall(str(error))
        for line, column, cause in found:
            if not _MIXED_NUMBERS.search(cause):
                place = (
                    english("column {column}").format(column=column)
                    if line == "1"
                    else english("line {line}, column {column}").format(line=line, column=column)
                )
                cause = cause.replace(" (in container '')", "")
                return english("does not compile at {place!s}: {cause!s}. It can read {names}").format(
                    place=place, cause=cause, names=", ".join(sorted(variables))
                )
        return None if found else english("does not compile: {cause!s}").format(cause=error)
    return None


def values(expressions: list[str], scopes: list[dict[str, Any]]) -> list[list[Any]]:
    """For each scope, the value of each expression."""
    prepared = ((_for_cel(scope), _is_long(scope)) for scope in scopes)
    return [[_value(expression, data, is_long) for expression in expressions] for data, is_long in prepared]


def failing_items(each: str, check: str, scope: dict[str, Any]) -> Error | list[tuple[Any, Any]]:
    """Each item for which `check` is not exactly true, with what it was instead."""
    data, is_long = _for_cel(scope), _is_long(scope)
    items = _value(each, data, is_long)
    if not isinstance(items, list):
        return items if isinstance(items, Error) else Error(english("{each} is not a list").format(each=each))
    results = ((item, _value(check, {**data, "item": item}, _is_long(item))) for item in items)
    return [(item, result) for item, result in results if result is not True]


def _value(expression: str, data: dict[str, Any], is_long: bool) -> Any:
    functions.WORKSPACE.set(Workspace.of(data))
    provenance.ORIGINS.set(provenance.Origins.of(data) if "comes_from" in expression else None)
    try:
        result = _result(expression, data, is_long)
        if result.type() == cel.Type.ERROR:  # an error's value is text, and so is truthy
            return Error(_cause(result.value()))
        return json.loads(json.dumps(result.plain_value(), allow_nan=False, default=_as_text))
    except (RuntimeError, ValueError, TypeError) as error:
        return Error(_cause(error))


def _result(expression: str, data: dict[str, Any], is_long: bool) -> cel.Value:
    environment = _environment(VARIABLES)
    if is_long and _BUILDS_LIST.search(expression):
        # Far quicker in slices. But a list of times cannot pass through Python, so an error is not the last word.
        with suppress(RuntimeError):
            if (sliced := loops.evaluate(environment, _parsed(expression), data)).type() != cel.Type.ERROR:
                return sliced
    try:
        return _program(expression).eval(environment.Activation(data))
    except RuntimeError as error:
        if loops.TOO_MANY_TURNS not in str(error):
            raise
    return loops.evaluate(environment, _parsed(expression), data)


def _is_long(value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    return len(value) > loops.SHORT_SLICE or any(map(_is_long, value.values() if isinstance(value, dict) else value))


def _cause(error: object) -> str:
    return re.sub(r"^([A-Z_]+: |ValueError: )+| \[[A-Z_]+\]$", "", str(error))[:300]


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
    return _environment(VARIABLES).deserialize(tree.serialized(_parsed(expression)))


@lru_cache(1024)
def _parsed(expression: str) -> bytes:
    parsed = _environment(VARIABLES).compile(expression, disable_check=True).serialize()
    # A Python function cannot hand a time back, so in an expression about times + and - stay the library's own.
    native = ("_+_", "_-_") if re.search(r"\b(timestamp|duration)\s*\(", expression) else ()

    def rename(call: tree.Call) -> str:
        is_a_macros_own = tree.is_name(call.args[0], b"@result")  # with which it grows its result
        return call.function if call.function in native or is_a_macros_own else _ARITHMETIC[call.function][0]

    return tree.with_calls_renamed(tree.root(parsed), _OPERATOR, rename)


@cache
def _environment(variables: frozenset[str]) -> cel.Env:
    declared = [cel.FunctionDecl(name, _overloads(name, operation)) for name, operation in _ARITHMETIC.values()]
    declared += [*loops.DECLARATIONS, *functions.DECLARATIONS, *provenance.DECLARATIONS]
    return cel.NewEnv(variables=dict.fromkeys(variables, cel.Type.DYN), functions=declared)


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
            raise ValueError(english("division by zero"))
        result = operation(Decimal(str(left)), Decimal(str(right)))
        return int(result) if result == result.to_integral_value() and abs(result) < 2**63 else float(result)

    return apply
