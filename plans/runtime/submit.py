"""Validating a new plan, and storing its first version."""

import secrets
from dataclasses import replace
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.models import Role, User
from ledger.append import record
from ledger.canonical import canonical
from ledger.db.transactions import lock, writing
from ledger.models import SYSTEM
from plans import timings
from plans.core import handles, reading, validation
from plans.core.document import Document
from plans.core.forecast import Forecast, forecast
from plans.core.graph import Graph
from plans.core.handles import Vault
from plans.core.policy import Policy
from plans.core.problems import InvalidDocument, Problem, errors
from plans.core.reading import Syntax
from plans.core.validation import Situation, totals
from plans.errors import Conflict
from plans.models import Plan, Version
from plans.policies import in_force
from plans.runtime.limits import require_room_for_plan
from plans.runtime.propose import Candidate, store_version
from plans.runtime.transaction import changing
from plans.runtime.turns import in_turns
from plans.vault import StoredVault


class Report(NamedTuple):
    problems: list[Problem]
    policy: Policy
    document: Document | None = None
    graph: Graph | None = None  # once the graph layer has passed
    agent: str = ""
    vault: Vault | None = None  # with the secrets that were taken out of the document

    @property
    def valid(self) -> bool:
        return not errors(self.problems)

    def as_json(self) -> dict[str, Any]:
        return {
            "valid": self.valid,
            "problems": [problem.as_json() for problem in self.problems],
            "critical_path": self.graph.critical_path._asdict() if self.graph else {"steps": [], "seconds": 0},
            "cost": float(totals.planned_cost(self.graph, self.policy)) if self.graph else 0,
            "forecast": [{"step": id, **each.as_json()} for id, each in self.forecast().items()],
        }

    def forecast(self) -> dict[str, Forecast]:
        return forecast(self.policy, self.agent, self.graph) if self.graph and self.valid else {}


def validate(
    raw: bytes, syntax: Syntax | None = None, agent: str = "", policy: Policy | None = None, new_id: str = ""
) -> Report:
    """`new_id` is the id that the plan will get if it names none."""
    policy = policy or in_force().policy
    situation, document, sound = Situation(policy, agent), None, None
    try:
        data = reading.read(raw, syntax)
        if policy.has_secrets:
            situation = replace(situation, vault=StoredVault(str(handles.field_of(data, "plan_id") or new_id)))
            handles.conceal_in_document(data, policy, situation.vault)
        with situation.budget.applied():
            document = validation.parse_document(data, policy)
        graph = Graph(document, timings.durations(document))
        warnings = validation.check_graph(graph, situation)
        sound = graph
        return Report(validation.check_run(graph, situation, warnings), policy, document, graph, agent, situation.vault)
    except InvalidDocument as error:
        return Report(reading.with_lines(error.problems, raw), policy, document, sound)


class Submission:
    """A document that has been validated and made ready to store, all before any lock is taken."""

    def __init__(self, user: User, raw: bytes, syntax: Syntax | None = None) -> None:
        user.require("submit plans", Role.AGENT, Role.REVIEWER)
        new_id = f"plan-{secrets.token_hex(5)}"
        self.user, self.report, self.candidate = user, validate(raw, syntax, user.name, new_id=new_id), None
        if self.report.valid and (graph := self.report.graph):
            plan_id = graph.document.plan_id or new_id
            graph.document = graph.document.model_copy(update={"plan_id": plan_id})
            self.candidate = Candidate.first(graph, self.report.policy, self.report.problems)

    @in_turns
    def store(self) -> tuple[Plan, bool]:
        """The plan, and whether it is new. The same id and document again give the plan that they gave before."""
        user, report, candidate = self.user, self.report, self.candidate
        if report.document and (existing := _same_plan(user, report.document)):
            return existing, False
        if candidate is None:
            # Only the codes: the system stream is never purged, and messages quote the document.
            record("document.refused", user.name, codes=[problem.code for problem in errors(report.problems)])
            raise InvalidDocument(*report.problems)
        document = candidate.graph.document
        with writing():
            lock(f"plan:{document.plan_id}")
            if existing := _same_plan(user, document):
                return existing, False
            with changing(new_plan(user, document, report.policy).pk, user) as change:
                change.vault.arrived |= report.vault.arrived if report.vault else {}
                store_version(change, candidate)
        return change.plan, True


def submit(user: User, raw: bytes, syntax: Syntax | None = None) -> tuple[Plan, bool]:
    return Submission(user, raw, syntax).store()


def new_plan(user: User, document: Document, policy: Policy) -> Plan:
    """A plan with no version yet. Call it under the lock of its id."""
    if document.plan_id == SYSTEM or Plan.objects.filter(plan_id=document.plan_id).exists():
        raise Conflict("plan_id_taken", f"The id '{document.plan_id}' is taken. To change a plan, add a version.")
    require_room_for_plan(user, policy)
    now = timezone.now()
    return Plan.objects.create(
        plan_id=str(document.plan_id),
        owner=user,
        goal=document.goal,
        constraint_version=1 if document.constraint_version is None else document.constraint_version,
        policy_version=0,
        budget=policy.budget(document),
        created_at=now,
        moved_at=now,
    )


def _same_plan(user: User, document: Document) -> Plan | None:
    if document.plan_id is None:
        return None
    first = Version.objects.filter(plan__plan_id=document.plan_id, plan__owner=user, number=1).first()
    return first.plan if first and canonical(first.document) == canonical(document.as_json()) else None
