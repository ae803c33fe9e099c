"""A tool's default values, which the call has though the model did not send them."""

from typing import Any


def with_defaults(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """`schema` is the JSON Schema of the tool's parameters."""

    def resolved(part: Any, value: Any) -> dict[str, Any]:
        if not isinstance(part, dict):
            return {}
        if "$ref" in part:
            return resolved(schema.get("$defs", {}).get(part["$ref"].rpartition("/")[2]), value)
        kind = "object" if isinstance(value, dict) else "array"
        fitting = [found for each in part.get("anyOf", ()) if (found := resolved(each, value)).get("type") == kind]
        return fitting[0] if len(fitting) == 1 else part  # of several, only the tool knows which it will take

    def filled(value: Any, part: Any) -> Any:
        if isinstance(value, list):
            return [filled(item, resolved(part, value).get("items")) for item in value]
        if not isinstance(value, dict):
            return value
        fields = resolved(part, value).get("properties", {})
        absent = {name: field for name, field in fields.items() if name not in value and isinstance(field, dict)}
        defaults = {name: field["default"] for name, field in absent.items() if "default" in field}
        return {name: filled(item, fields.get(name)) for name, item in value.items()} | defaults

    return dict(filled(args, schema))
