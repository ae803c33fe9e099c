"""The single values in a document, and whether one appears whole among others."""

import json
import re
import string
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

from plans.core.base import references

Key = Decimal | str

# A letter or digit of a script that puts spaces between its words. Thai, Lao, Myanmar, Khmer, kana and Han put none.
_WORD = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
_UNSPACED = re.compile(rf"(?!{_WORD})\w")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?")
# Not a part of a word, an id, a date, a time or a longer number.
_NUMBER_IN_TEXT = re.compile(
    rf"(?<!{_WORD})(?<![0-9][.,:/])(?<!{_WORD}-)(?<![-.](?=[0-9]))-?(?:[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+|0|[1-9][0-9]*)"
    rf"(?:\.[0-9]+)?(?!{_WORD}|[.,:/-][0-9]|@)"
)
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+\.[^\s@]+")
# The end of the text before a match, if that makes it the tail of a longer address. These are RFC 5322's signs.
_SIGNS = r"[.!#$%&'*+/=?^`{|}~-]+\Z"
_LOCAL_PART, _UNSPACED_LOCAL_PART = re.compile(_WORD + _SIGNS), re.compile(rf"\w{_SIGNS}")
_LONGEST_LOCAL_PART = 64
_QUOTES = ("'", "`", "*")
# `str.lower` would turn the Kelvin sign into a "k", and so make two addresses one.
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ESCAPE_BEFORE = r"(?:(?<![0-9])|(?<=u[0-9a-fA-F]{4}))"


def leaves(value: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no list or object, with its JSON Pointer."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{pointer}/{token(key)}")
    else:
        yield pointer, value


def token(key: str | int) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def parts_of(pointer: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def at(value: Any, parts: list[str]) -> Any:
    for part in parts:
        value = value[int(part)] if isinstance(value, list) else value[part]
    return value


def as_data(result: Any) -> Any:
    """A result that is JSON in a string, or in MCP content, as that JSON."""
    if isinstance(result, dict) and isinstance(result.get("structuredContent"), dict):
        return result["structuredContent"]
    is_envelope = isinstance(result, dict) and result.keys() <= {"content", "isError", "structuredContent", "_meta"}
    blocks = result.get("content") if is_envelope else result
    if isinstance(blocks, list) and blocks and all(_is_text_block(block) for block in blocks):
        texts = [as_data(block["text"]) for block in blocks]
        return texts[0] if len(texts) == 1 else texts
    if (
        isinstance(result, str)
        and result.lstrip()[:1] in ("{", "[")
        and (data := references.unpacked(result)) != result
    ):
        return as_data(data)
    return result


def key_of(value: Any) -> Key | None:
    """Equal for two spellings of one value, such as 285.0 and "285.00". None for one that says nothing, as `true`."""
    if type(value) in (int, float):
        return Decimal(str(value))
    if not isinstance(value, str) or not (text := value.strip()):
        return None
    if _PLAIN_NUMBER.fullmatch(text):
        return Decimal(text)
    return text.translate(_ASCII_LOWER) if is_address(text) else text


def is_address(text: str) -> bool:
    return len(text) <= 320 and bool(_ADDRESS.fullmatch(text))


class Sought:
    """One value to look for."""

    def __init__(self, key: Key) -> None:
        self.key, self._any_case = key, isinstance(key, str) and is_address(key)

    def is_in(self, leaf: Any) -> bool:
        """Whether the leaf is this value, or is text that holds it whole."""
        if not isinstance(leaf, str):
            return key_of(leaf) == self.key
        if isinstance(self.key, Decimal):
            found = _NUMBER_IN_TEXT.findall(leaf) if self._digits in leaf else ()
            return any(Decimal(number.replace(",", "")) == self.key for number in found)
        text = leaf.translate(_ASCII_LOWER) if self._any_case else leaf
        start = text.find(self.key)
        while start >= 0:
            before, after = self._edges
            end = start + len(self.key)
            if before.match(text, start) and after.match(text, end) and not self._ends_an_address(text, start, end):
                return True
            start = text.find(self.key, start + 1)
        return False

    def _ends_an_address(self, text: str, start: int, end: int) -> bool:
        """As `z@example.com` does in `bob=z@example.com`, but not in `to='z@example.com'`."""
        if not self._any_case or (text[start - 1 : start] in _QUOTES and text[start - 1] == text[end : end + 1]):
            return False
        local_part = _UNSPACED_LOCAL_PART if _UNSPACED.match(text, start) else _LOCAL_PART
        return bool(local_part.search(text, max(0, start - _LONGEST_LOCAL_PART), start))

    def is_echoed_by(self, args: Any) -> bool:
        """Whether a result could have it from these arguments. A tool may change the case, or take a text apart."""
        if isinstance(self.key, Decimal):
            return any(self.is_in(leaf) for _, leaf in leaves(args))
        return any(self.key.casefold() in str(leaf).casefold() for _, leaf in leaves(args))

    def may_be_in(self, stored: str) -> bool:
        """A quick test of JSON text, which may hold further JSON in its strings. It errs toward yes."""
        if isinstance(self.key, Decimal):
            return self._digits in stored and (abs(self.key) >= 1000 or bool(self._whole_digits.search(stored)))
        return any(piece in (stored.lower() if self._any_case else stored) for piece in self._pieces)

    @cached_property
    def _digits(self) -> str:
        """Those that no comma can split."""
        return str(abs(int(self.key)))[-3:]

    @cached_property
    def _whole_digits(self) -> re.Pattern[str]:
        return re.compile(rf"{_ESCAPE_BEFORE}{self._digits}(?![0-9])")

    @cached_property
    def _pieces(self) -> list[str]:
        """One of these is in any JSON text that holds the value, however that is escaped."""
        text = str(self.key)[:200]
        if runs := re.findall(r"[A-Za-z0-9]+", text):
            return [max(runs, key=len)]
        escape = json.dumps(text[0])[3:7] if not text[0].isascii() else ""
        return [text[0], escape, escape.upper()]

    @cached_property
    def _edges(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """What may not stand before and after it: more of the same word, address, path or id."""
        text = str(self.key)
        joins = r".@+\-" + (r"/\\?&=%#:" if "/" in text else "")
        before = "" if _UNSPACED.match(text) else rf"(?<!{_WORD})(?<!{_WORD}[{joins}'])(?<!\w@)"
        after = "" if _UNSPACED.match(text[-1]) else rf"(?![{joins}]?{_WORD})"
        if self._any_case:  # in any script, a part of an address is another address
            before = before or rf"(?<!\w)(?<!\w[{joins}'])"
            after = rf"{after}(?!\.\w)" if after else rf"(?![{joins}]?\w)"
        return re.compile(before), re.compile(after)


def places_in(data: Any, sought: Sought, pointer: str = "") -> Iterator[str]:
    """The pointers at which the value appears, as a value or as a key."""
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            inner = f"{pointer}/{token(key)}"
            is_key = isinstance(key, str) and key_of(key) == sought.key
            yield from [inner] if is_key else places_in(item, sought, inner)
    elif sought.is_in(data):
        yield pointer


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)
