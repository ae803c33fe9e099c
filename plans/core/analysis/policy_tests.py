"""Holding a policy to its own `examples`."""

from collections.abc import Iterator
from decimal import Decimal

from ledger.english import english
from plans.core.analysis.verdict_diff import VerdictSummary
from plans.core.base import values
from plans.core.base.parsing import Syntax, with_lines
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.base.workspace import Workspace
from plans.core.evaluation import binding, matching
from plans.core.evaluation.evaluator import History, NeedsContext, evaluate_call
from plans.core.evaluation.request import ANY_STEP, EvaluationRequest, PlanContext
from plans.core.policy.document import Policy, PolicyRule, amount
from plans.core.policy.examples import Example
from plans.core.policy.loading import load_policy

_EXPECTED = {"runs": english("run with no person"), "stops": english("stop"), "refused": english("be refused")}


def load_tested(raw: bytes, syntax: Syntax | None = None) -> Policy:
    """A policy that is fit to be applied. Raises InvalidDocument."""
    policy = load_policy(raw, syntax)
    if problems := list(_failures(policy)):
        raise InvalidDocument(*with_lines(problems, raw))
    return policy


class _Earlier(History):
    def __init__(self, example: Example) -> None:
        self._total = amount(example.earlier)

    def total(self, rule: PolicyRule, share: matching.Share) -> Decimal | None:
        return self._total


def _failures(policy: Policy) -> Iterator[Problem]:
    for index, example in enumerate(policy.examples):
        args = binding.with_defaults(policy.tool(example.tool), example.args)
        workspace = Workspace(example.folder or example.project, example.project or example.folder).as_json()
        preview = binding.preview_of("", "example", ANY_STEP, example.tool, args, {}, workspace)
        origins = {pointer: example.origins.get(values.parts_of(pointer)[0], []) for pointer, _ in values.leaves(args)}
        preview |= {"context": example.context, "origins": origins, "on_behalf_of": example.on_behalf_of}
        request = EvaluationRequest(PlanContext(example.agent or ""), ANY_STEP, preview)
        verdict = evaluate_call(policy, request, _Earlier(example))
        assert not isinstance(verdict, NeedsContext)
        if not _is_expected(example, found := VerdictSummary(verdict)):
            name, expected = f"“{example.text}”", _expectation(example)
            message = (
                (
                    english("{name} should {expected!s}, but it {words!s}.").format(
                        name=name, expected=expected, words=found.words
                    )
                    + " "
                    + found.why
                )
                if example.text
                else (
                    english("This call to {tool} should {expected!s}, but it {words!s}.").format(
                        tool=example.tool, expected=expected, words=found.words
                    )
                    + " "
                    + found.why
                )
            ).strip()
            yield Problem("example_failed", message, ("examples", index))


def _is_expected(example: Example, found: VerdictSummary) -> bool:
    wanted = example.model_dump(include={"group", "quorum", "rule"}, exclude_none=True).items()
    fits = (all(getattr(required, key) == value for key, value in wanted) for required in found.requirements)
    return found.outcome == example.expect and (example.expect != "stops" or any(fits))


def _expectation(example: Example) -> str:
    if example.expect != "stops":
        return _EXPECTED[example.expect]
    if example.group:
        words = (
            english("stop for {quorum} from {group}") if example.quorum else english("stop for someone from {group}")
        )
    else:
        words = english("stop for {quorum}") if example.quorum else _EXPECTED["stops"]
    whom = words.format(quorum=example.quorum, group=example.group)
    return english("{whom!s} under the rule '{rule}'").format(whom=whom, rule=example.rule) if example.rule else whom
