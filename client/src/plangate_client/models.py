"""The server's answers. Fields that a newer server adds are ignored."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import UNSET, Struct
from msgspec.structs import force_setattr

T = TypeVar("T")

ENDED = frozenset({"succeeded", "failed", "cancelled"})


class Page(Struct, Generic[T], frozen=True):
    items: list[T]
    next: int | None


class Problem(Struct, frozen=True):
    code: str
    message: str
    severity: str = "error"
    path: str = ""
    step: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.code}{f' at {self.path}' if self.path else ''}: {self.message}"


class CriticalPath(Struct, frozen=True):
    steps: list[str]
    seconds: float


class Report(Struct, frozen=True):
    valid: bool
    problems: list[Problem]
    critical_path: CriticalPath
    cost: float


class Tool(Struct, frozen=True):
    name: str
    risk: str
    description: str | None
    capabilities: list[str]
    cost: float
    idempotent: bool
    args_schema: dict[str, Any] | None
    run_by: str
    allowances: dict[str, float] | None = None


class Failure(Struct, frozen=True):
    code: str
    message: str


class Step(Struct, frozen=True):
    id: str
    state: str
    waiting_on: list[str]
    why: str | None
    attempts: int
    output: Any
    failure: Failure | None
    child: str | None = None


class Trigger(Struct, frozen=True):
    id: int
    reason: str
    evidence: Any
    steps: list[str]
    assumptions: list[str]
    scope: list[str] = []


class Effect(Struct, frozen=True):
    step_id: str
    version: int
    tool: str | None
    args: dict[str, Any]
    receipt: Any


class Feedback(Struct, frozen=True):
    """What a person said to the agent. `text` says who, and about what, so a model can read it as it is."""

    id: int
    kind: str
    step_id: str | None
    author: str
    text: str


Role = Literal["user", "assistant", "other"]


class Message(Struct, frozen=True):
    """Part of the conversation. Rules trust the role `user`, so give it only to what a person wrote."""

    id: str
    role: Role
    text: str


class MessageCount(Struct, frozen=True):
    count: int


class Cost(Struct, frozen=True):
    spent: float
    reserved: float
    budget: float | None
    at_risk: bool


class Plan(Struct, frozen=True):
    plan_id: str
    url: str
    goal: str
    state: str
    open: bool
    version: int | None
    latest_version: int
    constraint_version: int
    cost: Cost
    steps: list[Step]
    triggers: list[Trigger]
    effects: list[Effect]
    parent: str | None = None
    feedback: list[Feedback] = []

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED

    def step(self, step_id: str) -> Step:
        return {step.id: step for step in self.steps}[step_id]


class Comment(Struct, frozen=True):
    step_id: str | None
    author: str
    text: str


class Version(Struct, frozen=True):
    version: int
    state: str
    author: str
    why: str
    document: dict[str, Any]
    comments: list[Comment]


class Diff(Struct, frozen=True):
    added: list[str]
    removed: list[str]
    changed: list[str]
    invalidated: list[str]
    kept: list[str]


class Proposed(Struct, frozen=True):
    version: int
    state: str
    diff: Diff
    warnings: list[Problem]


class Allowance(Struct, frozen=True):
    state: str
    calls: int
    calls_left: int
    totals: dict[str, float]
    totals_left: dict[str, float]


class Requirement(Struct, frozen=True):
    group: str | None
    quorum: int
    why: str
    via: list[str] | None = None


class Decision(Struct, frozen=True):
    person: str
    decision: str
    comment: str
    counts: bool = True
    via: str | None = None
    vouchers: list[str] = []


class Gate(Struct, frozen=True):
    id: int
    url: str
    step_id: str | None
    kind: str
    state: str
    summary: str
    flags: list[str]
    allowance: Allowance | None = None
    requires: list[Requirement] = []
    decisions: list[Decision] = []


class Event(Struct, frozen=True):
    seq: int
    at: str
    type: str
    actor: str
    version: int | None
    step: str | None
    attempt: int | None
    data: dict[str, Any] | None


class Claim(Struct, frozen=True):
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
    token: str | None = None  # of a delegated step, for its sub-agent
    feedback: list[Feedback] = []


class Heartbeat(Struct, frozen=True):
    cancel: bool


class Reported(Struct, frozen=True):
    attempt_id: int
    step_state: str
    plan_state: str


class _WithFeedback(Struct, frozen=True, kw_only=True):
    feedback: list[Feedback] = []


class _Answer(_WithFeedback, frozen=True, tag_field="state"):
    plan_id: str
    step_id: str
    url: str

    @property
    def state(self) -> str:
        return str(self.__struct_config__.tag)


class CallCleared(_Answer, frozen=True, tag="run"):
    """Make the call with these arguments, and report on the attempt."""

    args: dict[str, Any]
    attempt_id: int
    idempotency_key: str


class CallWaiting(_Answer, frozen=True, tag="waiting"):
    why: str
    gate: Gate | None


class CallRefused(_Answer, frozen=True, tag="refused"):
    code: str
    message: str


class CallRunning(_Answer, frozen=True, tag="running"):
    pass


class CallInDoubt(_Answer, frozen=True, tag="in_doubt"):
    pass


class CallFailure(Failure, frozen=True):
    kind: str


class CallDone(_Answer, frozen=True, tag="done"):
    output: Any = UNSET
    failure: CallFailure | None = None

    def __post_init__(self) -> None:
        if self.output is UNSET:
            if self.failure is None:
                raise ValueError("A call that is done has an `output` or a `failure`")
            force_setattr(self, "output", None)


CallAnswer = CallCleared | CallWaiting | CallRefused | CallRunning | CallInDoubt | CallDone
