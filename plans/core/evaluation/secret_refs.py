"""Secrets. Each is replaced by a handle when it arrives, and only the call that it is for gets it back."""

import base64
import hmac
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic.alias_generators import to_snake

from ledger.canonical import canonical
from plans.core.base import json_schema, references
from plans.core.plan.document import ROOTS
from plans.core.policy.document import Policy, Tool

HANDLE = re.compile(r"pgsecret_[0-9a-f]{32}")
ECHO = "[secret]"


def is_handle(value: Any) -> bool:
    return isinstance(value, str) and HANDLE.fullmatch(value) is not None


class Vault:
    """One plan's secrets. This one knows only those that it has concealed itself."""

    def __init__(self, key: bytes = b"", plan_id: str = "") -> None:
        self._key, self._plan_id = key, plan_id
        self.arrived: dict[str, Any] = {}

    def conceal(self, value: Any) -> Any:
        """The same value has the same handle in its plan, so an approval binds it. Guessing needs the key."""
        if value is None or is_handle(value):
            return value
        handle = (
            f"pgsecret_{hmac.new(self._key, canonical([self._plan_id, value]).encode(), 'sha256').hexdigest()[:32]}"
        )
        self.arrived[handle] = value
        return handle

    def open(self, handle: str) -> Any:
        """Raises KeyError if it is not one of this plan's."""
        return self.arrived[handle]

    def opened(self, args: dict[str, Any]) -> dict[str, Any]:
        return {name: self.open(value) if is_handle(value) else value for name, value in args.items()}


def concealed_args(tool: Tool, args: dict[str, Any], vault: Vault) -> dict[str, Any]:
    """The same object, if there was nothing to conceal."""
    plain = {name: args[name] for name in tool.secret if args.get(name) is not None and not is_handle(args[name])}
    return args | {name: vault.conceal(value) for name, value in plain.items()} if plain else args


def concealed_output(tool: Tool, output: Any, vault: Vault) -> Any:
    if tool.secret_output and isinstance(output, str) and output:
        # Text in which the fields cannot be found may hold them anywhere.
        unpacked = references.unpacked(output)
        return (
            canonical(concealed_output(tool, unpacked, vault))
            if isinstance(unpacked, dict | list)
            else vault.conceal(output)
        )
    for field in tool.secret_output:
        output = _concealed_field(output, field, vault)
    return output


def conceal_in_document(data: Any, policy: Policy, vault: Vault) -> None:
    """Replace the secrets in a plan or a proposal as it was read. It is not parsed yet, as errors quote their input."""
    operations = _entries(data, "patch")
    steps = [step for plan in (data, *_entries(data, "plan")) for step in _entries(plan, "steps")]
    for step in (*steps, *(step for operation in operations for step in _entries(operation, "step"))):
        for call in (step, *_entries(step, "alternative"), *_entries(step, "compensate")):
            tool = policy.tool(str(field_of(call, "tool")))
            for args in _entries(call, "args"):
                for name in args.keys() & set(tool.secret):
                    args[name] = _concealed_text(args[name], vault, is_literal=field_of(step, "literal_args"))


def field_of(data: Any, name: str) -> Any:
    """A key's value, under any spelling that a document may use."""
    fields = data.items() if isinstance(data, dict) else ()
    return next((value for key, value in fields if value is not None and to_snake(key[:64]) == name), None)


def misplaced(tool: Tool, args: dict[str, Any], vault: Vault) -> str | None:
    """Why a handle among these arguments does not open, if one does not."""
    if not HANDLE.search(canonical(args)):
        return None
    for name, value in args.items():
        if name in tool.secret and is_handle(value):
            try:
                vault.open(value)
            except KeyError:
                return f"The secret in '{name}' is not one that this plan can open."
        elif HANDLE.search(canonical({name: value})):
            return f"'{name[:80]}' holds a secret, which can only be the whole of an argument that is declared secret."
    return None


def violations(tool: Tool, args: dict[str, Any], vault: Vault) -> list[json_schema.Violation]:
    """How the real values fail the tool's schema. A message that might quote one names only the keyword."""
    hidden = {name for name in tool.secret if is_handle(args.get(name))}
    found = json_schema.violations(tool.args_schema, vault.opened(args) if hidden else args) if tool.args_schema else []

    def may_quote(violation: json_schema.Violation) -> bool:
        if violation.path:
            return violation.path[0] in hidden
        return bool(hidden) and violation.keywords[-1] not in ("required", "additionalProperties")

    return [
        v._replace(path=v.path[:1], message=f"it does not meet `{v.keywords[-1]}`") if may_quote(v) else v
        for v in found
    ]


def without_echoes(value: Any, secrets: Iterable[Any]) -> Any:
    """`value` with none of these secrets in it, as they are or as programs usually encode them."""
    forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)
    if not forms:
        return value
    # A short one would be found inside ordinary words, and inside handles.
    echo = re.compile(
        "|".join([HANDLE.pattern, *(re.escape(f) if len(f) > 5 else rf"(?<!\w){re.escape(f)}(?!\w)" for f in forms)])
    )

    def scrub(part: Any) -> Any:
        if isinstance(part, dict):
            return {scrub(key): scrub(item) for key, item in part.items()}
        if isinstance(part, list):
            return [scrub(item) for item in part]
        if isinstance(part, str):
            return echo.sub(lambda found: found[0] if is_handle(found[0]) else ECHO, part)
        return ECHO if type(part) in (int, float) and str(part) in forms else part

    return scrub(value)


def _forms(secret: Any) -> Iterator[str]:
    if isinstance(secret, dict | list):
        for part in secret.values() if isinstance(secret, dict) else secret:
            yield from _forms(part)
    elif type(secret) in (str, int, float) and len(text := str(secret)) > 2:
        encoded = [
            encode(text.encode()).decode().rstrip("=") for encode in (base64.b64encode, base64.urlsafe_b64encode)
        ]
        escaped = [json.dumps(text)[1:-1], canonical(text)[1:-1], repr(text)[1:-1]]
        yield from (text, quote(text), quote(text, safe=""), quote_plus(text), *escaped, *encoded)


def _concealed_field(value: Any, field: str, vault: Vault) -> Any:
    """A dot in `field` leads into an object. It is looked for at any depth, since services wrap their results."""
    if isinstance(value, list):
        return [_concealed_field(item, field, vault) for item in value]
    if not isinstance(value, dict):
        return value
    first, _, rest = field.partition(".")
    return {
        key: vault.conceal(item)
        if key == field
        else _concealed_field(item, rest if rest and key == first else field, vault)
        for key, item in value.items()
    }


def _concealed_text(value: Any, vault: Vault, *, is_literal: Any) -> Any:
    """A reference stays, for validation to judge. Text that only looks like the start of one is just text."""
    if str(is_literal).lower() not in ("true", "1", "yes", "on"):
        with suppress(references.BadReference):
            if any(references.find(value, ROOTS)):
                return value
            value = references.substitute(value, ROOTS, lambda _: None)
    return vault.conceal(value)


def _entries(data: Any, name: str) -> list[dict[str, Any]]:
    value = field_of(data, name)
    return [entry for entry in (value if isinstance(value, list) else [value]) if isinstance(entry, dict)]
