"""Secrets that nobody declared. A mask stands for each, in place of a whole value or inside text.

Unlike a declared secret's handle, a mask only keeps a value from readers. Rules, calls and later steps get the value,
and whoever may decide a gate can reveal it.
"""

import hmac
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ledger.canonical import canonical
from plans.core.base import secret_patterns
from plans.core.base.references import as_text

PREFIX = "pgmasked_"
MASK = re.compile(rf"{PREFIX}[0-9a-f]{{32}}")
STAND_IN = re.compile(r"pg(?:masked|secret)_[0-9a-f]{32}")

_PATHS = ("file_path", "filePath", "path", "file", "filename", "file_name")


def masks_in(value: Any) -> list[str]:
    text = value if isinstance(value, str) else canonical(value)
    return list(dict.fromkeys(MASK.findall(text))) if PREFIX in text else []


def may_need_masks(text: str) -> bool:
    return PREFIX in text or secret_patterns.may_hold_secret(text)


def is_about_secret_file(args: dict[str, Any]) -> bool:
    return any(isinstance(path := args.get(key), str) and secret_patterns.is_secret_file(path) for key in _PATHS)


@dataclass(frozen=True)
class Place:
    """What is known of a value from where it stands."""

    name: str = ""
    is_prose: bool = False
    in_secret_file: bool = False
    exempt: Collection[str] = ()  # names, from the policy's `not_secret`
    passwords: Collection[Any] = ()  # values whose schema says `format: password`


class Masks:
    """One plan's masks. This one knows only those that it has made itself."""

    def __init__(self, key: bytes = b"", plan_id: str = "") -> None:
        self._key, self._plan_id = key, plan_id
        self.arrived: dict[str, Any] = {}  # what has yet to be stored
        self._known: dict[str, Any] = {}

    def values_of(self, masks: Iterable[str]) -> dict[str, Any]:
        """Of those that are this plan's."""
        masks = list(masks)
        self._known |= {mask: self.arrived[mask] for mask in masks if mask in self.arrived}
        self._known |= self._load(missing) if (missing := [mask for mask in masks if mask not in self._known]) else {}
        return {mask: self._known[mask] for mask in masks if mask in self._known}

    def mask(self, value: Any) -> str:
        """The same value has the same mask in its plan, so an approval binds it. Guessing needs the key."""
        signed = hmac.new(self._key, canonical([PREFIX, self._plan_id, value]).encode(), "sha256")
        mask = f"{PREFIX}{signed.hexdigest()[:32]}"
        self.arrived[mask] = self._known[mask] = value
        return mask

    def masked(self, value: Any, place: Place = Place()) -> Any:
        """`value` with its secrets masked. The same object, if it cannot hold any."""
        text = canonical([place.name, value])
        if not (place.in_secret_file or place.passwords or may_need_masks(text)):
            return value
        # A mask that the agent has moved must not hide what is no secret here, such as `--force`.
        moved = self.values_of(masks_in(text))
        opened = {mask: real for mask, real in moved.items() if not secret_patterns.is_plain_token(as_text(real))}
        return self._masked(filled(value, opened), place)

    def masked_text(self, text: str) -> str:
        """For what people and models write: a goal, a reason, a message."""
        return as_text(self.masked(text, Place(is_prose=True)))

    def unmasked(self, value: Any) -> Any:
        """The real value, which nothing may store. The same object, if it holds no mask of this plan's."""
        return filled(value, self.values_of(masks_in(value)))

    def remasked(self, value: Any) -> Any:
        """For what was worked out from real values, and may quote one."""
        known = {real: mask for mask, real in self._known.items()}
        if type(value) in (str, int) and value in known:
            return known[value]
        return self.with_echoes_masked(value, map(as_text, known))

    def with_echoes_masked(self, value: Any, secrets: Iterable[str]) -> Any:
        # With a backslash it is an escaped form, which would unmask wrongly once its JSON text had been read.
        sought = {each for each in secrets if len(each) >= (6 if each.isalpha() or each.isdigit() else 4)}
        text = canonical(value) if sought else ""
        if not (found := [each for each in sought if "\\" not in each and canonical(each)[1:-1] in text]):
            return value
        echo = re.compile("|".join([STAND_IN.pattern, *map(re.escape, sorted(found, key=len, reverse=True))]))

        def mask(echoed: re.Match[str]) -> str:
            return echoed[0] if STAND_IN.fullmatch(echoed[0]) else self.mask(echoed[0])

        return _map_text(value, lambda part: echo.sub(mask, part))

    def adopted(self, value: Any, source: "Masks") -> Any:
        """A value from another plan, with this plan's masks in place of that one's."""
        return filled(value, {mask: self.mask(real) for mask, real in source.values_of(masks_in(value)).items()})

    def comparable(self, value: Any, place: Place) -> Any:
        """Equal for equal real values in any plan, however they came to be masked, and no help in guessing one."""
        return Masks(self._key).masked(self.unmasked(value), place) if masks_in(value) else value

    def _load(self, names: list[str]) -> dict[str, Any]:
        """The stored values of these masks or handles."""
        return {}

    def _masked(self, value: Any, place: Place) -> Any:
        if place.name in place.exempt:
            return value
        if isinstance(value, dict):
            inner = replace(place, in_secret_file=place.in_secret_file or is_about_secret_file(value))
            return {
                self._in_text(key, Place()): self._masked(item, replace(inner, name=_name_of(key, value, place)))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [
                self._masked(item, replace(place, name=before) if _is_option(before) else place)
                for before, item in zip(["", *value], value, strict=False)
            ]
        if type(value) is int and (secret_patterns.is_password_name(place.name) or value in place.passwords):
            return self.mask(value)
        if not isinstance(value, str) or MASK.fullmatch(value):
            return value
        if secret_patterns.is_secret_name(place.name) or value in place.passwords:
            real = self.unmasked(value)
            if secret_patterns.is_literal(real) and not STAND_IN.search(real):
                return self.mask(real)
        return self._in_text(value, place)

    def _in_text(self, text: str, place: Place) -> str:
        parts, position = [], 0
        for start, end in secret_patterns.spans(text, is_prose=place.is_prose, in_secret_file=place.in_secret_file):
            # A handle stays in sight, so that the call is refused for it.
            if not STAND_IN.search(real := as_text(self.unmasked(text[start:end]))):
                parts += [text[position:start], self.mask(real)]
                position = end
        return "".join([*parts, text[position:]])


def _name_of(key: str, holder: dict[str, Any], place: Place) -> str:
    """As in `{name: DB_PASSWORD, value: x}` and `secrets: {db: x}`, a value can be named from outside."""
    if key in place.exempt:
        return key
    if key == "value" and isinstance(label := holder.get("name", holder.get("key")), str):
        return label
    is_inherited = key in ("value", "key") or place.name.lower().endswith("s")
    return place.name if is_inherited and secret_patterns.is_secret_name(place.name) else key


def _is_option(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word and secret_patterns.is_secret_name(word)


def filled(value: Any, values: dict[str, Any]) -> Any:
    """`value` with these masks replaced."""

    def fill(text: str) -> Any:
        if text in values:
            return values[text]
        return MASK.sub(lambda found: as_text(values.get(found[0], found[0])), text) if PREFIX in text else text

    return _map_text(value, fill) if values else value


def _map_text(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {as_text(change(key)): _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
