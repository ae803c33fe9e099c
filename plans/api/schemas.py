"""The shapes of the answers, for the OpenAPI description."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from plans.api.common import Problem
from plans.api.gate_answers import GateAnswer, Requirement
from plans.core.policy.document import MostAllowed


class StepFailure(BaseModel):
    code: str
    message: str


class Step(BaseModel):
    id: str
    state: str
    waiting_on: list[str]
    why: str | None
    attempts: int
    output: Any
    failure: StepFailure | None
    child: str | None = Field(description="Of a delegated step: the plan_id of its latest child plan.")


class Trigger(BaseModel):
    id: int
    reason: str
    evidence: Any
    steps: list[str]
    assumptions: list[str]
    scope: list[str]
    resolved_by: int | None
    withdrawn: bool


class Effect(BaseModel):
    step_id: str
    version: int
    tool: str | None
    args: dict[str, Any]
    receipt: Any
    source: str


class Feedback(BaseModel):
    id: int
    kind: Literal["comment", "amendment", "constraint", "refusal", "cancel"]
    step_id: str | None
    author: str
    text: str = Field(description="Who said what, about what. Give it to the model as it is.")


class Cost(BaseModel):
    spent: float
    reserved: float
    budget: float | None
    at_risk: bool


class BriefPlan(BaseModel):
    plan_id: str
    url: str
    goal: str
    agent: str
    on_behalf_of: str | None
    parent: str | None = Field(description="Of a child plan: the plan_id of the plan that delegated it.")
    state: str
    version: int | None
    latest_version: int
    constraint_version: int
    purged_at: str | None


class Plan(BriefPlan):
    stopped: str | None
    open: bool
    cost: Cost
    steps: list[Step]
    triggers: list[Trigger]
    effects: list[Effect]
    feedback: list[Feedback] = Field([], description="All that people have said to the agent.")


class PlanList(BaseModel):
    items: list[Plan] | list[BriefPlan] = Field(union_mode="left_to_right")
    next: int | None


class CriticalPath(BaseModel):
    steps: list[str]
    seconds: float


class Forecast(BaseModel):
    step: str
    stops: Literal["will", "may", "no"]
    requirements: list[Requirement]
    unknown: list[str]
    refusal: str | None


class Report(BaseModel):
    forecast: list[Forecast]
    valid: bool
    problems: list[Problem]
    critical_path: CriticalPath
    cost: float


class Diff(BaseModel):
    added: list[str]
    removed: list[str]
    changed: list[str]
    invalidated: list[str]
    kept: list[str]
    fields: list[dict[str, Any]]


class Totals(BaseModel):
    version: int
    budget: float | None
    cost: float
    critical_path: CriticalPath


class Undone(BaseModel):
    """Part of an amendment that a later version undoes. The `version`, `author` and `comment` are the amendment's."""

    kind: Literal["dropped", "value", "stop"]
    step: str
    now: str
    argument: str | None
    version: int
    author: str
    comment: str


class Comparison(Diff):
    undoes: list[Undone]
    results: dict[str, list[str]]
    approvals: dict[str, list[str]]
    effects: list[Effect]
    before: Totals
    after: Totals


class ProposedDiff(Diff):
    undoes: list[Undone] = []


class Proposed(BaseModel):
    version: int
    state: str
    diff: ProposedDiff
    warnings: list[Problem]


class StandingConstraint(BaseModel):
    id: int
    constraint: dict[str, Any]
    author: str


class StandingConstraints(BaseModel):
    items: list[StandingConstraint]


class AddedConstraint(BaseModel):
    id: int
    constraint: dict[str, Any]
    constraint_version: int


class Event(BaseModel):
    stream: str
    seq: int
    at: str
    type: str
    actor: str
    version: int | None
    step: str | None
    attempt: int | None
    data_hash: str
    prev: str | None
    hash: str
    data: dict[str, Any] | None


class Tool(BaseModel):
    name: str
    risk: str
    description: str | None
    capabilities: list[str]
    cost: float
    idempotent: bool
    repeatable: bool
    secret: list[str]
    secret_output: list[str]
    args_schema: dict[str, Any] | None
    allowances: MostAllowed | None
    run_by: str


class Claim(BaseModel):
    attempt_id: int
    plan_id: str
    version: int
    step_id: str
    attempt: int
    tool: str | None
    args: dict[str, Any]
    inputs: dict[str, Any]
    missing: list[str]
    idempotency_key: str
    step: dict[str, Any]
    constraints: list[dict[str, Any]]
    token: str | None = Field(None, description="Of a delegated step: for the sub-agent, and for one child plan.")
    feedback: list[Feedback] = Field([], description="What people have said, and no other answer has carried.")


class CallFailure(StepFailure):
    kind: str


class CallAnswer(BaseModel):
    """Which of the last fields it has depends on `state`."""

    plan_id: str
    step_id: str
    url: str
    state: Literal["run", "waiting", "refused", "running", "in_doubt", "done"]
    args: dict[str, Any] | None = None
    attempt_id: int | None = None
    idempotency_key: str | None = None
    why: str | None = None
    gate: GateAnswer | None = None
    code: str | None = None
    message: str | None = None
    output: Any = None
    failure: CallFailure | None = None
    feedback: list[Feedback] = Field([], description="What people have said, and no other answer has carried.")


class Heartbeat(BaseModel):
    cancel: bool


class Receipt(BaseModel):
    attempt_id: int
    step_state: str
    plan_state: str
