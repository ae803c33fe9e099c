"""A call's result with its secrets replaced by handles and masks."""

from typing import Any

from ledger.canonical import canonical
from plans.core.evaluation import secret_refs
from plans.core.evaluation.masks import STAND_IN
from plans.core.plan.results import Result
from plans.core.policy.document import Policy
from plans.models import Plan
from plans.storage.vault import StoredVault


def as_stored(plan: Plan, policy: Policy, preview: dict[str, Any], output: Any) -> Any:
    """What `safe_output` would give. This stores nothing, and needs no lock."""
    return concealed_result(
        policy, StoredVault(plan.plan_id, plan.pk), preview, Result(status="succeeded", output=output)
    ).output


def concealed_result(policy: Policy, vault: StoredVault, preview: dict[str, Any], result: Result) -> Result:
    tool, args, failure = policy.tool(preview["tool"]), preview["args"], result.failure
    told = failure.model_dump(include={"code", "choices", "answer_schema"}) if failure else {}

    def mask(parts: list[Any]) -> list[Any]:
        output, receipt, message, *rest = parts
        kept = secret_refs.masked_output(tool, args, [output, receipt], vault)
        return [*kept, message and vault.masked_text(message), *rest]

    output = secret_refs.concealed_output(tool, result.output, vault)
    output, receipt, message, *rest = vault.without_recent(
        [output, result.receipt, failure and failure.message, *told.values()],
        mask,
        own=STAND_IN.findall(canonical(args)) if vault.has_rows else (),
    )
    failure = failure and failure.model_copy(update={"message": message, **dict(zip(told, rest, strict=True))})
    return result.model_copy(update={"output": output, "receipt": receipt, "failure": failure})
