import json
from typing import Any

from plangate_client.errors import NotJson


def encode(value: Any) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise NotJson("not_json", f"This cannot be sent as JSON: {error}") from None


def mended(value: Any) -> Any:
    """`value` with U+FFFD for each half of a character, which UTF-8 cannot hold. It is for what a tool reports."""
    try:
        text = json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return value  # `encode` says what is wrong with it
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def require_plain(value: Any, name: str) -> None:
    """Refuse what JSON would give back as something else, such as a tuple, an enum or a numeric key."""
    try:
        encode(value)  # first, as it notices a value that holds itself
    except NotJson as error:
        raise NotJson(error.code, f"{name}: {error}") from None
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is list:
            pending += item
        elif type(item) is dict and all(type(key) is str for key in item):
            pending += item.values()
        elif item is not None and type(item) not in (str, int, float, bool):
            what = "a key that is not text" if type(item) is dict else f"a {type(item).__name__}"
            raise NotJson("not_json", f"{name} holds {what}, which JSON would not give back as it is.")
