"""Evaluating one bound call: it is allowed, refused, or needs approval. Acting on that is for the runtime."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ledger.english import english
from plans.core.base.formatting import number
from plans.core.cel.expressions import Reads
from plans.core.evaluation import binding, matching, review, secret_refs
from plans.core.evaluation.allowance_terms import Outside
from plans.core.evaluation.quorum import Requirement, with_defaults
from plans.core.evaluation.request import CallKinds, EvaluationRequest
from plans.core.evaluation.validation import permission
from plans.core.plan import rules
from plans.core.plan.document import StepSpec
from plans.core.policy.document import Policy, PolicyRule

MAX_REJECTIONS = 3
_ALL_ARGUMENTS = Reads(frozenset({("args", None)}))
# The codes with which a call is refused before anyone is asked.
REFUSALS = {"policy_denied", "delegation_denied", "bad_args", "constraint_violated", "budget_exhausted", "read_first"}

FLAGS = {
    "ran_before": english("This step has already had an effect."),
    "repeat": english("Another step of this plan made the same call."),
    "rejected_before": english(
        "A person rejected, revoked or dropped this same call in this plan, or edited it into another."
    ),
    "session_lost": english("The MCP session that held this plan's earlier writes was lost."),
}


class History:
    """What came before a call. This one says that nothing did. The evaluator asks only what it needs to know."""

    def outputs(self, ids: Iterable[str]) -> dict[str, Any]:
        return {}

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal | None:
        """What earlier calls add to the rule's total, or None if that is not known."""
        return Decimal(0)

    def is_private(self, rule: PolicyRule) -> bool:
        """Whether the rule's total holds calls that the readers of this one may not see."""
        return False

    def matches(self, under: list[PolicyRule], request: EvaluationRequest) -> Iterable[matching.Match]:
        """Those of these rules that apply, given the totals."""

        def span(rule: PolicyRule) -> str | None:
            return None if self.is_private(rule) else request.plan.span

        vault = request.plan.vault
        found = matching.matches(under, vault.unmasked(matching.values_of(request.preview)), self.total, span)
        # Why a rule could not be worked out may quote a value.
        return (each._replace(why=vault.remasked(each.why)) if each.is_in_doubt else each for each in found)

    def flags(self) -> list[str]:
        """Those of `FLAGS` that are true of the call, in that order."""
        return []

    def earlier_arguments(self) -> Iterable[dict[str, Any]]:
        """Of the calls of the same tool that were sent or refused, and so could raise a flag."""
        return ()

    def rejections(self) -> int:
        return 0

    def needed_before(self) -> list[Requirement]:
        """Who had to approve this same call when it was, or may have been, made before."""
        return []


@dataclass(frozen=True)
class Allowed:
    pass


@dataclass(frozen=True)
class Refused:
    code: str
    message: str
    reason: str = "contract_failed"  # of the trigger that it raises


@dataclass(frozen=True)
class NeedsContext:
    """Nothing refuses it so far, and the policy's rules may read what has yet to be looked up."""


@dataclass(frozen=True)
class NeedsApproval:
    requirements: list[Requirement]
    flags: list[str]
    in_person: Outside | None = None  # why no allowance can stand in for them


Verdict = Allowed | Refused | NeedsContext | NeedsApproval


def evaluate_call(policy: Policy, request: EvaluationRequest, history: History) -> Verdict:
    if refused := forbidden(policy, request) or violated_constraint(request, history) or _unaffordable(policy, request):
        return refused
    if request.lacks_context:
        return NeedsContext()
    return required_approvers(policy, request, history)


def required_approvers(
    policy: Policy, request: EvaluationRequest, history: History
) -> Allowed | Refused | NeedsApproval:
    """The part of the evaluation that is about people."""
    if history.rejections() >= MAX_REJECTIONS:
        message = english("People have rejected this same call {count} times, so nobody was asked again.").format(
            count=MAX_REJECTIONS
        )
        return Refused("rejected", message, "rejected")
    requirements = []
    under = policy.rules_for(request.tool, request.plan.chain)
    for rule, why, _ in history.matches(
        [rule for rule in under if not rule.when or request.is_known(rule.reads)], request
    ):
        if rule.deny:
            return Refused("policy_denied", permission.denial(rule, why), "step_failed")
        requirements.append(Requirement.of(rule, why))
    groups = dict.fromkeys(dependency.group for dependency in request.spec.approvals)
    requirements += [Requirement(group, why=english("The plan asks for approval of this step.")) for group in groups]
    flags = history.flags()
    if not requirements and (reasons := " ".join(_reasons_to_ask(policy, request, flags))):
        requirements.append(Requirement(why=reasons))
    needed_before = history.needed_before()
    if not any(earlier.rule for earlier in needed_before):
        requirements = with_defaults(requirements, policy.gate_defaults)
    for earlier in needed_before:
        if not any(requirement.implies(earlier) for requirement in requirements):
            requirements.append(replace(earlier, why=english("This same call needed that when it was sent before.")))
    if not requirements:
        return Allowed()
    barred = why_no_allowance(policy, request.spec, requirements, flags, request.kinds)
    return NeedsApproval(requirements, flags, barred)


def why_no_allowance(
    policy: Policy,
    spec: StepSpec,
    requirements: Sequence[Requirement],
    flags: Sequence[str],
    kinds: CallKinds | None = None,
) -> Outside | None:
    """Why people must see this very call, whatever allowance there is."""
    kinds = kinds or CallKinds()
    marks = {"edited": kinds.is_edited, "undo": kinds.is_undo, "flag": flags, "approval": spec.approvals}
    lenient = {rule.id for rule in policy.rules if rule.require and rule.require.allowances}
    strict = [Outside("rule", each.rule) for each in requirements if each.rule and each.rule not in lenient]
    return next(iter([*(Outside(code) for code, applies in marks.items() if applies), *strict]), None)


def forbidden(policy: Policy, request: EvaluationRequest) -> Refused | None:
    """Why the agent may not call this tool with arguments of this shape, if it may not."""
    if not policy.knows(request.tool, request.plan.chain):
        return Refused(
            "policy_denied", permission.unknown_tool(policy, request.plan.agent, request.tool), "tool_unavailable"
        )
    if cause := request.plan.lineage.broken_link(policy, request.plan.agent, request.preview.get("delegate")):
        return Refused("delegation_denied", cause, "authorization_revoked")
    if cause := permission.missing_capabilities(
        policy, request.plan.agent, request.plan.document, request.spec, request.tool, request.plan.lineage
    ):
        return Refused("policy_denied", cause, "authorization_revoked")
    if not request.is_known(_ALL_ARGUMENTS):
        return None
    tool = policy.tool(request.tool)
    if cause := secret_refs.misplaced(tool, request.preview["args"], request.plan.vault):
        return Refused("bad_args", cause)
    if violations := secret_refs.violations(tool, request.preview["args"], request.plan.vault):
        misfits = "; ".join(map(str, violations))
        return Refused(
            "bad_args",
            english("The arguments do not fit the schema of '{tool}': {misfits}").format(
                tool=request.tool, misfits=misfits
            ),
        )
    return None


def violated_constraint(request: EvaluationRequest, history: History, **output: Any) -> Refused | None:
    """The first constraint that the call breaks or, given `output`, that its result does."""
    for constraints, reason in (
        (request.plan.document.constraints, "contract_failed"),
        (request.plan.added_constraints, "constraint_changed"),
    ):
        tested = [
            c for c in constraints if c.applies(request.tool, to_output=bool(output)) and request.is_known(c.reads)
        ]
        if issues := issues_of(tested, request, history, **output):
            return Refused(
                "constraint_violated",
                english("The constraint {cause!s}").format(cause=rules.describe(issues, tested)),
                reason,
            )
    values = {"args": request.preview["args"], **binding.workspace_of(request.preview), **output}
    if cause := request.plan.lineage.breach(
        request.tool, values, request.plan.vault, lambda c: request.is_known(c.reads)
    ):
        return Refused("constraint_violated", cause)
    return None


def issues_of(
    tested: Sequence[rules.Rule], request: EvaluationRequest, history: History, **output: Any
) -> list[rules.Issue]:
    """How the call fails these rules of its plan. Only the outputs that they read are asked for."""
    if not tested:
        return []
    reads = rules.reads_of(tested)
    ids = [*reads.keys("steps"), *(request.preview["inputs"] if reads.all_of("steps") else ())]
    scope = {
        "facts": request.plan.document.facts,
        "steps": history.outputs(ids),
        "args": request.preview["args"],
        **binding.workspace_of(request.preview),
        **output,
    }
    return request.plan.vault.issues(tested, scope)


def cost_of(policy: Policy, request: EvaluationRequest) -> Decimal:
    """What an attempt reserves. Undoing is outside the budget."""
    return Decimal(0) if request.kinds.is_undo else policy.reservation(request.tool, request.spec)


def _unaffordable(policy: Policy, request: EvaluationRequest) -> Refused | None:
    """What others have only reserved may yet come back, so that is a reason to wait and not to refuse."""
    if request.kinds.is_undo:
        return None
    if (
        request.plan.budget is not None
        and request.plan.spent + (cost := cost_of(policy, request)) > request.plan.budget
    ):
        spent, budget = number(request.plan.spent), number(request.plan.budget)
        return Refused(
            "budget_exhausted",
            english("It needs {cost}, and {spent} of the budget of {budget} is spent.").format(
                cost=number(cost), spent=spent, budget=budget
            ),
            "budget_exhausted",
        )
    if request.plan.is_past_deadline:
        return Refused("budget_exhausted", english("It would start after the plan's deadline."), "budget_exhausted")
    return None


def _reasons_to_ask(policy: Policy, request: EvaluationRequest, flags: list[str]) -> Iterator[str]:
    """What needs one reviewer, where no rule names anyone."""
    tool = policy.tool(request.tool)
    if tool.risk == "high":
        yield english("The policy rates this tool as high risk.")
    elif request.kinds.is_unplanned and (
        agents := [each for each in request.plan.chain if review.reviews_lone_call(policy, each, tool)]
    ):
        yield english("The policy has a person review such calls of {agents}.").format(agents=agents[-1])
    if request.kinds.is_undo:
        yield english("It would undo an earlier effect.")
    if request.kinds.is_edited:
        yield english("A person edited its arguments.")
    yield from (FLAGS[flag] for flag in flags)
