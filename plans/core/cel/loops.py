"""Loops of any length. The library stops an evaluation at 10,000 turns, and has no setting for that.

So each loop is replaced by a call into Python, which has the library run it on a slice of its items at a time.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]

from plans.core.cel import syntax_tree as tree

TOO_MANY_TURNS = "Iteration budget exceeded"
# `map` and `filter` copy their list at each turn, so they are quick only on short slices.
SHORT_SLICE, LONG_SLICE = 256, 8192

_LOOP, _SLICE = "@loop", "@slice"
_SIGNATURES = [[cel.Type.BYTES, cel.Type.LIST], [cel.Type.BYTES, cel.Type.MAP]]

DECLARATIONS = [
    cel.FunctionDecl(_LOOP, [cel.Overload(f"loop_{n}", cel.Type.DYN, types) for n, types in enumerate(_SIGNATURES)]),
    cel.FunctionDecl(_SLICE, [cel.Overload("slice", cel.Type.DYN, [])]),
]


def evaluate(environment: cel.Env, node: bytes, data: dict[str, Any]) -> cel.Value:
    """The node's value, with its outermost loops run in slices."""

    def run(loop: bytes, items: Any) -> Any:
        return _run(environment, tree.Loop.of(bytes(loop)), list(items), data)

    functions = [cel.Function(_LOOP, signature, False, run) for signature in _SIGNATURES]
    return _program(environment, _with_calls(node)).eval(environment.Activation(data, functions=functions))


def _run(environment: cel.Env, loop: tree.Loop, items: list[Any], data: dict[str, Any]) -> Any:
    start = _plain(_program(environment, loop.start).eval(data={}))
    parts = _parts(environment, loop, items, data, start)
    if isinstance(start, list):
        return list(chain.from_iterable(map(_plain, parts)))
    if not isinstance(start, bool):
        return sum(map(_plain, parts)) == 1
    # In `all` and `exists`, an item that settles the answer outweighs another's error.
    error = None
    for part in parts:
        if part.type() == cel.Type.ERROR:
            error = error or part
        elif part.plain_value() is not start:
            return not start
    return start if error is None else _plain(error)


def _parts(
    environment: cel.Env, loop: tree.Loop, items: list[Any], data: dict[str, Any], start: Any
) -> Iterator[cel.Value]:
    """What the loop accumulates over each slice."""
    node = loop._replace(items=tree.Call(_SLICE, []).node(), result=tree.name(loop.accumulator)).node()
    done, size = 0, min(len(items), SHORT_SLICE if isinstance(start, list) else LONG_SLICE)
    functions, renew_at = [cel.Function(_SLICE, [], False, lambda: items[done : done + size])], 0
    while done < len(items) and size:
        # An activation converts the data only once, but holds all that was built under it.
        if done >= renew_at:
            activation, renew_at = environment.Activation(data, functions=functions), done + LONG_SLICE
        try:
            part = _program(environment, node).eval(activation)
        except RuntimeError as error:
            if TOO_MANY_TURNS not in str(error):
                raise
            size //= 2
        else:
            done += size
            yield part
    for item in items[done:]:  # the loops inside are too long for even one item
        yield evaluate(environment, loop.step, {**data, loop.variable.decode(): item, loop.accumulator.decode(): start})


@lru_cache(1024)
def _with_calls(node: bytes) -> bytes:
    if tree.kind(node) != tree.Kind.LOOP:
        return tree.with_children(node, _with_calls)
    return tree.Call(_LOOP, [tree.constant(node), _with_calls(tree.Loop.of(node).items)]).node()


@lru_cache(1024)
def _program(environment: cel.Env, node: bytes) -> cel.Expression:
    return environment.deserialize(tree.serialized(node))


def _plain(value: cel.Value) -> Any:
    if value.type() == cel.Type.ERROR:
        raise ValueError(value.value())
    return value.plain_value()
