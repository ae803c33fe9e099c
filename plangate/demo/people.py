"""Scripts in the place of reviewers. Each looks at a plan, does one thing, and says whether it did."""

from collections.abc import Callable, Mapping

from plangate.demo.client import Client, Json, Plan

Cast = Mapping[str, Client]
Script = Callable[[Cast, Plan], bool]

REVIEWER = "scripted-reviewer"
FINANCE = ("scripted-finance-1", "scripted-finance-2")
GROUPS = {REVIEWER: [], **{name: ["finance"] for name in FINANCE}}


def nobody(cast: Cast, plan: Plan) -> bool:
    return False


def approve(cast: Cast, plan: Plan) -> bool:
    """Approve whatever waits."""
    return any(decide(cast, gate, "approve") for gate in plan.gates)


def approve_first_version(cast: Cast, plan: Plan) -> bool:
    return plan.state == "in_review" and approve(cast, plan)


def reject_calls(comment: str) -> Script:
    """Approve the plan, and reject each call that waits."""

    def script(cast: Cast, plan: Plan) -> bool:
        calls = (gate for gate in plan.gates if gate["kind"] == "step")
        return any(decide(cast, gate, "reject", comment) for gate in calls) or approve(cast, plan)

    return script


def decide(cast: Cast, gate: Json, decision: str, comment: str = "") -> bool:
    """Decide as a scripted person who may, and has not yet."""
    for_finance = any(requirement["group"] == "finance" for requirement in gate["requires"])
    signed = {made["person"] for made in gate["decisions"]}
    for name in FINANCE if for_finance else [REVIEWER]:
        if name not in signed:
            cast[name].post(f"/gates/{gate['id']}/decisions", decision=decision, digest=gate["digest"], comment=comment)
            return True
    return False
