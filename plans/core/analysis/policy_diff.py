"""What a new policy gives away that no past call need show."""

from collections.abc import Iterator

from ledger.english import english
from plans.core.base import formatting
from plans.core.policy.document import Limits, Policy, Tool

_EDITORS = ["nobody", "two_admins", "one_admin"]


def loosened_terms(old: Policy, new: Policy) -> Iterator[str]:
    if (old.self_approval, new.self_approval) == ("deny", "allow"):
        yield english("People could approve their own plans.")
    if _EDITORS.index(new.edited_by) > _EDITORS.index(old.edited_by):
        yield (
            english("One admin could change the policy in the browser.")
            if new.edited_by == "one_admin"
            else english("Two admins could change the policy in the browser.")
        )
    for name in Limits.model_fields:
        was, now = getattr(old.limits, name), getattr(new.limits, name)
        if was is not None and (now is None or now > was):
            yield (
                english("The limit {name} would be lifted.").format(name=name)
                if now is None
                else english("The limit {name} would rise from {was} to {now}.").format(
                    name=name, was=formatting.number(was), now=formatting.number(now)
                )
            )
    yield from _default_levels(old, new)
    for name, named in new.values.items():
        before = old.values.get(name)
        if named.set_by and (before is None or before.model_copy(update={"value": named.value}) != named):
            yield english(
                "Reviewers in {set_by} could change the value {name}, inside the bounds that it now has."
            ).format(set_by=named.set_by, name=name)
    if any(new.spot_check_share(new.tool(name)) < old.spot_check_share(old.tool(name)) for name in ("", *old.tools)):
        yield english("Fewer calls would get a spot check.")
    for agent in [*sorted({*old.agents, *new.agents}), ""]:
        yield from _sight(old, new, agent)
        yield from _powers(old, new, agent)
    for name in filter(new.knows, {**old.tools, **new.tools}):
        yield from _of_tool(name, old.tool(name), new.tool(name))


def _default_levels(old: Policy, new: Policy) -> Iterator[str]:
    """At other gates that no rule covers, the whole team may decide from the start."""
    for level in new.gate_defaults.escalate:
        if not any(was.group == level.group and was.after <= level.after for was in old.gate_defaults.escalate):
            time = formatting.duration(level.after)
            yield english(
                "After {time!s}, a team's members in {group} could approve for a group that its plan names."
            ).format(time=time, group=level.group)


def _sight(old: Policy, new: Policy, agent: str) -> Iterator[str]:
    before, after = old.seen_by(agent), new.seen_by(agent)
    if before is None:
        return
    if more := ["everyone"] if after is None else [group for group in after if group not in before]:
        yield english("The plans of {agent!s} would be shown to {names!s}.").format(
            agent=_named(agent), names=formatting.series(more)
        )
    # To give a helper a `seen_by` narrows who sees its own plans, and opens those that it makes for others.
    knew = {*before, *(after or ()), *_readers_below(old, agent)}
    if after is not None and (more := sorted(_readers_below(new, agent) - knew)):
        yield english("Work that {agent} delegates would be shown to {names!s}.").format(
            agent=agent, names=formatting.series(more)
        )


def _readers_below(policy: Policy, agent: str) -> set[str]:
    helpers = list(policy.delegates_of(agent))
    for helper in helpers:  # which grows
        helpers += [each for each in policy.delegates_of(helper) if each not in helpers]
    return {group for helper in helpers for group in policy.seen_by(helper) or ()}


def _powers(old: Policy, new: Policy, agent: str) -> Iterator[str]:
    before, after = old.grant(agent), new.grant(agent)
    if before is not None and after is None:
        yield english("The grant of {agent!s} would hold every capability.").format(agent=_named(agent))
    elif before is not None and (more := [each for each in after or () if each not in before]):
        yield english("The grant of {agent!s} would gain {names!s}.").format(
            agent=_named(agent), names=formatting.series(more)
        )
    if more := [each for each in new.delegates_of(agent) if each not in old.delegates_of(agent)]:
        yield english("{agent} could delegate to {names!s}.").format(agent=agent, names=formatting.series(more))
    if agent and new.allows_unlisted_for(agent) and not (old.allows_unlisted_for(agent) or new.allows_unlisted):
        yield english("{agent} could ask for tools that are not listed.").format(agent=agent)
    if old.is_delegated_only(agent) and not new.is_delegated_only(agent):
        yield english("{agent} could start plans of its own.").format(agent=agent)


def _of_tool(name: str, was: Tool, now: Tool) -> Iterator[str]:
    bared = [each for each in was.secret if each not in now.secret]
    if bared := bared + [each for each in was.secret_output if each not in now.secret_output]:
        yield english("{names!s} of {name} would no longer be kept secret.").format(
            names=formatting.series(bared), name=name
        )
    if exempted := [each for each in now.not_secret if each not in was.not_secret]:
        yield english("{names!s} of {name} would no longer be masked.").format(
            names=formatting.series(exempted), name=name
        )
    if now.keep_output and not was.keep_output:
        yield english("The output of {name} would be kept whole.").format(name=name)
    before, most = was.allowances, now.allowances
    if most and (before is None or most.max_calls > before.max_calls or most.expires > before.expires):
        size = english("{max_calls} calls and {duration!s}").format(
            max_calls=formatting.number(most.max_calls), duration=formatting.duration(most.expires)
        )
        yield (
            english("Allowances for {name} could grow to {size!s}.")
            if before
            else english("Allowances for {name} could be granted, of up to {size!s}.")
        ).format(name=name, size=size)
    if most and most.standing and most.standing > ((before and before.standing) or 0):
        yield english("An allowance for {name} could cover every plan of its agent for {duration!s}.").format(
            name=name, duration=formatting.duration(most.standing)
        )


def _named(agent: str) -> str:
    return agent or english("agents that are not listed")
