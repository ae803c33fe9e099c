"""What a plan is for, what it must keep to, and what it takes on trust."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.utils.translation import gettext, gettext_lazy

from approvals.pages.plan.related import MOST_LINKED, related
from approvals.pages.plan.stops import Stops
from ledger.models import Event
from plans.core.plan.rules import Issue, SuccessCheck
from plans.models import Gate
from plans.queries import lineage
from plans.queries.status import PlanStatus
from plans.wording import Words


class Checked(NamedTuple):
    rule: SuccessCheck
    state: str
    result: Words
    issues: list[Issue]
    covered_by: list[str]


_JUDGED: dict[str | None, tuple[str, Words]] = {
    Gate.State.OPEN: ("waiting", gettext_lazy("Waits for a person")),
    Gate.State.APPROVED: ("succeeded", gettext_lazy("Accepted by a person")),
    Gate.State.REJECTED: ("failed", gettext_lazy("Not accepted")),
}


def context(status: PlanStatus) -> dict[str, Any]:
    plan, graph = status.plan, status.graph
    doubted = {name for trigger in status.triggers for name in trigger.assumptions}
    stops = Stops(status)
    return {
        "document": graph.document,
        "checks": list(_checks(status, stops)),
        "assumptions": [
            (name, text, name in doubted, stops.first(related(status, "assumes", name), MOST_LINKED))
            for name, text in graph.document.assumptions.items()
        ],
        "deadline": lineage.deadline(plan) if status.is_active else None,
        "max_parallel": status.policy.max_parallel(graph.document),
    }


def _checks(status: PlanStatus, stops: Stops) -> Iterator[Checked]:
    """The results are the runtime's own, from the ledger. Nothing is tested again for the page."""
    plan, number = status.plan, status.version.number
    events = Event.objects.filter(stream__name=plan.plan_id, type="plan.checked").select_related("stored")
    tested = next((event.data for event in events.order_by("-seq") if event.fields["version"] == number), None)
    judged = plan.gates.filter(kind=Gate.Kind.ACCEPTANCE, version=number).order_by("pk").values_list("state", flat=True)
    by_person = _JUDGED.get(judged.last(), ("pending", gettext("A person will judge it")))
    for rule in status.graph.document.success_checks:
        issues = [issue for issue in tested["issues"] if issue["rule"] == rule.name] if tested else []
        if rule.check is None:
            state, result = by_person
        elif tested is None:
            state, result = "pending", gettext("Not tested yet")
        else:
            state, result = ("failed", gettext("Does not hold")) if issues else ("succeeded", gettext("Holds"))
        yield Checked(rule, state, result, issues, stops.first(related(status, "covers", rule.id or ""), MOST_LINKED))
