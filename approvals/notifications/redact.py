"""A gate's summary for places outside Plangate, where many more people can read it."""

import re
from typing import Any

from plans.core.base import json_schema
from plans.core.evaluation import secret_refs
from plans.core.policy.document import Policy
from plans.models import Gate

_TOKEN = re.compile(
    r"""
      -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----.*
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*                                     # a JSON Web Token
    | \b(?:AKIA|ASIA)[0-9A-Z]{16}\b | \bAIza[\w-]{30,}                      # AWS, Google
    | \b(?:gh[pousr]|github_pat|npm|hf|pg|pgsecret|whsec|[sr]k_(?:live|test))_[\w-]{16,}
    | \b(?:sk|glpat|pypi|xox[a-z]|xapp)-[\w-]{10,}
    | (?<=\bBearer\ )[\w.~+/=-]{12,} | (?<=\bBasic\ )[\w+/=]{16,}
    | (?<=://)[^/\s:@]+:[^/\s@]+(?=@)                                       # a password in an address
    """,
    re.VERBOSE | re.DOTALL,
)


def summary_of(gate: Gate, policy: Policy) -> str:
    summary = gate.summary
    is_a_call = gate.kind in Gate.WITH_A_CALL
    if is_a_call and (schema := policy.tool(gate.preview["tool"]).args_schema):
        summary = secret_refs.without_echoes(summary, _passwords(schema, gate.preview["args"]))
    return without_tokens(summary)


def has_secret_arguments(gate: Gate, policy: Policy) -> bool:
    """Whether the policy calls any of them secret, or a password. It reads them all, so the call must be small."""
    tool, args = policy.tool(gate.preview["tool"]), gate.preview["args"]
    is_declared = any(args.get(name) is not None for name in tool.secret)
    return is_declared or bool(tool.args_schema and _passwords(tool.args_schema, args, most=None))


def without_tokens(text: str) -> str:
    return _TOKEN.sub(secret_refs.ECHO, text)


def _passwords(
    schema: json_schema.Schema, value: Any, at: tuple[str | int, ...] = (), most: int | None = 20
) -> list[Any]:
    here = json_schema.part_at(schema, at) or {}
    if any(
        isinstance(auth_method, dict) and auth_method.get("format") == "password"
        for auth_method in (here, *here.get("anyOf", ()))
    ):
        return [value]
    parts = value.items() if isinstance(value, dict) else enumerate(value[:most]) if isinstance(value, list) else ()
    return [found for key, part in parts for found in _passwords(schema, part, (*at, key), most)]
