"""Keeping secrets out of what comes back from a call, before anything of it is stored."""

from typing import Any

from plans.core.plan.results import Result
from plans.runtime.base.change import Change
from plans.storage.concealed_results import concealed_result


def safe_result(change: Change, preview: dict[str, Any], result: Result) -> Result:
    return concealed_result(change.policy, change.vault, preview, result)


def safe_output(change: Change, preview: dict[str, Any], output: Any) -> Any:
    """For one that a person states."""
    return safe_result(change, preview, Result(status="succeeded", output=output)).output
