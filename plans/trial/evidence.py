"""What a policy would have read of a plan's messages and results, at the time of a past call."""

from typing import Any

from plans.core.base.references import BadReference
from plans.core.evaluation.evaluator import Refused
from plans.core.policy.document import Policy
from plans.queries.readings import ReadFirst, reading_for
from plans.queries.sources import origins_of
from plans.storage.vault import unmasked
from plans.trial.calls import PastCall


def with_evidence(policy: Policy, call: PastCall, preview: dict[str, Any]) -> tuple[dict[str, Any], Refused | None]:
    """The preview with whatever of that it lacks, and why the call would have been refused, if it would."""
    name, context = preview["tool"], dict(preview.get("context", {}))
    for key, lookup in policy.tool(name).context.items():
        if key not in context and policy.tool(lookup.tool).run is None:
            try:
                reading = reading_for(policy, call.plan_pk, lookup, preview["args"], call.at)
            except (ReadFirst, BadReference) as error:
                return preview, Refused("read_first" if isinstance(error, ReadFirst) else "context_failed", str(error))
            context[key] = unmasked(call.plan_pk, reading.data)
    if policy.reads_origins(name) and "origins" not in preview:
        preview = preview | {"origins": origins_of(call.plan_pk, preview["args"] | call.preview["args"], call.at)}
    return preview | {"context": context}, None
