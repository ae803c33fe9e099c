"""A plan's amendments, and the later versions that undo them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import QuerySet

from plans.core.evaluation.amendment import steps_in
from plans.core.evaluation.reversals import AmendedCalls, Reversal
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy
from plans.models import Plan, Version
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

    What the published version before it had undone already does not count again, since a person approved that.
    """
    if not plan.has_amendments:
        return []
    earlier = {"number__lt": number} if number else {}
    published = plan.versions.filter(published_at__isnull=False, **earlier).order_by("number")
    last = published.values_list("pk", "number").last()
    found, set_again = list[Undone](), set[tuple[str, str]]()
    for amendment in amendments_of(plan).filter(**earlier).reverse():
        calls = _calls(plan, policy, amendment)
        agreed = set(calls.undone_in(graph_of(last[0]))) if last and last[1] > amendment.number else set()
        undone = (each for each in calls.undone_in(graph) if (each.step, each.name) not in set_again)
        found[:0] = [Undone(amendment, each) for each in undone if each not in agreed]
        set_again |= {(value["step"], value["name"]) for value in amendment.amendment["values"]}
    return found


def was_amended_away(plan: Plan, policy: Policy, preview: dict[str, Any]) -> bool:
    calls = (_calls(plan, policy, amendment) for amendment in amendments_of(plan))
    return any(each.is_undone_by(preview["tool"], preview["args"]) for each in calls)


def overtaken_steps(plan: Plan) -> Iterator[str]:
    """Those of the active version that a person amended, in a version that another replaced while it was in review."""
    for amendment in amendments_of(plan).filter(state=Version.State.SUPERSEDED, number__gt=plan.version or 0):
        yield from steps_in(amendment.amendment)


def version_to_amend(plan: Plan) -> Version | None:
    """The one in review, or else the active one."""
    pk = None if plan.has_ended or plan.is_run else plan.proposal_id or plan.active_id
    return plan.versions.defer("document").get(pk=pk) if pk else None


def _calls(plan: Plan, policy: Policy, amendment: Version) -> AmendedCalls:
    base = plan.versions.values_list("pk", flat=True).get(number=amendment.base or 0)
    return AmendedCalls(policy, graph_of(base), graph_of(amendment.pk), amendment.amendment)
