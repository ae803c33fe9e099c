import json
from typing import Any

from plangate_client.errors import NotJson


def encode(value: Any) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise NotJson("not_json", f"This cannot be sent as JSON: {error}") from None


def sanitized(value: Any) -> Any:
    """What a tool reports, as JSON data, with U+FFFD for each half of a character, which UTF-8 cannot hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=_shown)
    except (TypeError, ValueError, RecursionError):
        return value  # `encode` says what is wrong with it
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def is_plain(value: Any) -> bool:
    """Whether JSON gives it back as it is, unlike a tuple, an enum or a numeric key."""
    if type(value) is list:
        return all(map(is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    return value is None or type(value) in (str, int, float, bool)


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, and is not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def in_order_of(asked: Any, cleared: Any) -> Any:
    """`cleared` with its keys in the order in which they were asked, which the server does not keep."""
    if isinstance(asked, dict) and isinstance(cleared, dict):
        return {key: in_order_of(asked.get(key), cleared[key]) for key in asked | cleared if key in cleared}
    if isinstance(asked, list) and isinstance(cleared, list):
        return [*map(in_order_of, asked, cleared), *cleared[len(asked) :]]
    return cleared


def _shown(value: Any) -> Any:
    from plangate_client._typed import shown

    return shown(value)
