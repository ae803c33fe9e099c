"""A call's result with its secrets replaced by handles."""

from contextlib import suppress
from typing import Any

from plans.core.evaluation import secret_refs
from plans.core.plan.results import Result
from plans.core.policy.document import Policy
from plans.models import Plan
from plans.storage.vault import StoredVault


def as_stored(plan: Plan, policy: Policy, preview: dict[str, Any], output: Any) -> Any:
    """What `safe_output` would give. This stores nothing, and needs no lock."""
    if not (policy.has_secrets or plan.has_secrets):
        return output
    return concealed_result(
        policy, StoredVault(plan.plan_id, plan.pk), preview, Result(status="succeeded", output=output)
    ).output


def concealed_result(policy: Policy, vault: StoredVault, preview: dict[str, Any], result: Result) -> Result:
    output = secret_refs.concealed_output(policy.tool(preview["tool"]), result.output, vault)
    secrets = vault.recent()
    with suppress(KeyError):
        secrets += [vault.open(value) for value in preview["args"].values() if secret_refs.is_handle(value)]

    def scrubbed(fields: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(fields, secret_refs.without_echoes(list(fields.values()), secrets), strict=True))

    failure = result.failure and result.failure.model_copy(
        update=scrubbed(result.failure.model_dump(include={"code", "message", "choices", "answer_schema"}))
    )
    return result.model_copy(update={**scrubbed({"output": output, "receipt": result.receipt}), "failure": failure})
