"""The earlier writes of a plan whose state a call to an MCP server may depend on."""

from plans.core.policy.document import Policy, Tool
from plans.models import Attempt

SESSION_LOST = "session_lost"


def earlier_writes(attempt: Attempt, tool: Tool, policy: Policy) -> frozenset[int]:
    """The attempts that this one's session must have sent, for it to be sent there too.

    Those before a loss are left out once a person has let a write go ahead in spite of it.
    """
    if not (attempt.has_effects and tool.run and (target := tool.run.mcp)) or target.definition.stateless:
        return frozenset()
    rows = Attempt.objects.filter(plan=attempt.plan_id, has_effects=True, by_worker=True, pk__lte=attempt.pk)
    writes, lost_at, accepted = set(), dict[int, int](), 0
    for pk, step, name, state, outcome, failure in rows.order_by("pk").values_list(
        "pk", "step__pk", "tool", "state", "outcome", "failure"
    ):
        run = policy.tool(name).run
        if not (run and run.mcp and run.mcp.server == target.server):
            continue
        accepted = max(accepted, lost_at.pop(step, 0))
        if failure and failure["code"] == SESSION_LOST:
            lost_at[step] = pk
        elif state != Attempt.State.RUNNING and outcome in Attempt.COUNTED:
            writes.add(pk)
    return frozenset(pk for pk in writes if pk > accepted)
