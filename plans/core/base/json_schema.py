"""JSON Schema, without fetching. A pattern that backtracks is tested in the sandbox."""

import copy
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import islice
from operator import getitem
from typing import Any, NamedTuple

import jsonschema_rs

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import sandbox
from plans.core.base.caches import purgeable_cache
from plans.core.base.problems import Path, spell

Schema = dict[str, Any]


class Violation(NamedTuple):
    path: Path
    keywords: Path
    message: str

    def __str__(self) -> str:
        return f"{spell(self.path)}: {self.message}" if self.path else self.message


def complaint(schema: Schema) -> str | None:
    """Why this is not a usable schema."""
    try:
        _validator(canonical(schema))
    except ValueError as error:
        return str(error)[:300]
    return None


def violations(schema: Schema, value: Any, limit: int | None = 50) -> list[Violation]:
    """Raises ValueError if the schema is not usable."""
    text = canonical(schema)
    try:
        return sandbox.run(_violations, text, value, limit) if _validator(text)[1] else _violations(text, value, limit)
    except sandbox.LimitExceeded as error:
        return [Violation((), ("pattern",), english("it could not be tested, because {cause!s}").format(cause=error))]


def _violations(text: str, value: Any, limit: int | None) -> list[Violation]:
    found = islice(_validator(text)[0].iter_errors(value), limit)
    return [Violation(tuple(e.instance_path), tuple(e.evaluation_path), _shortened(e.message)) for e in found]


def with_defaults(schema: Schema, value: Any) -> Any:
    """A copy of `value` in which absent properties have their defaults.

    A default need not fit its own schema, and `default: null` on an integer means only that it may be left out.
    """
    added: set[Path] = set()
    filled = _filled(schema, value, schema, (), added)
    misfits = violations(schema, filled, limit=None) if added else []
    unfit = added & {misfit.path[:length] for misfit in misfits for length in range(1, len(misfit.path) + 1)}
    for *path, name in sorted(unfit, key=len, reverse=True):
        del reduce(getitem, path, filled)[name]
    return filled


def _filled(schema: Schema, value: Any, root: Schema, at: Path, added: set[Path]) -> Any:
    for part in _parts(schema, root):
        if isinstance(value, dict):
            properties = part.get("properties", {})
            defaults = {
                name: copy.deepcopy(inner["default"])
                for name, described in properties.items()
                for inner in _parts(described, root)
                if "default" in inner and name not in value
            }
            added.update((*at, name) for name in defaults)
            value = defaults | {k: _filled(properties.get(k, {}), v, root, (*at, k), added) for k, v in value.items()}
        elif isinstance(value, list) and isinstance(part.get("items"), dict):
            value = [_filled(part["items"], item, root, (*at, n), added) for n, item in enumerate(value)]
    return value


def part_at(schema: Schema, path: Path) -> Schema | None:
    """The schema of the value at `path`: empty if nothing is said, None if it is not among the declared fields."""
    here = schema
    for key in path:
        parts = list(_parts(here, schema))
        if isinstance(key, int):
            found = [part["items"] for part in parts if "items" in part]
        else:
            found = [part["properties"][key] for part in parts if key in part.get("properties", {})]
            declared = {name for part in parts for name in (*part.get("properties", ()), *part.get("required", ()))}
            if declared and key not in declared:
                return None
        here = found[0] if found and isinstance(found[0], dict) else {}
    return {key: value for part in _parts(here, schema) for key, value in part.items()}


def types(schema: Schema | None) -> set[str]:
    declared = (schema or {}).get("type", [])
    return {declared} if isinstance(declared, str) else set(declared)


def _parts(schema: Any, root: Schema) -> Iterator[Schema]:
    """The schema, and those that always apply along with it."""
    queue, seen = [schema], set()
    while queue:
        part = queue.pop(0)
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            queue += [*part.get("allOf", ()), _target(part.get("$ref", ""), root)]


def _target(reference: str, root: Schema) -> Any:
    if not reference.startswith("#"):
        return None
    here: Any = root
    for key in reference.split("/")[1:]:
        here = here.get(key) if isinstance(here, dict) else None
    return here


def _shortened(message: str) -> str:
    # A message opens with the value, which can be megabytes, and ends with the cause.
    return message if len(message) <= 300 else f"{message[:140]} … {message[-140:]}"


@purgeable_cache(256)
def _validator(text: str) -> tuple[jsonschema_rs.Validator, bool]:
    """The validator, and whether it backtracks, which only a lookaround or a backreference needs."""
    build = partial(jsonschema_rs.validator_for, json.loads(text), offline=True)
    try:
        with suppress(ValueError):
            return build(pattern_options=jsonschema_rs.RegexOptions()), False
        return build(pattern_options=jsonschema_rs.FancyRegexOptions()), True
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(getattr(error, "message", str(error))) from None
