"""The tests that a bound call must pass. Each raises StepFailure."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from plans import progress
from plans.core import matching, rules, schemas
from plans.core.document import StepSpec
from plans.core.policy import PolicyRule
from plans.core.quorum import Requirement
from plans.core.rules import Rule
from plans.core.validation import permission
from plans.core.wording import number
from plans.models import Step
from plans.runtime import attempts, totals
from plans.runtime.change import Change
from plans.runtime.failures import Reason, StepFailure


def scope_for(change: Change, tested: Iterable[Rule], preview: dict[str, Any], **more: Any) -> dict[str, Any]:
    """The variables for a step's rules. Only the outputs that they read are loaded."""
    reads = rules.reads_of(tested)
    ids = [*reads.keys("steps"), *(preview["inputs"] if reads.all_of("steps") else ())]
    return {"facts": change.graph.document.facts, "steps": change.outputs(ids), "args": preview["args"], **more}


def check_permitted(change: Change, spec: StepSpec, preview: dict[str, Any]) -> None:
    policy, name = change.policy, preview["tool"]
    if not policy.knows(name):
        raise StepFailure("policy_denied", permission.unknown_tool(policy, name), Reason.TOOL_UNAVAILABLE)
    if cause := permission.missing_capabilities(policy, change.plan.owner.name, change.graph.document, spec, name):
        raise StepFailure("policy_denied", cause, Reason.AUTHORIZATION_REVOKED)
    schema = policy.tool(name).args_schema
    if schema and (violations := schemas.violations(schema, preview["args"])):
        raise StepFailure(
            "bad_args", f"The arguments do not fit the schema of '{name}': {'; '.join(map(str, violations))}"
        )


def check_constraints(change: Change, preview: dict[str, Any], **output: Any) -> None:
    """Test the constraints on a call or, given `output`, those on its result."""
    for constraints, reason in (
        (change.graph.document.constraints, Reason.CONTRACT_FAILED),
        (change.added_constraints, Reason.CONSTRAINT_CHANGED),
    ):
        tested = [c for c in constraints if c.applies(preview["tool"], to_output=bool(output))]
        if tested and (issues := rules.issues(tested, scope_for(change, tested, preview, **output))):
            raise StepFailure("constraint_violated", f"The constraint {rules.describe(issues, tested)}", reason)


def check_budget(change: Change, cost: Decimal) -> None:
    """What others have only reserved may yet come back, so that is a reason to wait and not to fail."""
    plan = change.plan
    if plan.budget is not None and plan.spent + cost > plan.budget:
        message = f"It needs {number(cost)}, and {number(plan.spent)} of the budget of {number(plan.budget)} is spent."
        raise StepFailure("budget_exhausted", message, Reason.BUDGET_EXHAUSTED)
    if (deadline := progress.deadline(plan)) and change.now >= deadline:
        raise StepFailure("budget_exhausted", "It would start after the plan's deadline.", Reason.BUDGET_EXHAUSTED)


def check_rules(change: Change, step: Step, preview: dict[str, Any]) -> list[Requirement]:
    """What the policy's rules require of this call."""

    def earlier(rule: PolicyRule, share: matching.Share) -> Decimal:
        # A retry of a doubtful attempt is the same call, which the total already holds.
        counted = share.amount if attempts.doubtful(change, step) else 0
        return max(totals.earlier_total(change, rule, share.per) - counted, Decimal(0))

    call = {"args": preview["args"], "context": preview.get("context", {})}
    requirements = []
    for rule, why in matching.matches(change.policy.rules_for(preview["tool"]), call, earlier):
        if rule.deny:
            raise StepFailure("policy_denied", permission.denial(rule, why), Reason.STEP_FAILED)
        requirements.append(Requirement.of(rule, why))
    return requirements
