"""Who is on a plan's team, and who else may read it. A `chain` is its agent, after those who delegated the work."""

from collections.abc import Collection, Sequence

from plans.core.policy.document import Policy


def lists(policy: Policy, agent: str, groups: Collection[str]) -> bool:
    """Whether the agent's `seen_by` names one of these groups."""
    return any(group in groups for group in policy.seen_by(agent) or ())


def on_team(policy: Policy, chain: Sequence[str], groups: Collection[str]) -> bool:
    """A tree has one team, which is its root's. Where no `seen_by` names one, everybody is on it."""
    return policy.seen_by(chain[0]) is None or lists(policy, chain[0], groups)


def may_read(policy: Policy, chain: Sequence[str], groups: Collection[str]) -> bool:
    """A helper with no `seen_by` opens nothing, or to delegate would be to publish."""
    return on_team(policy, chain, groups) or any(lists(policy, agent, groups) for agent in chain[1:])


def public_helpers(policy: Policy, chain: Sequence[str]) -> list[str]:
    """Those of a team's helpers whose own plans everybody may read."""
    return [] if policy.seen_by(chain[0]) is None else [agent for agent in chain[1:] if policy.seen_by(agent) is None]
