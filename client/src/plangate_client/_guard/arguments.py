"""From a function's arguments to what reviewers see, and from what they cleared back to the function."""

import copy
import inspect
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from inspect import Parameter
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from plangate_client._json import encode, in_order_of, is_plain, same
from plangate_client.errors import NotJson

# What pydantic and `copy` raise about a value or a type that they cannot handle.
_UNFIT = (TypeError, ValueError, RuntimeError, NameError)
_JSON_TYPES = {str(str): "string", str(int): "integer", str(float): "number", str(bool): "boolean"}


class Argument:
    """One value, copied, as the caller may change its own while the call waits."""

    def __init__(self, name: str, value: Any, annotation: Any = Any) -> None:
        self._name, self._annotation = name, annotation
        try:
            self._value = copy.deepcopy(value)
            self.shown = copy.deepcopy(value) if is_plain(value) else self._show()
            encode(self.shown)
        except (NotJson, *_UNFIT) as error:
            raise NotJson("not_json", f"The argument '{name}' cannot be shown to a reviewer. {error}") from None

    def cleared_as(self, data: Any) -> Any:
        """The value for the function. Raises ValueError if an edit does not fit its type, or would be changed by it."""
        if same(data, self.shown):
            return self._value
        from plangate_client import _typed

        data = in_order_of(self.shown, data)
        with suppress(*_UNFIT):
            value = self._parser(self.shown)(data)
            if _typed.matches(data, value):
                return data if is_plain(value) else value
        raise ValueError(f"'{self._name}' cannot be {encode(data).decode()[:200]}")

    def _show(self) -> Any:
        from plangate_client import _typed

        shown = _typed.shown(self._value)
        self._parser(shown)
        return shown

    def _parser(self, shown: Any) -> Callable[[Any], Any]:
        """A way to read `shown` that gives the value back. If there is none, the preview would hide something."""
        from plangate_client._typed import parsed, parsed_like

        parsers: list[Callable[[Any], Any]] = [
            lambda data: parsed(data, self._annotation),
            lambda data: parsed_like(data, self._value),
        ]
        for parse in parsers:
            with suppress(*_UNFIT):
                # An enum may equal its plain value, and must not be taken for one.
                if (value := parse(shown)) == self._value and is_plain(value) == is_plain(self._value):
                    return parse
        raise ValueError("Its JSON does not give it back whole, as with a secret or an excluded field.")


class Parameters:
    """A function's parameters, of which the `excluded` are passed through unseen."""

    def __init__(self, function: Callable[..., Any], excluded: Collection[str]) -> None:
        self._signature = inspect.signature(function)
        self._namespace = getattr(inspect.unwrap(function), "__globals__", {})
        parameters = self._signature.parameters
        if unknown := set(excluded) - parameters.keys():
            raise TypeError(f"`exclude` names no parameter of {function!r}: {', '.join(sorted(unknown))}")
        hidden = {*excluded, *({"self", "cls"} & set(list(parameters)[:1]))}
        self._shown = {name: parameter for name, parameter in parameters.items() if name not in hidden}

    def warn_of_unshowable(self, tool: str) -> None:
        for name, parameter in self._shown.items():
            if (annotation := self._resolved(parameter.annotation)) not in (Any, str, int, float, bool, list, dict):
                from plangate_client._typed import can_show

                if not can_show(annotation):
                    message = f"The parameter '{name}' of {tool} cannot be shown to a reviewer. Name it in `exclude`."
                    warnings.warn(message, stacklevel=3)

    def schema(self) -> dict[str, Any]:
        """Only the names and the plain types, which takes no pydantic."""
        types = {name: _json_type(self._resolved(each.annotation)) for name, each in self._shown.items()}
        return {"type": "object", "properties": {name: {"type": type} if type else {} for name, type in types.items()}}

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def arguments(self, bound: inspect.BoundArguments) -> dict[str, Argument]:
        arguments = {}
        for name, parameter in self._shown.items():
            value, annotation = bound.arguments[name], self._resolved(parameter.annotation)
            if parameter.kind is Parameter.VAR_POSITIONAL:
                arguments[name] = Argument(name, list(value), list[annotation])  # type: ignore[valid-type]
            elif parameter.kind is not Parameter.VAR_KEYWORD:
                arguments[name] = Argument(name, value, annotation)
            elif twice := value.keys() & self._signature.parameters.keys() - {name}:
                raise NotJson("not_json", f"Two arguments are named '{twice.pop()}'.")
            else:
                arguments |= {key: Argument(key, item, annotation) for key, item in value.items()}
        return arguments

    def replace(self, bound: inspect.BoundArguments, asked: dict[str, Argument], cleared: dict[str, Any]) -> None:
        """Put the cleared values in the place of the caller's. Raises ValueError if the function cannot take them."""
        rest = {name: argument.cleared_as(cleared[name]) for name, argument in asked.items() if name in cleared}
        rest |= {name: data for name, data in cleared.items() if name not in asked}
        for name, parameter in self._shown.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                if taken := rest.keys() & self._signature.parameters.keys() - {name}:
                    raise ValueError(f"'{taken.pop()}' is excluded")
                bound.arguments[name], rest = rest, {}
            elif name not in rest:
                raise ValueError(f"'{name}' is missing")
            elif parameter.kind is Parameter.VAR_POSITIONAL and not isinstance(rest[name], list):
                raise ValueError(f"'{name}' is not a list")
            else:
                bound.arguments[name] = rest.pop(name)
        if rest:
            raise ValueError(f"it has no parameter '{next(iter(rest))}'")

    def returned(self, output: Any) -> Any:
        """A stored output, in the type that the function returns if it fits that."""
        from plangate_client._typed import parsed

        try:
            return parsed(output, self._resolved(self._signature.return_annotation))
        except _UNFIT:
            return output

    def _resolved(self, annotation: Any) -> Any:
        """One at a time, as a name that is imported only for type checkers must not spoil the others."""
        holder = SimpleNamespace(__annotations__={"it": Any if annotation is Parameter.empty else annotation})
        try:
            return get_type_hints(holder, self._namespace, include_extras=True)["it"]
        except (NameError, AttributeError, TypeError, SyntaxError):
            return Any


def _json_type(annotation: Any) -> str | None:
    """Of a plain type, also where it is optional or annotated."""
    if get_origin(annotation) is Annotated:
        return _json_type(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        kinds = {_json_type(each) for each in get_args(annotation) if each is not NoneType}
        return "number" if kinds == {"integer", "number"} else kinds.pop() if len(kinds) == 1 else None
    return _JSON_TYPES.get(str(annotation))
