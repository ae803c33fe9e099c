"""Naming the call in an event that has no summary of its own."""

from functools import cache

from django.utils.functional import cached_property

from approvals.queries.ledger_details import Policies
from audit.story import Entry
from plans.core.evaluation.call_summary import call_in_words
from plans.models.in_force import numbered


class CallWords:
    """By the policy of the time, so that no later one rewords the record."""

    def __init__(self) -> None:
        self._numbered = cache(numbered)

    def of(self, event: Entry) -> str:
        policy = self._numbered(self._policies.in_force_at(event["at"])).policy
        return call_in_words(
            policy, {"step_id": event["step"], **{key: event["data"][key] for key in ("tool", "args")}}
        )

    @cached_property
    def _policies(self) -> Policies:
        return Policies()
