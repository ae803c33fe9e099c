"""Accept: steps done is not goal met."""

from collections.abc import Mapping
from typing import Any

from ledger.english import english
from plans.core.base.references import BadReference
from plans.core.plan import rules
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy
from plans.models import Gate, Plan, Trigger
from plans.runtime.base.change import Change
from plans.runtime.scheduling import plan_result
from plans.runtime.state.ending import end_plan, set_state
from plans.runtime.state.gates import open_gate
from plans.runtime.state.triggers import raise_trigger


def accept(change: Change, states: Mapping[str, str]) -> None:
    """Test the success checks of a plan whose steps have all ended."""
    plan, graph = change.plan, change.graph
    if plan.gates.open().filter(kind=Gate.Kind.ACCEPTANCE).exists():
        set_state(change, Plan.State.AWAITING_ACCEPTANCE)
        return
    checks, reads = graph.document.success_checks, rules.reads_of(graph.document.success_checks)
    read = (id for id in (states if reads.all_of("steps") else reads.keys("steps")) if states.get(id) == "succeeded")
    issues = change.vault.issues(checks, {"facts": graph.document.facts, "steps": change.outputs(read)})
    if checks:
        change.record("plan.checked", checks=[check.name for check in checks if check.check], issues=issues)
    failed = [id for id, state in states.items() if state in ("failed", "partial")]
    # Its agent heard of a call that was refused or failed, and went on.
    failed = [id for id, step in change.steps(failed).items() if not step.is_call]
    if (
        cause := english("The success check {cause!s}").format(cause=rules.describe(issues, checks))
        if issues
        else _unbound_result(change)
    ):
        raise_trigger(change, Trigger.Reason.CONTRACT_FAILED, cause)
        set_state(change, Plan.State.NEEDS_REPLAN)
    elif any(check.check is None for check in checks) or (failed and not checks):
        summary = english("Accept the result of “{goal}”").format(goal=graph.document.goal[:500])
        risk = highest_risk(change.policy, graph)
        open_gate(change, Gate.Kind.ACCEPTANCE, _preview(change, states, failed), summary, risk=risk)
        set_state(change, Plan.State.AWAITING_ACCEPTANCE)
    elif plan.is_run and states and "succeeded" not in states.values() and not _made_any_call(plan):
        end_plan(change, Plan.State.CANCELLED, reason=english("None of its calls was made."))
    else:
        end_plan(change, Plan.State.SUCCEEDED)


def _made_any_call(plan: Plan) -> bool:
    return any(
        not failure or failure["code"] != "not_made" for failure in plan.attempts.values_list("failure", flat=True)
    )


def _unbound_result(change: Change) -> str | None:
    try:
        plan_result.of(change)
    except BadReference as error:
        return english("The plan's result cannot be worked out.") + " " + str(error)
    return None


def highest_risk(policy: Policy, graph: Graph) -> str:
    risks = (policy.tool(name).risk for name in {spec.tool for spec in graph.specs.values()})
    return max(risks, key=["read", "write", "high"].index, default="read")


def _preview(change: Change, states: Mapping[str, str], failed: list[str]) -> dict[str, Any]:
    graph = change.graph
    final = [
        id
        for id, spec in graph.specs.items()
        if states[id] == "succeeded" and (spec.covers or all(states[d] != "succeeded" for d in graph.dependents[id]))
    ]
    return {
        "plan_id": change.plan.plan_id,
        "goal": graph.document.goal,
        "success_checks": [
            {**check.as_json(), "passed": True if check.check else None} for check in graph.document.success_checks
        ],
        "artifacts": {
            id: {"name": artifact.name, "hash": artifact.hash, "output": artifact.output}
            for id, artifact in change.artifacts(final).items()
        },
        "failed": failed,
    }
