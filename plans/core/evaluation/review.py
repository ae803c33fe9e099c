"""Whether a person must review a version before it is published."""

from collections.abc import Collection

from ledger.canonical import canonical
from plans.core.plan.diff import Diff
from plans.core.plan.document import StepSpec
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy, Tool

_TERMS = {"goal", "facts", "constraints", "success_checks", "allowed_capabilities", "budget", "result"}


def is_addition(diff: Diff, failed: Collection[str]) -> bool:
    """Whether an open plan's new version does nothing but add steps and drop failed ones."""
    only_that = not (diff.changed or diff.invalidated or diff.fields) and all(id in failed for id in diff.removed)
    return only_that and bool(diff.added or diff.removed)


def needs_review(
    policy: Policy, agent: str, old: Graph | None, new: Graph, diff: Diff, *, addition: bool, lifts_hold: bool = False
) -> bool:
    """`lifts_hold` says that the plan's own agent would resolve a trigger which a person raised."""
    match policy.review_for(agent):
        case "never":
            return False
        case _ if lifts_hold:
            return True
        case "risky":
            # A step that is written as it was still gets other values from one that is not.
            altered = {*diff.added, *new.downstream(diff.changed)}
            unseen = any(_writes_unseen(policy, new.specs[id]) for id in altered)
            return unseen or (old is not None and _moves_the_goalposts(old, new, diff))
    if (old is None or addition) and len(diff.added) == 1:
        spec = new.specs[diff.added[0]]
        return spec.alternative is not None or not is_gated(policy, spec)
    return True


def reviews_call(policy: Policy, agent: str, tool: Tool) -> bool:
    """Whether a version that added nothing but a call to this tool, which is not high risk, would be reviewed."""
    review = policy.review_for(agent)
    return review == "always" or (review == "risky" and tool.has_effects)


def reviews_lone_call(policy: Policy, agent: str, tool: Tool) -> bool:
    """Whether a call that the agent asks about by itself waits for that reason alone."""
    return reviews_call(policy, agent, tool) and (tool.review_calls or has_own_review(policy, agent))


def has_own_review(policy: Policy, agent: str) -> bool:
    """What the policy says of one agent outweighs a tool's `review_calls`."""
    return agent in policy.agents and policy.agents[agent].review is not None


def is_gated(policy: Policy, spec: StepSpec) -> bool:
    """Whether the step waits for a person whatever its values turn out to be."""
    return bool(spec.approvals) or policy.tool(spec.tool).risk == "high"


def _writes_unseen(policy: Policy, spec: StepSpec) -> bool:
    tools = [spec.tool, *([spec.alternative.tool] if spec.alternative else [])]
    return not spec.approvals and any(policy.tool(name).risk == "write" for name in tools)


def _moves_the_goalposts(old: Graph, new: Graph, diff: Diff) -> bool:
    if diff.plan_fields & _TERMS or any(change.field == "allowed_capabilities" for change in diff.fields):
        return True
    if any(change.field == "checkpoint" and "before" in change.values for change in diff.fields):
        return True
    if any(old.specs[id].checkpoint or old.specs[id].approvals for id in diff.removed):
        return True
    return any(not _approvals(old.specs[id]) <= _approvals(new.specs[id]) for id in diff.changed)


def _approvals(spec: StepSpec) -> set[str]:
    return {canonical(dependency.as_json()) for dependency in spec.approvals}
