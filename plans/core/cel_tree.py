"""The parsed tree of an expression, which the library gives only as a protocol buffer (`cel.expr.ParsedExpr`).

A node stays in its encoded form. The numbers below are the fields of `cel/expr/syntax.proto`.
"""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple, Self

Fields = list[tuple[int, bytes | int]]


class Kind(IntEnum):
    CONSTANT = 3
    NAME = 4
    SELECT = 5
    CALL = 6
    LIST = 7
    MAP = 8
    LOOP = 9


# The fields of each kind that hold nodes. Those of a map are in its entries.
_CHILDREN: dict[int, tuple[int, ...]] = {
    Kind.SELECT: (1,),
    Kind.CALL: (1, 3),
    Kind.LIST: (1,),
    Kind.LOOP: (2, 4, 5, 6, 7),
}


class Call(NamedTuple):
    function: str
    args: list[bytes]
    target: bytes | None = None

    @classmethod
    def of(cls, node: bytes) -> Self:
        body = _first(node, Kind.CALL)
        return cls(_first(body, 2).decode(), _all(body, 3), next(iter(_all(body, 1)), None))

    def node(self) -> bytes:
        target: Fields = [(1, self.target)] if self.target else []
        return _node(Kind.CALL, [*target, (2, self.function.encode()), *((3, arg) for arg in self.args)])


class Loop(NamedTuple):
    """What a macro such as `all` or `map` stands for."""

    variable: bytes
    items: bytes
    accumulator: bytes
    start: bytes
    condition: bytes
    step: bytes
    result: bytes

    @classmethod
    def of(cls, node: bytes) -> Self:
        return cls(*(_first(_first(node, Kind.LOOP), number) for number in range(1, 8)))

    def node(self) -> bytes:
        return _node(Kind.LOOP, list(enumerate(self, 1)))


def root(serialized: bytes) -> bytes:
    return _first(_first(serialized, 2), 2)


def serialized(node: bytes) -> bytes:
    return _encode([(1, b"type.googleapis.com/cel.expr.ParsedExpr"), (2, _encode([(2, node)]))])


def kind(node: bytes) -> Kind:
    return next(Kind(number) for number, _ in _decode(node) if number >= Kind.CONSTANT)


def name(text: bytes) -> bytes:
    return _node(Kind.NAME, [(1, text)])


def constant(value: str | bytes) -> bytes:
    return _node(Kind.CONSTANT, [(6, value.encode()) if isinstance(value, str) else (7, value)])


def with_children(node: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """The node with `change` applied to each of those right under it."""

    def changed(message: bytes, numbers: tuple[int, ...], how: Callable[[bytes], bytes]) -> bytes:
        return _encode([(n, how(v) if n in numbers and isinstance(v, bytes) else v) for n, v in _decode(message)])

    def entry(message: bytes) -> bytes:
        return changed(message, (3, 4), change)

    which = kind(node)
    if which == Kind.MAP:
        return changed(node, (which,), lambda body: changed(body, (2,), entry))
    return changed(node, (which,), lambda body: changed(body, _CHILDREN[which], change)) if which in _CHILDREN else node


def calls(node: bytes, functions: re.Pattern[bytes]) -> Iterator[Call]:
    """The calls of these functions, at any depth."""
    if not functions.search(node):
        return
    which = kind(node)
    if which == Kind.CALL and functions.fullmatch((call := Call.of(node)).function.encode()):
        yield call
    body = _first(node, which)
    if which == Kind.MAP:
        children = [child for entry in _all(body, 2) for child in _all(entry, 3, 4)]
    else:
        children = _all(body, *_CHILDREN[which]) if which in _CHILDREN else []
    for child in children:
        yield from calls(child, functions)


def _node(which: Kind, body: Fields) -> bytes:
    return _encode([(which, _encode(body))])


def _all(message: bytes, *numbers: int) -> list[bytes]:
    return [value for found, value in _decode(message) if found in numbers and isinstance(value, bytes)]


def _first(message: bytes, number: int) -> bytes:
    return _all(message, number)[0]


@lru_cache(256)
def _decode(message: bytes) -> Fields:
    """Only constants hold fields of a fixed width, and they are never decoded."""
    stream, fields = BytesIO(message), Fields()
    while stream.tell() < len(message):
        tag, value = _read_number(stream), _read_number(stream)
        fields.append((tag >> 3, stream.read(value) if tag & 7 else value))
    return fields


def _encode(fields: Fields) -> bytes:
    return b"".join(
        _number(n << 3) + _number(value)
        if isinstance(value, int)
        else _number(n << 3 | 2) + _number(len(value)) + value
        for n, value in fields
    )


def _read_number(stream: BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * _read_number(stream)


def _number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _number(value // 128)
