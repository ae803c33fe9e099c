"""Secrets. Each is replaced by a handle when it arrives, and only the call that it is for gets it back.

That is for those which the policy declares. The same functions put `masks` in place of the others.
"""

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
from ledger.english import english
from plans.core.base import json_schema, references
from plans.core.base.references import as_text
from plans.core.evaluation.masks import STAND_IN, Masks, Place, is_about_secret_file, masks_in, may_need_masks
from plans.core.plan import rules
from plans.core.plan.document import ROOTS
from plans.core.policy.document import Policy, Tool

HANDLE = re.compile(r"pgsecret_[0-9a-f]{32}")
ECHO = "[secret]"


def is_handle(value: Any) -> bool:
    return isinstance(value, str) and HANDLE.fullmatch(value) is not None


class Vault(Masks):
    """One plan's secrets. This one knows only those that it has concealed itself."""

    def conceal(self, value: Any) -> Any:
        """The same value has the same handle in its plan, so an approval binds it. Guessing needs the key."""
        if value is None or is_handle(value):
            return value
        value = self.unmasked(value)
        handle = self._handle_of(value)
        self.arrived[handle] = value
        return handle

    def open(self, handle: str) -> Any:
        """Raises KeyError if it is not one of this plan's."""
        return self.arrived[handle]

    def opened(self, args: dict[str, Any]) -> dict[str, Any]:
        real = self.unmasked(args)
        return {name: self.open(value) if is_handle(value) else value for name, value in real.items()}

    def _handle_of(self, value: Any) -> str:
        return f"pgsecret_{hmac.new(self._key, canonical([self._plan_id, value]).encode(), 'sha256').hexdigest()[:32]}"

    def issues(self, tested: Iterable[rules.Rule], scope: dict[str, Any]) -> list[rules.Issue]:
        """How the real values fail these rules, with masks in the evidence."""
        return rules.issues(tested, self.unmasked(scope), self.remasked)


def concealed_args(tool: Tool, args: dict[str, Any], vault: Vault) -> dict[str, Any]:
    return masked_args(tool, with_handles(tool, args, vault), vault)


def masked_args(tool: Tool, args: dict[str, Any], vault: Vault) -> dict[str, Any]:
    masked: dict[str, Any] = vault.masked(args, _place_of(tool, args))
    return masked


def comparable_args(tool: Tool, args: dict[str, Any], vault: Vault) -> dict[str, Any]:
    """For telling whether two calls are the same, or hold the same resource."""
    return vault.comparable(args, _place_of(tool, vault.unmasked(args))) if masks_in(args) else args


def with_handles(tool: Tool, args: dict[str, Any], vault: Vault) -> dict[str, Any]:
    """The same object, if no declared secret was in the clear."""
    plain = {name: args[name] for name in tool.secret if args.get(name) is not None and not is_handle(args[name])}
    return args | {name: vault.conceal(value) for name, value in plain.items()} if plain else args


def masked_output(tool: Tool, args: dict[str, Any], output: Any, vault: Vault) -> Any:
    return vault.masked(output, Place(in_secret_file=is_about_secret_file(args), exempt=tool.not_secret))


def concealed_output(tool: Tool, output: Any, vault: Vault) -> Any:
    """With handles in place of the fields that are declared secret."""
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
    if not (policy.has_secrets or policy.has_password_format or may_need_masks(canonical(data))):
        return
    operations = _entries(data, "patch")
    plans = [plan for plan in (data, *_entries(data, "plan")) if isinstance(plan, dict)]
    steps = [step for plan in plans for step in _entries(plan, "steps")]
    steps += [step for operation in operations for step in _entries(operation, "step")]
    for part in (*plans, *steps, *(fields for each in (*plans, *operations) for fields in _entries(each, "fields"))):
        for key in part:
            part[key] = _masked_field(key, part[key], vault)
    for operation in operations:
        for key in (key for key in operation if key.lower() == "value"):
            operation[key] = _masked_field(str(field_of(operation, "field")), operation[key], vault)
    for step in steps:
        for call in (step, *_entries(step, "alternative"), *_entries(step, "compensate")):
            tool = policy.tool(str(field_of(call, "tool")))
            for args in _entries(call, "args"):
                for name in args.keys() & set(tool.secret):
                    args[name] = _concealed_text(args[name], vault, is_literal=field_of(step, "literal_args"))
                masked = masked_args(tool, args, vault).copy()
                args.clear()
                args.update(masked)


def field_of(data: Any, name: str) -> Any:
    """A key's value, under any spelling that a document may use."""
    fields = data.items() if isinstance(data, dict) else ()
    return next((value for key, value in fields if value is not None and to_snake(key[:64]) == name), None)


def misplaced(tool: Tool, args: dict[str, Any], vault: Vault) -> str | None:
    """Why a handle among these arguments does not open, if one does not."""
    if not STAND_IN.search(text := canonical(args)):
        return None
    if len(vault.values_of(masks := masks_in(text))) < len(masks):
        return english("The arguments hold a mask that this plan cannot open. Give the value itself.")
    for name, value in args.items():
        if name in tool.secret and is_handle(value):
            try:
                vault.open(value)
            except KeyError:
                return english("The secret in '{name}' is not one that this plan can open.").format(name=name)
        elif HANDLE.search(canonical({name: value})):
            return english(
                "'{name}' holds a secret, which can only be the whole of an argument that is declared secret."
            ).format(name=name[:80])
    return None


def violations(tool: Tool, args: dict[str, Any], vault: Vault) -> list[json_schema.Violation]:
    """How the real values fail the tool's schema. A message that might quote one names only the keyword."""
    if not tool.args_schema:
        return []
    hidden = {name for name in tool.secret if is_handle(args.get(name))}
    hidden |= {name for name, value in args.items() if masks_in(value)} if masks_in(args) else set()
    found = json_schema.violations(tool.args_schema, vault.opened(args) if hidden else args)

    def may_quote(violation: json_schema.Violation) -> bool:
        if violation.path:
            return violation.path[0] in hidden
        return bool(hidden) and violation.keywords[-1] not in ("required", "additionalProperties")

    return [
        v._replace(path=v.path[:1], message=english("it does not meet `{keyword}`").format(keyword=v.keywords[-1]))
        if may_quote(v)
        else v
        for v in found
    ]


def without_echoes(value: Any, secrets: Iterable[Any]) -> Any:
    """`value` with none of these secrets in it, as they are or as programs usually encode them."""
    forms = sorted({form for secret in secrets for form in forms_of(secret)}, key=len, reverse=True)
    if not forms:
        return value
    # A short one would be found inside ordinary words, and inside handles.
    echo = re.compile(
        "|".join([STAND_IN.pattern, *(re.escape(f) if len(f) > 5 else rf"(?<!\w){re.escape(f)}(?!\w)" for f in forms)])
    )

    def scrub(part: Any) -> Any:
        if isinstance(part, dict):
            return {scrub(key): scrub(item) for key, item in part.items()}
        if isinstance(part, list):
            return [scrub(item) for item in part]
        if isinstance(part, str):
            return echo.sub(lambda found: found[0] if STAND_IN.fullmatch(found[0]) else ECHO, part)
        return ECHO if type(part) in (int, float) and str(part) in forms else part

    return scrub(value)


def redacted(text: str) -> str:
    """For text that leaves Plangate, or sums something up: `[secret]` in place of each handle, mask or secret."""
    return STAND_IN.sub(ECHO, as_text(Masks().masked(text)))


def passwords(schema: json_schema.Schema, value: Any, at: tuple[str | int, ...] = ()) -> list[Any]:
    """The parts of `value` whose schema says `format: password`."""
    here = json_schema.part_at(schema, at) or {}
    if any(isinstance(each, dict) and each.get("format") == "password" for each in (here, *here.get("anyOf", ()))):
        return [value]
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, part in parts for found in passwords(schema, part, (*at, key))]


def forms_of(secret: Any) -> Iterator[str]:
    if isinstance(secret, dict | list):
        for part in secret.values() if isinstance(secret, dict) else secret:
            yield from forms_of(part)
    elif type(secret) in (str, int, float) and len(text := str(secret)) > 2:
        encoded = [
            encode(text.encode()).decode().rstrip("=") for encode in (base64.b64encode, base64.urlsafe_b64encode)
        ]
        escaped = [json.dumps(text)[1:-1], canonical(text)[1:-1], repr(text)[1:-1]]
        yield from (text, quote(text), quote(text, safe=""), quote_plus(text), *escaped, *encoded)


def _place_of(tool: Tool, args: dict[str, Any]) -> Place:
    marked = passwords(tool.args_schema, args) if tool.args_schema and tool.has_password_format else ()
    return Place(exempt=tool.not_secret, passwords=marked)


def _masked_field(name: str, value: Any, vault: Vault) -> Any:
    """Of a plan or a step. Ids and rules stay as they are, since they are names and code."""
    field = to_snake(name[:64])
    if field in ("goal", "why", "objective", "non_goals", "assumptions", "choices"):
        return vault.masked(value, Place(is_prose=True))
    return vault.masked(value) if field in ("facts", "metadata", "result") else value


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
