"""A call's arguments in Markdown are texts under review. The call that answers "Request changes" is their revision."""

from django.db.models import Q, QuerySet

from accounts.models import User
from plans.core.evaluation.secret_refs import is_handle
from plans.core.policy.built_in import REVIEW
from plans.core.policy.document import Policy, Tool
from plans.models import Gate, Plan

PLAN = "plan"  # a text of this name says what its agent means to do

_MOST_SEARCHED = 50


def texts_of(gate: Gate, policy: Policy) -> dict[str, str]:
    if gate.kind != Gate.Kind.STEP:
        return {}
    args, names = gate.preview["args"], _in_markdown(policy.tool(gate.preview["tool"]))
    return {name: args[name] for name in names if isinstance(args.get(name), str) and not is_handle(args[name])}


def earlier_gates(gate: Gate) -> list[Gate]:
    """Those of the text's earlier revisions, newest first. In a run, they go back to the last approved call."""
    assert gate.step
    found = []
    for other in _alike(gate).filter(pk__lt=gate.pk).order_by("-pk")[:_MOST_SEARCHED]:
        assert other.step
        is_settled = other.state == Gate.State.APPROVED or other.closed_at is None or other.closed_at > gate.opened_at
        if is_settled and other.step.step_id != gate.step.step_id:
            break
        found.append(other)
    return found


def next_gate(gate: Gate, person: User) -> Gate | None:
    """That of the revision which follows this one."""
    later = _alike(gate).filter(pk__gt=gate.pk).order_by("pk").first()
    return later if later and gate in earlier_gates(later) and _seen_by(person, [later]) else None


def approved_plan(run: Plan, policy: Policy) -> Gate | None:
    """The last plan that people approved in the run."""
    approved = _on_calls(run).filter(state=Gate.State.APPROVED, step__is_call=True)
    names = approved.values_list("step__tool", flat=True).distinct()
    gate = (
        approved.filter(step__tool__in=[name for name in names if takes_plan(policy.tool(name))]).order_by("pk").last()
    )
    return gate if gate and PLAN in texts_of(gate, policy) else None


def takes_plan(tool: Tool) -> bool:
    return PLAN in _in_markdown(tool)


def last_read(gate: Gate, person: User) -> Gate | None:
    """The earlier revision that this person answered or, if they answered none, the last that anyone did."""
    earlier = _seen_by(person, earlier_gates(gate))
    readers = {other.pk: _readers(other) for other in earlier}
    own = (other for other in earlier if person.pk in readers[other.pk])
    return next(own, None) or next((other for other in earlier if readers[other.pk] or other.edited), None)


def in_run(plan: Plan, policy: Policy) -> dict[int, tuple[Gate, Gate | None]]:
    """By the version that added it, each text that people were asked about, with the one that it answers."""
    names = plan.steps.filter(is_call=True, gate__isnull=False).values_list("tool", flat=True).distinct()
    tools = [name for name in names if _in_markdown(policy.tool(name))]
    gates = _on_calls(plan).filter(step__is_call=True, step__tool__in=tools).defer("preview").order_by("pk")
    found, sent_back = {}, dict[str, Gate]()
    for gate in gates if tools else ():
        assert gate.step
        found[gate.step.since] = gate, sent_back.get(gate.step.tool)
        if gate.state == Gate.State.REJECTED:
            sent_back[gate.step.tool] = gate
        elif gate.state == Gate.State.APPROVED:
            sent_back.pop(gate.step.tool, None)
    return found


def _in_markdown(tool: Tool) -> list[str]:
    return [name for name, format in tool.formats.items() if format.kind == "markdown"]


def _alike(gate: Gate) -> QuerySet[Gate]:
    assert gate.step
    same = Q(step__step_id=gate.step.step_id)
    if gate.step.is_call:
        same |= Q(step__is_call=True, step__tool=gate.preview["tool"])
    return _on_calls(gate.plan).filter(same)


def _on_calls(plan: Plan) -> QuerySet[Gate]:
    return plan.gates.filter(kind=Gate.Kind.STEP).select_related("step").defer("step__preview")


def _seen_by(person: User, gates: list[Gate]) -> list[Gate]:
    """A person from another team may have been asked about only some revisions."""
    seen = set(Gate.objects.visible_to(person).filter(pk__in=[gate.pk for gate in gates]).values_list("pk", flat=True))
    return [gate for gate in gates if gate.pk in seen]


def _readers(gate: Gate) -> set[int]:
    return {*gate.decisions.values_list("person", flat=True), *gate.comments.values_list("author", flat=True)}


def is_pasted(gate: Gate) -> bool:
    return gate.kind == Gate.Kind.STEP and gate.preview["tool"] == REVIEW and not gate.plan.owner.is_agent
