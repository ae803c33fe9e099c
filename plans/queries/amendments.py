"""A plan's amendments, and the later versions that undo them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from plans.core.evaluation.amendment import refused_calls
from plans.core.evaluation.reversals import AmendedCalls, Reversal
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy
from plans.models import Gate, Plan, Version
from plans.storage.graphs import graph_of


class Undone(NamedTuple):
    amendment: Version
    reversal: Reversal

    def as_json(self) -> dict[str, Any]:
        amendment, reversal = self
        what = {"kind": reversal.kind, "step": reversal.step, "now": reversal.now, "argument": reversal.name or None}
        return {**what, "version": amendment.number, "author": amendment.author.name, "comment": amendment.why}


def amendments_of(plan: Plan) -> QuerySet[Version]:
    """Also those that were never published: a replan that overtakes one must not wipe it out."""
    found = plan.versions.filter(kind=Version.Kind.AMENDMENT).select_related("author").defer("document", "diff")
    return found.order_by("number") if plan.has_amendments and not plan.purged_at else found.none()


def undone_by(plan: Plan, policy: Policy, graph: Graph, number: int | None = None) -> list[Undone]:
    """What the version of this number undoes, or the next one would.

    What a person has agreed to since, by approving a version or by editing a call, does not count again.
    """
    if not plan.has_amendments:
        return []
    earlier = Q(number__lt=number) if number else Q()
    approved = plan.gates.filter(kind=Gate.Kind.REVIEW, state=Gate.State.APPROVED).values("version")
    versions = plan.versions.filter(earlier).order_by("number").values_list("pk", "number")
    reviewed, edited = versions.filter(number__in=approved).last(), versions.filter(kind=Version.Kind.EDIT).last()
    found, set_again = list[Undone](), set[tuple[str, str]]()
    for amendment in amendments_of(plan).filter(earlier).reverse():
        calls, agreed = _calls(plan, policy, amendment), set[Reversal]()
        if reviewed and reviewed[1] > amendment.number:
            agreed.update(calls.undone_in(graph_of(reviewed[0])))
        if edited and edited[1] > amendment.number and amendment.published_at:
            agreed.update(each for each in calls.undone_in(graph_of(edited[0])) if each.kind == "value")
        undone = (each for each in calls.undone_in(graph) if (each.step, each.name) not in set_again)
        found[:0] = [Undone(amendment, each) for each in undone if each not in agreed]
        if amendment.published_at:
            set_again |= {(value["step"], value["name"]) for value in amendment.amendment["values"]}
    return found


def was_amended_away(plan: Plan, policy: Policy, preview: dict[str, Any]) -> bool:
    calls = (_calls(plan, policy, amendment) for amendment in amendments_of(plan))
    return any(each.is_undone_by(preview["tool"], preview["args"]) for each in calls)


def calls_amended_away(policy: Policy) -> Iterator[dict[str, Any]]:
    """In every stored plan."""
    for plan in Plan.objects.filter(has_amendments=True, purged_at=None):
        for amendment in amendments_of(plan):
            yield from refused_calls(policy, _graph_before(plan, amendment), amendment.amendment)


def overtaken_steps(plan: Plan, policy: Policy, active: Graph) -> set[str]:
    """The steps that go against an amendment on which nobody decided, as it was replaced or its review expired."""
    expired = set(plan.gates.filter(kind=Gate.Kind.REVIEW, state=Gate.State.EXPIRED).values_list("version", flat=True))
    return {
        reversal.now
        for amendment, reversal in undone_by(plan, policy, active)
        if amendment.state == Version.State.SUPERSEDED or amendment.number in expired
    }


def version_to_amend(plan: Plan) -> Version | None:
    """The one in review, or else the active one."""
    pk = None if plan.has_ended or plan.is_run else plan.proposal_id or plan.active_id
    return plan.versions.defer("document").get(pk=pk) if pk else None


def _calls(plan: Plan, policy: Policy, amendment: Version) -> AmendedCalls:
    return AmendedCalls(policy, _graph_before(plan, amendment), graph_of(amendment.pk), amendment.amendment)


def _graph_before(plan: Plan, amendment: Version) -> Graph:
    return graph_of(plan.versions.values_list("pk", flat=True).get(number=amendment.base or 0))
