"""JSON Schema, without fetching and without backtracking patterns."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import jsonschema_rs

from ledger.canonical import canonical
from plans.core.caches import purgeable_cache
from plans.core.problems import Path, spell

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
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return str(getattr(error, "message", error))[:300]
    return None


def violations(schema: Schema, value: Any) -> list[Violation]:
    found = islice(_validator(canonical(schema)).iter_errors(value), 50)
    return [Violation(tuple(e.instance_path), tuple(e.evaluation_path), _shortened(e.message)) for e in found]


def with_defaults(schema: Schema, value: Any, root: Schema | None = None) -> Any:
    """A copy of `value` in which absent properties have their defaults."""
    root = root or schema
    for part in _parts(schema, root):
        if isinstance(value, dict):
            properties = part.get("properties", {})
            defaults = {
                name: inner["default"]
                for name, described in properties.items()
                for inner in _parts(described, root)
                if "default" in inner
            }
            value = defaults | {k: with_defaults(properties.get(k, {}), v, root) for k, v in value.items()}
        elif isinstance(value, list) and isinstance(part.get("items"), dict):
            value = [with_defaults(part["items"], item, root) for item in value]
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
def _validator(text: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(json.loads(text), offline=True, pattern_options=jsonschema_rs.RegexOptions())
