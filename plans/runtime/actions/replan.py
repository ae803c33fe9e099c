"""Proposing a version: validating it against the plan as it stands, then publishing it or asking for review."""

from typing import Any

from accounts.models import User
from ledger.english import english
from plans.core.base.problems import InvalidDocument, errors
from plans.core.base.sandbox import Budget
from plans.core.evaluation import secret_refs, validation
from plans.core.plan.patch import Proposal
from plans.models import Plan, Version
from plans.models.in_force import in_force
from plans.queries.evaluation_input import PlanReader
from plans.runtime.base.retry import retrying
from plans.runtime.outcomes.versions import Candidate, prepare, store_version
from plans.runtime.transaction import live_plan_transaction
from plans.storage.vault import StoredVault


class Proposed:
    """A request for a version, parsed before any lock is taken. What is wrong with it is raised under one."""

    def __init__(self, plan: Plan, data: Any) -> None:
        policy, budget = in_force().policy, validation.budget()
        self.parsed: Proposal | InvalidDocument
        self.vault = StoredVault(plan.plan_id, plan.pk)
        secret_refs.conceal_in_document(data, policy, self.vault)
        try:
            validation.refuse_oversized(data, "patch", policy, per_step=3)
            validation.refuse_oversized(data.get("plan") if isinstance(data, dict) else None, "steps", policy)
            with budget.applied():
                self.parsed = Proposal.parse(data)
        except InvalidDocument as error:
            self.parsed = error
        self.seconds_left = budget.left


def preview_version(reader: PlanReader, proposed: Proposed) -> Candidate:
    """The version that `propose` would make. Raises as that would, and records nothing."""
    if isinstance(proposed.parsed, InvalidDocument):
        raise proposed.parsed
    reader.vault.arrived |= proposed.vault.arrived
    return prepare(reader, proposed.parsed)


@retrying
def propose(plan: Plan, user: User, data: Proposed | Any) -> Version:
    """Add a version, from `{base_version, why, resolves}` with a `plan` or a `patch`."""
    proposed = data if isinstance(data, Proposed) else Proposed(plan, data)
    try:
        if isinstance(proposal := proposed.parsed, InvalidDocument):
            raise proposal
        with live_plan_transaction(plan, user, english("replan")) as change:
            change.vault.arrived |= proposed.vault.arrived
            with Budget(proposed.seconds_left).applied():
                candidate = prepare(change, proposal)
            return store_version(change, candidate, proposal)
    except InvalidDocument as error:
        with live_plan_transaction(plan, user, english("replan")) as change:
            change.record("version.refused", asked=True, problems=[p.as_json() for p in errors(error.problems)[:100]])
        raise
