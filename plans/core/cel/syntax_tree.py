"""The parsed tree of an expression, which the library gives only as a protocol buffer (`cel.expr.ParsedExpr`).

It ships no classes for that message, so the fields of `cel/expr/syntax.proto` that are needed are declared here, and
protobuf keeps the others. A child is declared as `bytes`, which has the same encoding as a message. So a node stays
encoded: it can be a cache's key, and no depth is too great for the decoder.
"""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple, Self

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


class Kind(StrEnum):
    CONSTANT = "const_expr"
    NAME = "ident_expr"
    SELECT = "select_expr"
    CALL = "call_expr"
    LIST = "list_expr"
    MAP = "struct_expr"
    LOOP = "comprehension_expr"


# Each field's number, and its message if it is not `bytes`. A name with a star is repeated.
_MESSAGES: dict[str, dict[str, int | tuple[int, str]]] = {
    "ParsedExpr": {"expr": 2},
    "Expr": {
        Kind.CONSTANT: (3, "Constant"),
        Kind.NAME: (4, "Ident"),
        Kind.SELECT: (5, "Select"),
        Kind.CALL: (6, "Call"),
        Kind.LIST: (7, "CreateList"),
        Kind.MAP: (8, "CreateStruct"),
        Kind.LOOP: (9, "Comprehension"),
    },
    "Constant": {"string_value": 6, "bytes_value": 7},
    "Ident": {"name": 1},
    "Select": {"operand": 1},
    "Call": {"target": 1, "function": 2, "*args": 3},
    "CreateList": {"*elements": 1},
    "CreateStruct": {"*entries": (2, "Entry")},
    "Entry": {"map_key": 3, "value": 4},
    "Comprehension": {"variable": 1, "items": 2, "accumulator": 3, "start": 4, "condition": 5, "step": 6, "result": 7},
}
_CHILDREN = {
    "operand",
    "target",
    "args",
    "elements",
    "map_key",
    "value",
    "items",
    "start",
    "condition",
    "step",
    "result",
}


def _declare() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="syntax.proto")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for field, place in fields.items():
            number, inner = place if isinstance(place, tuple) else (place, None)
            declared.field.add(
                name=field.lstrip("*"),
                number=number,
                label=_Field.LABEL_REPEATED if field.startswith("*") else _Field.LABEL_OPTIONAL,
                type=_Field.TYPE_MESSAGE if inner else _Field.TYPE_BYTES,
                type_name=inner,
            )
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_classes = _declare()
_Expr, _ParsedExpr = _classes["Expr"], _classes["ParsedExpr"]


class Call(NamedTuple):
    function: str
    args: list[bytes]
    target: bytes | None = None

    @classmethod
    def of(cls, node: bytes) -> Self:
        call = _Expr.FromString(node).call_expr
        return cls(call.function.decode(), list(call.args), call.target or None)

    def node(self) -> bytes:
        return _node(Kind.CALL, target=self.target, function=self.function.encode(), args=self.args)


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
        loop = _Expr.FromString(node).comprehension_expr
        return cls(*(getattr(loop, field) for field in cls._fields))

    def node(self) -> bytes:
        return _node(Kind.LOOP, **self._asdict())


def root(serialized: bytes) -> bytes:
    return bytes(_ParsedExpr.FromString(any_pb2.Any.FromString(serialized).value).expr)


def serialized(node: bytes) -> bytes:
    parsed = _ParsedExpr(expr=node).SerializeToString()
    return any_pb2.Any(type_url="type.googleapis.com/cel.expr.ParsedExpr", value=parsed).SerializeToString()


def kind(node: bytes) -> Kind:
    ((field, _),) = _Expr.FromString(node).ListFields()
    return Kind(field.name)


def name(text: bytes) -> bytes:
    return _node(Kind.NAME, name=text)


def is_name(node: bytes, text: bytes) -> bool:
    return bool(_Expr.FromString(node).ident_expr.name == text)


def constant(value: str | bytes) -> bytes:
    if isinstance(value, str):
        return _node(Kind.CONSTANT, string_value=value.encode())
    return _node(Kind.CONSTANT, bytes_value=value)


def with_children(node: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """The node with `change` applied to each of those right under it."""
    expr = _Expr.FromString(node)
    for holder, field, value in _child_fields(expr):
        if isinstance(value, bytes):
            setattr(holder, field, change(value))
        else:
            value[:] = list(map(change, value))
    return bytes(expr.SerializeToString())


def with_calls_renamed(node: bytes, functions: re.Pattern[bytes], rename: Callable[[Call], str]) -> bytes:
    """The node with each call of these functions, at any depth, given the name that `rename` says."""

    def renamed(node: bytes) -> bytes:
        if not functions.search(node):
            return node
        expr = _Expr.FromString(with_children(node, renamed))
        if functions.fullmatch(expr.call_expr.function):
            expr.call_expr.function = rename(Call.of(node)).encode()
        return bytes(expr.SerializeToString())

    return renamed(node)


def calls(node: bytes, functions: re.Pattern[bytes]) -> Iterator[Call]:
    """The calls of these functions, at any depth."""
    if not functions.search(node):
        return
    expr = _Expr.FromString(node)
    if functions.fullmatch(expr.call_expr.function):
        yield Call.of(node)
    for _, _, value in _child_fields(expr):
        for child in [value] if isinstance(value, bytes) else value:
            yield from calls(child, functions)


def _node(which: Kind, **body: Any) -> bytes:
    return bytes(_Expr(**{which.value: body}).SerializeToString())


def _child_fields(expr: Any) -> list[tuple[Any, str, Any]]:
    """The message, name and value of each field that holds a node or a list of nodes. A map's are in its entries."""
    ((field, body),) = expr.ListFields()
    holders = body.entries if field.name == Kind.MAP else [body]
    return [
        (each, field.name, value) for each in holders for field, value in each.ListFields() if field.name in _CHILDREN
    ]
