"""Whether a new policy would take an approval by a method that one of the old policy's rules does not accept."""

from plans.core.evaluation.quorum import DEFAULT_AUTH_METHODS, Requirement
from plans.core.policy.document import Policy, PolicyRule

_SCOPE = {"agent", "except_agent", "tool", "capability", "sum", "window", "per", "when"}


def weakened_rules(old: Policy, new: Policy) -> list[str]:
    """To drop a rule, or to change which calls it is about, does away with its `via` as well as to edit that."""
    now = {rule.id: rule for rule in new.rules}
    return [rule.id for rule in old.rules if rule.require and _is_weakened(old, rule, new, now.get(rule.id))]


def _is_weakened(old: Policy, was: PolicyRule, new: Policy, rule: PolicyRule | None) -> bool:
    accepted = Requirement.of(was, "").auth_methods
    if rule and rule.require and not Requirement.of(rule, "").auth_methods <= accepted:
        return True
    if accepted >= DEFAULT_AUTH_METHODS:
        return False
    if rule is None or rule.model_dump(include=_SCOPE) != was.model_dump(include=_SCOPE):
        return True
    covered = (name for name in {*old.tools, *new.tools, *was.tool} if was.covers(name, old.tool(name)))
    return any(
        new.knows(name)
        and (not rule.covers(name, new.tool(name)) or _inputs(old, was, name) != _inputs(new, rule, name))
        for name in covered
    )


def _inputs(policy: Policy, rule: PolicyRule, name: str) -> object:
    """What the policy adds to the values that the rule's condition reads."""
    tool = policy.tool(name)
    return rule.when and (
        tool.args_schema,
        tool.context,
        rule.values,
        [policy.values[key] for key in sorted(rule.values)],
    )
