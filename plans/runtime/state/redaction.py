"""Keeping secrets out of what comes back from a call, before anything of it is stored."""

from typing import Any

from plans.core.plan.results import Result
from plans.runtime.base.change import Change
from plans.storage.concealed_results import Prepared, SafeResult, concealed_result


def safe_result(
    change: Change, preview: dict[str, Any], result: Result, prepared: Prepared | None = None
) -> SafeResult:
    vault = change.vault
    is_current = prepared and prepared.policy_number == change.in_force.number and not vault.arrived
    if prepared and is_current and prepared.last_secret == vault.last_stored():
        vault.arrived |= prepared.secrets
        return prepared.safe
    return SafeResult.of(change.policy, vault, preview, result)


def safe_output(change: Change, preview: dict[str, Any], output: Any) -> Any:
    """For one that a person states."""
    return concealed_result(change.policy, change.vault, preview, Result(status="succeeded", output=output)).output
