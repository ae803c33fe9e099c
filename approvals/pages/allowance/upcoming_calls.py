"""The calls that wait or will stop, the narrowest terms that fit them, and which of them some terms would cover."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from django.utils.translation import gettext

from accounts.models import User
from approvals.pages.plan.links import address
from plans import wording
from plans.core.analysis import forecast
from plans.core.analysis.outliers import is_amount, outlier_indexes
from plans.core.analysis.planned_calls import arguments
from plans.core.base import references
from plans.core.base.workspace import NOWHERE, Workspace
from plans.core.evaluation import allowance_terms, binding, bounds, evaluator, line_cover, quorum
from plans.core.evaluation.allowance_terms import Drawn, Outside, Terms
from plans.core.evaluation.call_summary import values_in_words
from plans.core.evaluation.quorum import Requirement
from plans.core.evaluation.request import ANY_STEP, CallKinds, EvaluationRequest, PlanContext
from plans.core.policy.document import Policy
from plans.models import Gate, Plan
from plans.queries import progress
from plans.queries.approvers import as_approver
from plans.queries.evaluation_input import kinds_of
from plans.queries.plan_forecast import plan_forecast
from plans.queries.status import PlanStatus

MOST_READ = 1000
USUAL_CALLS, USUAL_SECONDS = 10, 3600


class UpcomingCall(NamedTuple):
    """A call that needs people."""

    tool: str
    args: dict[str, Any]
    summary: str
    url: str
    requirements: list[Requirement]
    in_person: Outside | None
    awaited: Collection[str] = ()  # the arguments that earlier steps have yet to give
    gate: int | None = None
    workspace: Workspace = NOWHERE


class Coverage(NamedTuple):
    covered: list[UpcomingCall]
    left: list[tuple[UpcomingCall, str]]  # each with why
    if_signed: list[UpcomingCall]  # those of the covered that a press on the page would leave waiting

    @property
    def whole(self) -> int:
        return len(self.covered) + len(self.left)


def waiting(plan: Plan, policy: Policy, tool: str) -> list[UpcomingCall]:
    gates = plan.gates.open().filter(kind=Gate.Kind.STEP, step__tool=tool).select_related("step").order_by("pk")
    return [at_gate(plan, policy, gate) for gate in gates[:MOST_READ]]


def at_gate(plan: Plan, policy: Policy, gate: Gate) -> UpcomingCall:
    step, call, needed = gate.step, gate.preview, gate.requirements
    assert step
    barred = evaluator.why_no_allowance(policy, progress.spec_of(plan, step), needed, gate.flags, kinds_of(step))
    return UpcomingCall(
        call["tool"],
        call["args"],
        wording.gate_headline(gate),
        gate.get_absolute_url(),
        needed,
        barred,
        gate=gate.pk,
        workspace=Workspace.of(call),
    )


def foreseen(status: PlanStatus) -> Iterator[UpcomingCall]:
    """Of a version's steps, those that will or may stop, and whose tool takes allowances."""
    policy, graph, made = status.policy, status.graph, Counter[str]()
    for id, stop in plan_forecast(status).items():
        spec = graph.specs[id]
        tool = policy.tool(spec.tool)
        if not (spec.tool and tool.allowances and stop.requirements) or stop is forecast.AT_CHECKPOINT:
            continue
        with suppress(references.BadReference):
            args, awaited = arguments(policy, graph, id)
            call = binding.call_hash({"tool": spec.tool, "args": args})
            flags = ["repeat"] if made[call] and tool.has_effects and not (tool.repeatable or awaited) else []
            made[call] += 1
            words = wording.headline(values_in_words(None if awaited else tool.summary, spec.tool, args))
            summary = f"{id}: {words}"
            url = address(status.plan, version=status.version.number, step=id)
            barred = evaluator.why_no_allowance(policy, spec, stop.requirements, flags)
            yield UpcomingCall(spec.tool, args, summary, url, stop.requirements, barred, awaited)


def obstacle(call: UpcomingCall, plan: Plan, policy: Policy, people: Sequence[User]) -> Outside | None:
    """Why no allowance of these people's could cover the call."""
    approvers = [as_approver(plan, person, policy, call.requirements) for person in people]
    is_met = quorum.is_met(call.requirements, approvers, 0)
    return call.in_person or (None if is_met else Outside("authority"))


def coverage(
    terms: Terms, calls: Sequence[UpcomingCall], plan: Plan, policy: Policy, people: Sequence[User]
) -> Coverage:
    found, drawn = Coverage([], [], []), Drawn()
    for call in calls:
        why = (
            obstacle(call, plan, policy, people)
            or _outside_bounds(terms, call, plan, policy)
            or allowance_terms.overdrawn(terms, drawn, call.args)
        )
        if why is None:
            drawn = drawn.plus(terms, call.args)
            found.covered.append(call)
            if _needs_signing(call, plan, policy, people):
                found.if_signed.append(call)
        elif why.code in ("bound", "uncountable") and why.about in call.awaited:
            found.left.append(
                (call, gettext("That depends on “{about}”, which an earlier step will give.").format(about=why.about))
            )
        else:
            found.left.append((call, str(why)))
    return found


def _outside_bounds(terms: Terms, call: UpcomingCall, plan: Plan, policy: Policy) -> Outside | None:
    why = allowance_terms.outside_bounds(terms, call.args, call.workspace)
    if why and call.gate:  # the rest of its line may need nobody
        preview = binding.preview_of("", "", ANY_STEP, call.tool, call.args, {}, call.workspace.as_json())
        request = EvaluationRequest(
            PlanContext(plan.owner.name), ANY_STEP, preview, CallKinds(is_unplanned=plan.is_run)
        )
        if (cover := line_cover.cover_line(policy, request, evaluator.History(), {0: terms})) and cover.passes:
            return None
    return why


def _needs_signing(call: UpcomingCall, plan: Plan, policy: Policy, people: Sequence[User]) -> bool:
    approvers = [as_approver(plan, person, policy, call.requirements) for person in people]
    pressing, signing = (
        [each._replace(auth_method=auth_method) for each in approvers] for auth_method in ("page", "passkey")
    )
    return quorum.is_met(call.requirements, signing, 0) and not quorum.is_met(call.requirements, pressing, 0)


def alike(calls: Sequence[UpcomingCall], policy: Policy) -> list[UpcomingCall]:
    """Without those that stand out from the rest."""
    ((usual, _),) = Counter(frozenset(call.args) for call in calls).most_common(1)
    calls = [call for call in calls if call.args.keys() == usual]
    columns = {name: [call.args[name] for call in calls] for name in usual}
    tool = policy.tool(calls[0].tool)
    odd = {n for name, each in columns.items() for n in outlier_indexes(each, is_amount=is_amount(tool, name, each))}
    return [call for n, call in enumerate(calls) if n not in odd] or calls


def fitted(calls: Sequence[UpcomingCall], policy: Policy, approved: int | None = None) -> Terms:
    """The narrowest terms that admit these calls. The one at the gate that is being `approved` draws nothing."""
    to_make = [call for call in calls if approved is None or call.gate != approved]
    tool = policy.tool(calls[0].tool)
    assert tool.allowances
    kinds = {name: format.kind for name, format in tool.formats.items()}
    args = bounds.narrowest([call.args for call in calls], [name for name, kind in kinds.items() if kind == "shell"])
    unknown = {name for call in calls for name in call.awaited}.union(tool.secret)
    args |= dict.fromkeys(unknown & args.keys(), bounds.ANY)
    money = [name for name, bound in args.items() if kinds.get(name) == "money" and bound.kind == "range" and to_make]
    sums = {name: sum(bounds.exact(call.args[name]).copy_abs() for call in to_make) for name in money}
    return Terms.model_construct(
        tool=calls[0].tool,
        args=args,
        max_calls=min(len(to_make) or USUAL_CALLS, tool.allowances.max_calls),
        max_total={name: int(total) if total == int(total) else float(total) for name, total in sums.items() if total},
        expires=min(USUAL_SECONDS, tool.allowances.expires),
    )
