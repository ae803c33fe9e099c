"""Validating a new plan, and storing its first version."""

import secrets
from dataclasses import replace
from typing import Any, NamedTuple

from accounts.models import Role, User
from ledger.append import record
from ledger.canonical import canonical
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.analysis.forecast import Forecast, Forecaster
from plans.core.base import parsing
from plans.core.base.parsing import Syntax
from plans.core.base.problems import InvalidDocument, Problem, errors
from plans.core.evaluation import secret_refs, validation
from plans.core.evaluation.request import PlanContext
from plans.core.evaluation.validation import Situation, totals
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy
from plans.models import Plan, Version
from plans.models.in_force import in_force
from plans.queries import timings
from plans.queries.lineage import NOTHING, Above, above_new_plan
from plans.runtime.base.retry import retrying
from plans.runtime.new_plans import lock_tree_for, new_plan_transaction
from plans.runtime.outcomes.versions import Candidate, store_version
from plans.runtime.state.limits import check_step_limit
from plans.storage.vault import StoredVault


class Report(NamedTuple):
    problems: list[Problem]
    policy: Policy
    document: Document | None = None
    graph: Graph | None = None  # once the graph layer has passed
    context: PlanContext | None = None  # its vault has the secrets that were taken out of the document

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
        return Forecaster(self.policy, self.graph).forecast(self.context) if self.graph and self.context else {}


def validate(
    raw: bytes,
    syntax: Syntax | None = None,
    agent: str = "",
    policy: Policy | None = None,
    new_id: str = "",
    above: Above = NOTHING,
) -> Report:
    """`new_id` is the id that the plan will get if it names none."""
    policy = policy or in_force().policy
    situation = Situation(
        policy, agent, lineage=above.lineage, steps_elsewhere=above.steps_in_tree, depth_above=above.depth
    )
    document, sound = None, None
    try:
        data = parsing.read(raw, syntax)
        situation = replace(situation, vault=StoredVault(str(secret_refs.field_of(data, "plan_id") or new_id)))
        secret_refs.conceal_in_document(data, policy, situation.vault)
        with situation.budget.applied():
            document = validation.parse_document(data, policy)
        graph = Graph(document, timings.durations(document))
        warnings = validation.check_graph(graph, situation)
        sound = graph
        warnings = validation.check_run(graph, situation, warnings)
        context = PlanContext(agent, document, above.lineage, vault=situation.vault, is_in_tree=bool(above.links))
        return Report(warnings, policy, document, graph, context)
    except InvalidDocument as error:
        return Report(parsing.with_lines(error.problems, raw), policy, document, sound)


class Submission:
    """A document that has been validated and made ready to store, all before any lock is taken."""

    def __init__(self, user: User, raw: bytes, syntax: Syntax | None = None) -> None:
        user.require(english("submit plans"), Role.AGENT, Role.REVIEWER)
        new_id = f"plan-{secrets.token_hex(5)}"
        self.report = validate(raw, syntax, user.name, new_id=new_id, above=above_new_plan(user))
        self.user, self.candidate = user, None
        if self.report.valid and (graph := self.report.graph):
            plan_id = graph.document.plan_id or new_id
            graph.document = graph.document.model_copy(update={"plan_id": plan_id})
            self.candidate = Candidate.first(graph, self.report.policy, self.report.problems)

    @retrying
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
            lock_tree_for(user)
            if existing := _same_plan(user, document):
                return existing, False
            with new_plan_transaction(user, document, report.policy) as change:
                if change.above.attempt:  # its siblings may have grown since it was validated
                    check_step_limit(change, len(candidate.graph.nodes))
                change.vault.arrived |= report.context.vault.arrived if report.context else {}
                store_version(change, candidate)
        return change.plan, True


def submit(user: User, raw: bytes, syntax: Syntax | None = None) -> tuple[Plan, bool]:
    return Submission(user, raw, syntax).store()


def _same_plan(user: User, document: Document) -> Plan | None:
    if document.plan_id is None:
        return None
    firsts = Version.objects.filter(plan__plan_id=document.plan_id, plan__owner=user, number=1)
    first = (firsts.filter(plan__parent_attempt=user.acts_for) if user.acts_for else firsts).first()
    return first.plan if first and canonical(first.document) == canonical(document.as_json()) else None
