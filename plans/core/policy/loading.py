"""Reading a policy from its text, with the checks that only a new one must pass."""

from collections.abc import Iterator
from contextlib import suppress

from ledger.english import english
from plans.core.base import formatting, patterns, references
from plans.core.base.parsing import Syntax, read, with_lines
from plans.core.base.problems import InvalidDocument, Path, Problem, suggestion
from plans.core.cel import compiling, expressions
from plans.core.cel.expressions import Reads
from plans.core.plan.document import THINK
from plans.core.policy.built_in import REVIEW
from plans.core.policy.document import BUILT_IN, Policy, Tool
from plans.core.policy.formats import unknown_language, why_never_applies
from plans.core.policy.named_values import NAME, PLACEHOLDER


def load_policy(raw: bytes, syntax: Syntax | None = None) -> Policy:
    try:
        data = read(raw, syntax)
        policy = compiling.compiled(lambda: Policy.parse(data))
        if problems := [Problem("schema", message, path) for path, message in _loose_ends(policy)]:
            raise InvalidDocument(*problems)
    except InvalidDocument as error:
        raise InvalidDocument(*with_lines(error.problems, raw)) from None
    return policy


def _loose_ends(policy: Policy) -> Iterator[tuple[Path, str]]:
    """Names that lead nowhere. A rule on a misspelt tool would silently guard nothing."""
    for name in (THINK, REVIEW):
        if name in policy.tools:
            yield ("tools", name), english("'{name}' is built in, and cannot be redefined.").format(name=name)
    for name, tool in policy.tools.items():
        if tool.run and (mcp := tool.run.mcp) and mcp.server not in policy.mcp_servers:
            hint = suggestion(mcp.server, policy.mcp_servers)
            yield (
                ("tools", name, "run", "mcp", "server"),
                (english("'{server}' is not among the mcp_servers.").format(server=mcp.server) + hint),
            )
        for at, secret in _secrets_read(policy, name, tool) if tool.secret else ():
            yield (
                at,
                english(
                    "This reads '{secret}', which is a secret of '{name}'. Only the call itself gets a secret."
                ).format(secret=secret, name=name),
            )
        for argument in tool.secret:
            if "." in argument and argument not in (tool.args_schema or {}).get("properties", {}):
                whole = argument.partition(".")[0]
                yield (
                    ("tools", name, "secret"),
                    english("Only a whole argument can be secret. Name '{whole}', not '{argument}'.").format(
                        whole=whole, argument=argument
                    ),
                )
        for argument, format in tool.formats.items():
            if format.code and (cause := unknown_language(format.code)):
                yield ("tools", name, "formats", argument, "code"), cause
            if cause := why_never_applies(format, argument, tool.args_schema):
                yield ("tools", name, "formats", argument), cause
        if tool.run and patterns.is_pattern(name):
            yield (
                ("tools", name, "run"),
                english("A pattern cannot have a `run`: every tool that it covers would be the same."),
            )
        for key, lookup in tool.context.items():
            at = ("tools", name, "context", key)
            source = policy.tool(lookup.tool)
            if source.risk != "read" or lookup.tool in BUILT_IN:
                yield (*at, "tool"), english("'{tool}' must be a listed tool of risk `read`.").format(tool=lookup.tool)
            try:
                list(references.find(lookup.args, ("args",)))
            except references.BadReference as error:
                yield (*at, "args"), str(error)
    yield from _loose_values(policy)
    capabilities = {capability for tool in policy.tools.values() for capability in tool.capabilities}
    seen = set()
    for index, rule in enumerate(policy.rules):
        if rule.id in seen:
            yield ("rules", index, "id"), english("Two rules have the id '{rule}'.").format(rule=rule.id)
        seen.add(rule.id)
        for name in rule.tool:
            is_listed = policy.entry_for(name) or any(patterns.covers(name, listed) for listed in policy.tools)
            if not is_listed and name not in (THINK, REVIEW):
                yield (
                    ("rules", index, "tool"),
                    (english("'{name}' is not among the tools.").format(name=name) + suggestion(name, policy.tools)),
                )
        for name in set(rule.capability) - capabilities:
            yield (
                ("rules", index, "capability"),
                (english("No tool has the capability '{name}'.").format(name=name) + suggestion(name, capabilities)),
            )


def _loose_values(policy: Policy) -> Iterator[tuple[Path, str]]:
    for name in (name for name in policy.values if not NAME.fullmatch(name)):
        yield ("values", name), english("A value's name has only letters, digits and _, and starts with no digit.")
    read: dict[Path, list[str]] = {}
    for index, rule in enumerate(policy.rules):
        read["rules", index] = [*rule.reads.keys("values"), *PLACEHOLDER.findall(f"{rule.text} {rule.deny}")]
    for name, tool in policy.tools.items():
        read["tools", name, "show"] = [
            key for each in tool.show.values() for key in expressions.reads(each).keys("values")
        ]
    for path, names in read.items():
        for name in (name for name in dict.fromkeys(names) if name not in policy.values):
            yield (
                path,
                (english("'{name}' is not among the values.").format(name=name) + suggestion(name, policy.values)),
            )


def _secrets_read(policy: Policy, name: str, tool: Tool) -> Iterator[tuple[Path, str]]:
    """Each place in the policy that reads a secret argument of this tool. To read `args` whole is to read them all."""

    def keys(reads: Reads) -> list[str]:
        return tool.secret if reads.all_of("args") else reads.keys("args")

    at: Path = ("tools", name)
    read: dict[Path, list[str]] = {
        (*at, "show", label): keys(expressions.reads(text)) for label, text in tool.show.items()
    }
    read[*at, "about"] = keys(expressions.reads(tool.about))
    read[*at, "summary"] = formatting.arguments_of(tool.summary or "")
    read[*at, "resources"] = [argument for each in tool.resources for argument in formatting.arguments_of(each)]
    for key, lookup in tool.context.items():
        with suppress(references.BadReference):
            read[*at, "context", key] = [str(found.path[0]) for _, found, _ in references.find(lookup.args, ("args",))]
    for index, rule in enumerate(policy.rules):
        if rule.covers(name, tool) or any(policy.entry_for(named) == name for named in rule.tool):
            read["rules", index] = keys(rule.reads)
    yield from (
        (place, argument) for place, arguments in read.items() for argument in arguments if argument in tool.secret
    )
