"""The policy: which tools exist, how risky they are, and who must approve what."""

import re
from collections.abc import Collection
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from ledger.canonical import canonical
from ledger.english import english
from plans.core.base import json_schema, patterns
from plans.core.base.base_schema import AnyCase, BaseSchema, Cost, Count, Id, Many, Name, Timeout
from plans.core.cel import expressions
from plans.core.cel.expressions import Reads, over
from plans.core.plan.document import DELEGATE, THINK, Call, Document, StepSpec
from plans.core.policy.built_in import REVIEW, REVIEW_TOOL
from plans.core.policy.endpoints import Http, McpServer, McpTool, Setting, Url
from plans.core.policy.examples import Example
from plans.core.policy.formats import Format, Template
from plans.core.policy.named_values import PLACEHOLDER, NamedValue, filled

MOST_LEVELS = 10

STARTER = """\
# The starter policy holds until you apply your own. Every plan is reviewed, and while no tool
# is listed, every call to a tool waits for a person and is then run by its agent.
review: always
self_approval: allow
# Who may change the policy in the browser: nobody, one_admin, or two_admins together.
edited_by: one_admin
"""


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    if cause := json_schema.complaint(schema):
        raise ValueError(english("This is not a usable JSON Schema: {cause!s}").format(cause=cause))
    return schema


def _empty_entries(entries: Any) -> Any:
    return {k: {} if v is None else v for k, v in entries.items()} if isinstance(entries, dict) else entries


Review = Annotated[Literal["always", "risky", "never"], AnyCase]
Unlisted = Annotated[Literal["refuse", "approve"], AnyCase]
Risk = Literal["read", "write", "high"]
Via = Literal["page", "token", "chat", "passkey"]
Expression = Annotated[str, over("args", "context", "workspace", "on_behalf_of", "values")]
Share = Annotated[float, Field(ge=0, le=1)]


LANGUAGES = {"en": "en", "zh-hans": "zh-hans", "zh-cn": "zh-hans", "zh": "zh-hans"}


def _language(code: str) -> str:
    if code.lower() not in LANGUAGES:
        raise ValueError(
            english("'{code}' is not a language that Plangate has. Give en or zh-hans.").format(code=code[:40])
        )
    return code


class Notify(BaseSchema):
    """One receiver. With a `group` it hears only of what that group may decide."""

    group: Name | None = None
    apprise: Setting | None = None
    slack: str | None = None
    webhook: Url | None = None
    secret: Setting | None = None
    closed: bool = False
    language: Annotated[str, AfterValidator(_language)] | None = None

    @model_validator(mode="after")
    def _one_receiver(self) -> Self:
        if [self.apprise, self.slack, self.webhook].count(None) != 2:
            raise ValueError(english("Give exactly one of apprise, slack, webhook."))
        if self.slack is not None and not re.fullmatch(r"[CG][A-Z0-9]{2,31}", self.slack):
            raise ValueError(english("`slack` takes a channel's id, such as C0123456789, and not its name."))
        if (self.secret is None) != (self.webhook is None):
            raise ValueError(english("A `webhook` needs a `secret` to be signed with, and only a webhook takes one."))
        if self.closed and self.webhook is None:
            raise ValueError(english("Only a `webhook` can ask to be told of gates that have `closed`."))
        if self.language and self.webhook:
            raise ValueError(english("A `webhook` is read by a program, so it takes no `language`."))
        return self


class Run(BaseSchema):
    python: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None
    http: Http | None = None
    mcp: McpTool | None = None

    @model_validator(mode="after")
    def _one_runner(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError(english("Give exactly one of {names}.").format(names=", ".join(type(self).model_fields)))
        return self


class MostAllowed(BaseSchema):
    """The most that one allowance may hold. `standing` is how long one may last that covers any plan of its agent."""

    max_calls: Count
    expires: Timeout
    # Clients read this part of a tool as a map of numbers.
    standing: Timeout | None = Field(default=None, exclude_if=lambda seconds: seconds is None)


class Tool(BaseSchema):
    risk: Annotated[Risk, AnyCase]
    description: str | None = None
    capabilities: Many[Name] = []
    cost: Cost = 0
    idempotent: bool = False
    repeatable: bool = False
    resources: Many[Template] = []
    summary: Template | None = None
    context: dict[str, Call] = {}
    show: dict[str, Expression] = {}
    about: Annotated[str, over("args", "context")] | None = None
    args_schema: Annotated[dict[str, Any], AfterValidator(_usable)] | None = None
    formats: dict[str, Format] = {}
    secret: Many[str] = []
    secret_output: Many[str] = []
    not_secret: Many[str] = []
    keep_output: bool = False
    review_calls: bool = True
    spot_check: Share | None = None
    editable: Many[str] | None = None
    allowances: MostAllowed | None = None
    run: Run | None = None

    @property
    def has_effects(self) -> bool:
        return self.risk != "read"

    def may_edit(self, argument: str) -> bool:
        return self.editable is None or argument in self.editable

    @cached_property
    def shell_argument(self) -> str | None:
        return next((name for name, format in self.formats.items() if format.kind == "shell"), None)

    @cached_property
    def has_password_format(self) -> bool:
        return '"format":"password"' in canonical(self.args_schema)


class Escalation(BaseSchema):
    after: Timeout
    group: Name


Levels = Annotated[Many[Escalation], Field(max_length=MOST_LEVELS)]


class GateDefaults(BaseSchema):
    """For the gates that no rule covers."""

    expires: Timeout | None = None
    escalate: Levels = []


class Require(BaseSchema):
    group: Name | None = None
    quorum: Count = 1
    expires: Timeout | None = None
    escalate: Levels = []
    allowances: bool = False
    via: Many[Annotated[Via, AnyCase]] | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.via == []:
            raise ValueError(english("With an empty `via` nobody could approve. List page, token, chat or passkey."))
        return self


class PolicyRule(BaseSchema):
    id: Id
    text: str | None = None
    agent: Many[Name] = []
    except_agent: Many[Name] = []
    tool: Many[Name] = []
    capability: Many[Name] = []
    sum: Expression | None = None
    window: Timeout | None = None
    per: Expression | None = None
    when: Annotated[str, over("args", "context", "workspace", "on_behalf_of", "values", "total")] | None = None
    deny: Annotated[str, Field(min_length=1)] | None = None
    require: Require | None = None

    _values: dict[str, Any] = PrivateAttr({})

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.deny is None) == (self.require is None):
            raise ValueError(english("A rule needs either `deny` or `require`."))
        if self.except_agent and (self.agent or self.sum):
            raise ValueError(english("`except_agent` goes with neither `agent` nor `sum`."))
        if self.tool and self.capability:
            raise ValueError(english("A rule goes by `tool` or by `capability`, not both."))
        if not self.sum and (self.window or self.per or "total" in expressions.reads(self.when).variables):
            raise ValueError(english("`window`, `per` and `total` need a `sum`."))
        return self

    def link(self, values: dict[str, Any]) -> None:
        """Give it those of the policy's values that it reads or names."""
        named = {*self.reads.keys("values"), *PLACEHOLDER.findall(f"{self.text} {self.deny}")}
        self._values = values if self.reads.all_of("values") else {key: values[key] for key in named if key in values}

    @property
    def values(self) -> dict[str, Any]:
        return self._values

    @property
    def words(self) -> str:
        return filled(self.text or "", self._values)

    @property
    def denial(self) -> str:
        return filled(self.deny or "", self._values)

    @property
    def reads(self) -> Reads:
        return expressions.reads(self.when) | self.share_reads

    @property
    def share_reads(self) -> Reads:
        return expressions.reads(self.sum) | expressions.reads(self.per)

    def is_about(self, agents: Collection[str]) -> bool:
        """Whether it applies when these agents are behind a call. One of them is enough."""
        if self.except_agent:
            return any(agent not in self.except_agent for agent in agents)
        return not self.agent or any(agent in agents for agent in self.agent)

    def covers(self, name: str | None, tool: Tool) -> bool:
        """Whether the rule is about this tool. One that names no tool or capability is about every step."""
        if self.capability:
            return not set(self.capability).isdisjoint(tool.capabilities)
        return not self.tool or any(patterns.covers(each, name) for each in self.tool)


class Limits(BaseSchema):
    max_steps: Count = 5000
    max_depth: Count = 1000
    max_parallel: Count = 16
    max_versions: Count = 50
    max_cost: Cost | None = None
    max_live_plans: Count = 2500
    max_open_gates: Count = 10_000
    max_delegation: Count = 3


class AgentDefaults(BaseSchema):
    capabilities: Many[Name] | None = None
    review: Review | None = None
    seen_by: Many[Name] | None = None
    keep_messages: bool | None = None


class Agent(AgentDefaults):
    """What one user who submits plans has in place of the defaults."""

    delegates_to: Many[Name] = []
    delegated_only: bool = False
    unlisted_tools: Unlisted | None = None


BUILT_IN = {
    None: Tool(risk="write"),
    THINK: Tool(risk="read", description="The agent chooses, ranks or drafts."),
    DELEGATE: Tool(risk="read", description="Another agent does this step, in a plan of its own."),
    REVIEW: Tool.parse(REVIEW_TOOL),
}
_UNLISTED = Tool(risk="high")


class Policy(BaseSchema):
    review: Review = "always"
    self_approval: Annotated[Literal["deny", "allow"], AnyCase] = "deny"
    unlisted_tools: Unlisted | None = None
    edited_by: Annotated[Literal["nobody", "one_admin", "two_admins"], AnyCase] = "nobody"
    spot_check: Share = 0
    values: dict[str, NamedValue] = {}
    limits: Limits = Limits()
    resources: dict[str, Count] = {}
    tools: Annotated[dict[str, Tool], BeforeValidator(_empty_entries)] = {}
    rules: Many[PolicyRule] = []
    gate_defaults: GateDefaults = GateDefaults()
    agents: Annotated[dict[str, Agent], BeforeValidator(_empty_entries)] = {}
    agent_defaults: AgentDefaults = AgentDefaults()
    examples: Many[Example] = []
    notify: Many[Notify] = []
    mcp_servers: dict[str, McpServer] = {}

    @model_validator(mode="after")
    def _link(self) -> Self:
        for rule in self.rules if self.values else ():
            rule.link(self.current_values)
        for tool in self.tools.values():
            if tool.run and tool.run.mcp:
                tool.run.mcp.link(self.mcp_servers)
        return self

    @property
    def current_values(self) -> dict[str, Any]:
        return {name: named.value for name, named in self.values.items()}

    def spot_check_share(self, tool: Tool) -> float:
        return self.spot_check if tool.spot_check is None else tool.spot_check

    def lists(self, name: str | None) -> bool:
        return name in BUILT_IN or self.entry_for(name or "") is not None

    @property
    def allows_unlisted(self) -> bool:
        return self.unlisted_tools == "approve" if self.unlisted_tools else not self.tools

    @cached_property
    def has_secrets(self) -> bool:
        return any(tool.secret or tool.secret_output for tool in self.tools.values())

    @cached_property
    def has_password_format(self) -> bool:
        return any(tool.has_password_format for tool in self.tools.values())

    @cached_property
    def has_allowances(self) -> bool:
        return any(tool.allowances for tool in self.tools.values())

    @cached_property
    def has_standing_allowances(self) -> bool:
        return any(tool.allowances and tool.allowances.standing for tool in self.tools.values())

    @cached_property
    def has_readings(self) -> bool:
        """Whether any lookup is answered from what the agent has read."""
        return any(self.tool(each.tool).run is None for tool in self.tools.values() for each in tool.context.values())

    def runs_lookups(self, name: str | None) -> bool:
        """Whether Plangate calls a tool to look up the context of this one."""
        return any(self.tool(lookup.tool).run for lookup in self.tool(name).context.values())

    def reads_origins(self, name: str | None) -> bool:
        """Whether `comes_from` may be asked about a call of this tool."""
        tool = self.tool(name)
        is_shown = any(expressions.reads(each).all_of("origins") for each in tool.show.values())
        return name != DELEGATE and (is_shown or any(rule.covers(name, tool) for rule in self._rules_on_origins))

    @cached_property
    def _rules_on_origins(self) -> list[PolicyRule]:
        return [rule for rule in self.rules if rule.reads.all_of("origins")]

    def keeps_messages(self, agents: Collection[str]) -> bool:
        return all(self.terms_of(agent).keep_messages is not False for agent in agents)

    def allows_unlisted_for(self, agent: str) -> bool:
        own = self.agents[agent].unlisted_tools if agent in self.agents else None
        return own == "approve" if own else self.allows_unlisted

    def knows(self, name: str | None, agents: Collection[str] = ("",)) -> bool:
        """Whether the tool can be called when these agents are behind the call."""
        return self.lists(name) or all(map(self.allows_unlisted_for, agents))

    def tool(self, name: str | None) -> Tool:
        """The tool of that name. One that is not listed is high risk."""
        return BUILT_IN.get(name) or self.tools.get(self.entry_for(name or "") or "", _UNLISTED)

    def entry_for(self, name: str) -> str | None:
        """The key in `tools` that speaks for this name: the name itself, or else the longest pattern that covers it."""
        if name in self.tools:
            return name
        return next((pattern for pattern in self._patterns if patterns.covers(pattern, name)), None)

    @cached_property
    def _patterns(self) -> list[str]:
        return sorted(filter(patterns.is_pattern, self.tools), key=lambda pattern: (-len(pattern), pattern))

    def rules_for(self, name: str | None, agents: Collection[str]) -> list[PolicyRule]:
        """The rules about this tool when any of these agents is behind the call."""
        if name == DELEGATE:  # no call is made, and the child's own calls meet the rules
            return []
        tool = self.tool(name)
        return [r for r in self.rules if r.covers(name, tool) and r.is_about(agents)]

    def grant(self, agent: str) -> list[str] | None:
        """The agent's capabilities, or None if it has them all."""
        return self.terms_of(agent).capabilities

    def review_for(self, agent: str) -> str:
        return self.terms_of(agent).review or self.review

    def seen_by(self, agent: str) -> list[str] | None:
        """The groups for which the agent's plans exist, or None if they do for everyone."""
        return self.terms_of(agent).seen_by

    def delegates_of(self, agent: str) -> list[str]:
        return self.agents[agent].delegates_to if agent in self.agents else []

    def is_delegated_only(self, agent: str) -> bool:
        return agent in self.agents and self.agents[agent].delegated_only

    @cached_property
    def has_teams(self) -> bool:
        return any(terms.seen_by is not None for terms in (self.agent_defaults, *self.agents.values()))

    def terms_of(self, agent: str) -> AgentDefaults:
        return self._with_defaults.get(agent, self.agent_defaults)

    @cached_property
    def _with_defaults(self) -> dict[str, AgentDefaults]:
        defaults = self.agent_defaults.model_dump(exclude_none=True)
        return {
            name: own.model_copy(update={key: value for key, value in defaults.items() if getattr(own, key) is None})
            for name, own in self.agents.items()
        }

    def reservation(self, name: str | None, spec: StepSpec) -> Decimal:
        return amount(max(self.tool(name).cost, spec.budget.max_cost or 0))

    def budget(self, document: Document) -> Decimal | None:
        limits = [limit for limit in (document.budget.max_cost, self.limits.max_cost) if limit is not None]
        return amount(min(limits)) if limits else None

    def max_parallel(self, document: Document) -> int:
        return min(self.limits.max_parallel, document.budget.max_parallel or self.limits.max_parallel)


def amount(number: float) -> Decimal:
    """A cost as the decimal that was written, so that 0.1 + 0.2 fits a budget of 0.3."""
    return Decimal(str(round(number, 9)))
