"""A call's result with its secrets replaced by handles and masks."""

from typing import Any, NamedTuple

from ledger.canonical import Encoded, canonical, canonical_object, sha256
from plans.core.evaluation import secret_refs
from plans.core.evaluation.masks import STAND_IN
from plans.core.plan.results import Result
from plans.core.policy.document import Policy
from plans.models import Attempt, Plan
from plans.models.in_force import in_force
from plans.storage.vault import StoredVault

LARGE = 5000  # values, of which a string counts as one for each 20 characters


class SafeResult(NamedTuple):
    """A result that holds no secret, with its output written out once for all that hashes or stores it."""

    result: Result
    output: Encoded
    digest: str

    @classmethod
    def of(cls, policy: Policy, vault: StoredVault, preview: dict[str, Any], result: Result) -> "SafeResult":
        result = concealed_result(policy, vault, preview, result)
        output, rest = Encoded(canonical(result.output)), result.model_copy(update={"output": None}).as_json()
        return cls(
            result, output, sha256(canonical_object(rest if result.output is None else {**rest, "output": output}))
        )


class Prepared(NamedTuple):
    """A large result that was made safe with no lock held. It serves only under that policy, and with those secrets."""

    safe: SafeResult
    secrets: dict[str, Any]  # that it brought
    policy_number: int
    last_secret: int | None


def prepared_if_large(attempt: Attempt, result: Result) -> Prepared | None:
    if not _is_large(result.output):
        return None
    plan_id = Plan.objects.values_list("plan_id", flat=True).get(pk=attempt.plan_id)
    current, vault = in_force(), StoredVault(plan_id, attempt.plan_id)
    last_secret = vault.last_stored()
    return Prepared(
        SafeResult.of(current.policy, vault, attempt.preview, result), vault.arrived, current.number, last_secret
    )


def _is_large(output: Any) -> bool:
    """It looks no further than it must."""
    parts, size = [output], 0
    for part in parts:
        size += len(part) // 20 if isinstance(part, str) else len(part) if isinstance(part, dict | list) else 0
        if size > LARGE:
            return True
        parts += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return False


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
