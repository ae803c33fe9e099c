"""The plan document."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    field_validator,
    model_serializer,
    model_validator,
)
from pydantic.functional_validators import PlainValidator
from pydantic_core import PydanticCustomError

from ledger.english import english
from plans.core.base import references
from plans.core.base.base_schema import AnyCase, BaseSchema, Cost, Count, Duration, Id, Many, Name, Timeout, shorthand
from plans.core.cel.expressions import over
from plans.core.plan.rules import Constraint, Precondition, Rule, SuccessCheck

ROOTS = ("steps", "facts")
THINK = "think"
UNDO = ":undo"
DELEGATE = ":delegate"  # the built-in tool of a step that delegates, which no document names


def _not_reserved(step_id: str) -> str:
    if step_id.endswith(UNDO):
        raise ValueError(
            english("The ending '{undo}' is reserved for the steps that undo an effect.").format(undo=UNDO)
        )
    return step_id


def addressable(plan_id: str) -> str:
    if not plan_id.strip("."):
        raise ValueError(english("A plan's id is part of its address, so it cannot be only dots."))
    return plan_id


def _references_parse(value: Any) -> Any:
    try:
        list(references.find(value, ROOTS))
    except references.BadReference as error:
        raise PydanticCustomError("bad_expression", "{message}", {"message": str(error)}) from None
    return value


def _deadline(value: Any) -> float | datetime:
    if isinstance(value, str) and value[4:5] == "-":
        time = datetime.fromisoformat(value.upper())
        if time.tzinfo is None or not 1970 <= time.year < 9000:
            raise ValueError(english("A time needs its offset and a likely year, as in 2030-01-31T17:00:00Z."))
        return time
    return _TIMEOUT.validate_python(value)


_TIMEOUT: TypeAdapter[float] = TypeAdapter(Timeout)


class Dependency(BaseSchema):
    synonyms = {"task_id": "step"}
    _KEYS: ClassVar[dict[str, str]] = {
        "max_age": "data",
        "when": "control",
        "resource": "resource",
        "group": "approval",
    }

    step: Id | None = None
    kind: Annotated[Literal["data", "control", "resource", "approval"], AnyCase] = "data"
    optional: bool = False
    max_age: Duration | None = None
    when: Annotated[str, over("facts", "steps")] | None = None
    resource: Name | None = None
    group: Name | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kind in self._KEYS.items():
            if getattr(self, key) is not None and self.kind != kind:
                raise ValueError(
                    english("`{key}` belongs to `kind: {kind}`, and this dependency is `{other}`.").format(
                        key=key, kind=kind, other=self.kind
                    )
                )
        if self.kind in ("data", "control") and self.step is None:
            raise ValueError(english("A {kind} dependency needs a `step`.").format(kind=self.kind))
        if self.kind == "resource" and self.resource is None and self.step is None:
            raise ValueError(english("A resource dependency needs a `resource`."))
        return self

    @model_serializer(mode="wrap")
    def _shortest(self, serialize: Any) -> Any:
        fields = serialize(self)
        return self.step if fields.keys() == {"step"} else fields


class Checkpoint(BaseSchema):
    id: Name | None = None
    rules: Many[Annotated[Rule, shorthand("text", Rule)]] = []
    suggested_action: str | None = None

    @property
    def needs_person(self) -> bool:
        return not self.rules or any(rule.check is None for rule in self.rules)


class Call(BaseSchema):
    tool: Name
    args: dict[str, Any] = {}


class StepBudget(BaseSchema):
    synonyms = {"deadline_ms": "deadline_ms"}

    max_cost: Cost | None = None
    max_attempts: Count = 3
    timeout: Timeout = 900

    @classmethod
    def rewrite(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if (milliseconds := fields.pop("deadline_ms", None)) is not None:
            if "timeout" in fields or type(milliseconds) not in (int, float) or milliseconds > 10**15:
                raise ValueError(
                    english("`deadlineMs` is the timeout as a number of milliseconds. Give it or `timeout`.")
                )
            fields["timeout"] = milliseconds / 1000
        return fields


class StepSpec(BaseSchema):
    """A step as its planner wrote it: its contract."""

    synonyms = {"dependencies": "depends_on", "acceptance": "acceptance"}

    id: Annotated[Id, AfterValidator(_not_reserved)]
    objective: str | None = None
    non_goals: Many[str] = []
    covers: Many[Id] = []
    delegate: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    tool: Name | None = Field(None, exclude_if=lambda tool: tool == DELEGATE)
    literal_args: bool = False
    args: dict[str, Any] = {}
    output: Name | None = None
    output_schema: dict[str, Any] | None = None
    checkpoint: Annotated[Checkpoint, shorthand("id", Checkpoint)] | None = None
    preconditions: Many[Annotated[Precondition, shorthand("text", Precondition)]] = []
    depends_on: Many[Annotated[Dependency, shorthand("step", Dependency)]] = []
    input_artifacts: Many[Name] = []
    join: Annotated[Literal["all", "any", "settled"], AnyCase] = "all"
    assumes: Many[Name] = []
    allowed_capabilities: Many[Name] | None = None
    estimate: Duration | None = None
    budget: StepBudget = StepBudget()
    on_failure: Annotated[Literal["replan", "retry_or_alternative", "clarify", "continue", "abort"], AnyCase] = "replan"
    alternative: Call | None = None
    compensate: Call | None = None
    metadata: Any = None

    @classmethod
    def rewrite(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if acceptance := fields.pop("acceptance", None):
            checkpoint = fields.get("checkpoint", {})
            checkpoint = checkpoint if isinstance(checkpoint, dict) else {"id": checkpoint}
            groups = (checkpoint.get("rules") or [], acceptance)
            rules = [rule for group in groups for rule in (group if isinstance(group, list) else [group])]
            fields["checkpoint"] = {**checkpoint, "rules": rules}
        if fields.get("tool") == DELEGATE:
            raise ValueError(english("To hand a step to another agent, name that agent under `delegate`."))
        if "delegate" in fields:
            if extra := [key for key in ("tool", "compensate") if key in fields]:
                raise ValueError(
                    english("A step that delegates makes no call of its own, so it takes no `{extra}`.").format(
                        extra=extra[0]
                    )
                )
            fields["tool"] = DELEGATE
        return fields

    @field_validator("args", "alternative", "compensate")
    @classmethod
    def _calls_parse(cls, value: Any, info: Any) -> Any:
        if value and not info.data.get("literal_args"):
            _references_parse(value.args if isinstance(value, Call) else value)
        return value

    @property
    def own_rules(self) -> list[Rule]:
        return [*self.preconditions, *(self.checkpoint.rules if self.checkpoint else ())]

    @property
    def approvals(self) -> list[Dependency]:
        return [dependency for dependency in self.depends_on if dependency.kind == "approval"]

    @property
    def doer(self) -> str | None:
        """Its tool, or the agent that it is handed to, for people to read."""
        return english("delegated to {delegate}").format(delegate=self.delegate) if self.delegate else self.tool

    @property
    def follows_objective(self) -> bool:
        """Whether the objective, and no tool, says what is done."""
        return self.tool in (None, THINK, DELEGATE)

    def call(self, field: str = "args") -> tuple[str | None, dict[str, Any]]:
        """The tool and the unbound arguments in `args`, `alternative` or `compensate`."""
        source = self if field == "args" else getattr(self, field)
        return source.tool, source.args

    @property
    def call_fields(self) -> list[str]:
        return ["args", *(field for field in ("alternative", "compensate") if getattr(self, field))]


class Choice(BaseSchema):
    chosen: str
    over: Many[str] = []
    why: str | None = None


class Budget(BaseSchema):
    max_cost: Cost | None = None
    max_parallel: Count | None = None
    deadline: Annotated[float | datetime, PlainValidator(_deadline, json_schema_input_type=float | str)] | None = None

    @model_serializer(mode="wrap")
    def _readable(self, _serialize: Any) -> dict[str, Any]:
        fields = {name: value for name, value in self if value is not None}
        return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in fields.items()}


def _stripped(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


class Document(BaseSchema):
    """A plan: one goal, and a graph of steps that should meet it."""

    plan_id: Annotated[Id, AfterValidator(addressable)] | None = None
    version: Annotated[int, Field(ge=0, le=10**9)] | None = None
    constraint_version: Annotated[int, Field(ge=0, le=10**9)] | None = None
    goal: Annotated[str, Field(min_length=1), BeforeValidator(_stripped)]
    open: bool = False
    facts: dict[str, Any] = {}
    assumptions: dict[str, str] = {}
    choices: Many[Choice] = []
    constraints: Many[Annotated[Constraint, shorthand("text", Constraint)]] = []
    success_checks: Many[Annotated[SuccessCheck, shorthand("text", SuccessCheck)]] = []
    allowed_capabilities: Many[Name] | None = None
    budget: Budget = Budget()
    steps: Many[StepSpec]
    result: Annotated[Any, AfterValidator(_references_parse)] = None
    metadata: Any = None

    def heading(self) -> dict[str, Any]:
        """Everything but the steps, less the counters that only the runtime keeps."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"steps", "version", "constraint_version"})
