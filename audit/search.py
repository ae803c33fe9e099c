"""Searching the records of all plans, newest first."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated, Any, NamedTuple

from django.conf import settings
from django.db.models import Q, QuerySet
from django.urls import reverse
from pydantic import AfterValidator, BaseModel, Field

from accounts.models import User
from approvals.pages.searching import holds, long_text_holds
from approvals.queries.ledger_details import Policies
from audit.index import catch_up
from audit.models import Record
from ledger.append import rfc3339
from ledger.fields import prose
from ledger.models import EventData
from plans.core.policy.document import Via
from plans.models import Decision, Plan, Trigger

Text = Annotated[str, Field(max_length=500), AfterValidator(prose)]

NO_TOOL = "(none)"  # finds the calls that had no tool, or whose tool was purged


class Period(BaseModel):
    since: date | None = Field(None, description="The first day, in UTC")
    until: date | None = Field(None, description="The last day, in UTC")
    agent: Text = Field("", description="Who submitted the plan, or one above it")

    @property
    def days_in(self) -> tzinfo:
        return UTC

    @property
    def agent_pk(self) -> int:
        return User.objects.filter(name__iexact=self.agent).values_list("pk", flat=True).first() or 0

    def holds(self, at: datetime) -> bool:
        return (self.since or date.min) <= at.astimezone(self.days_in).date() <= (self.until or date.max)

    def times(self) -> Q:
        """For a model whose time is `at`."""
        since = Q(at__gte=datetime.combine(self.since, time.min, self.days_in)) if self.since else Q()
        return since & (Q(at__lte=datetime.combine(self.until, time.max, self.days_in)) if self.until else Q())


class Search(Period):
    q: Text = Field("", description="Words in a summary, an argument, a comment, or a plan's id or goal")
    person: Text = Field("", description="Who did it")
    tool: Text = ""
    outcome: Record.Outcome | None = None
    reason: Trigger.Reason | None = Field(None, description="Of a trigger, or of a replan that resolved one")
    via: Via | None = Field(None, description="How a decision was made")
    voucher: Text = Field("", description="Who else was behind a decision's token or sign-in")
    authority: Record.Authority | None = Field(None, description="On whose word an effect's call was made")
    approvers: Text = Field("", description="All who approved or allowed an effect's call, as its record names them")
    gate: int | None = Field(None, ge=1, lt=2**63, description="The id of a gate, or of an allowance")


class Found(NamedTuple):
    records: list[Record]
    next: int | None


def search(user: User, wanted: Search, after: int = 0, limit: int = 100) -> Found:
    """`after` is an earlier page's `next`."""
    catch_up()
    return _page(matching(user, wanted), after, limit)


def search_all(user: User, wanted: Search) -> Iterator[list[Record]]:
    """Every match, a batch at a time."""
    catch_up()
    matches = matching(user, wanted)
    found = _page(matches, 0, 1000)
    yield found.records
    while found.next:
        found = _page(matches, found.next, 1000)
        yield found.records


def as_json(record: Record) -> dict[str, Any]:
    plan = record.plan
    return {
        "at": rfc3339(record.at),
        "person": record.actor,
        "outcome": record.outcome,
        "plan_id": plan.plan_id,
        "agent": plan.owner.name,
        "version": record.version,
        "step_id": record.step or None,
        "tool": record.tool or None,
        "summary": record.summary,
        "args": record.args or None,
        "comment": record.comment,
        "reasons": record.reasons.split(),
        "gate": record.gate,
        "digest": record.digest or None,
        "seq": record.seq,
        "url": f"{settings.PLANGATE_URL}{reverse('history', args=[plan.plan_id])}?at={record.seq}",
        "policy": record.policy,
        "via": record.via or None,
        "vouchers": record.vouchers.split(),
        "authority": record.authority or None,
        "approvers": record.approvers.split(", ") if record.approvers else [],
    }


def matching(user: User, wanted: Search) -> QuerySet[Record]:
    plans = Plan.objects.all()
    found = Record.objects.visible_to(user).filter(wanted.times())
    if wanted.agent:
        found = found.filter(plan__in=plans.under(wanted.agent_pk))
    if name := _as_stored(wanted.person):  # several people may have allowed one call
        found = found.filter(Q(actor=name) | (Q(outcome=Record.Outcome.ALLOWED) & _among("actor", name, ", ")))
    if name := _as_stored(wanted.voucher):
        found = found.filter(Q(vouchers=name) | _among("vouchers", name, " "))
    equal: dict[str, Any] = {"tool": wanted.tool, "outcome": wanted.outcome, "via": wanted.via}
    equal |= {"authority": wanted.authority, "approvers": wanted.approvers, "gate": wanted.gate}
    found = found.filter(**{column: "" if value == NO_TOOL else value for column, value in equal.items() if value})
    if wanted.reason:
        found = found.filter(reasons__contains=wanted.reason)
    for word in wanted.q.split()[:10]:
        named = plans.filter(holds(("plan_id", "goal", "on_behalf_of"), word))
        in_record = holds(("summary", "args", "comment", "actor"), word) | long_text_holds("args", word)
        found = found.filter(in_record | Q(plan__in=named))
    return found


def _as_stored(name: str | None) -> str | None:
    """Names are unique in any case."""
    return name and (User.objects.filter(name__iexact=name).values_list("name", flat=True).first() or name)


def _among(column: str, name: str, gap: str) -> Q:
    """For a column that lists several names."""
    places = {"startswith": name + gap, "contains": gap + name + gap, "endswith": gap + name}
    return Q(*((f"{column}__{lookup}", text) for lookup, text in places.items()), _connector=Q.OR)


def _page(matches: QuerySet[Record], after: int, limit: int) -> Found:
    # Ids first: with the joins, the database would fetch every match before it sorts them.
    rest = matches.filter(pk__lt=after) if after else matches
    pks = list(rest.order_by("-pk").values_list("pk", flat=True)[: limit + 1])
    rows = Record.objects.filter(pk__in=pks[:limit]).select_related("plan__owner").order_by("-pk")
    return Found(_with_policies(list(rows)), pks[limit - 1] if len(pks) > limit else None)


def _with_policies(records: list[Record]) -> list[Record]:
    decisions = EventData.objects.filter(pk__in=[record.pk for record in records], event__type="gate.decided")
    texts, policies = dict(decisions.values_list("pk", "text")), Policies()
    approvals = Decision.objects.filter(gate__in=[record.gate for record in records if record.pk in texts], lapsed=True)
    lapsed = set(approvals.values_list("gate", "person__name"))
    for record in records:
        if text := texts.get(record.pk):
            record.policy = policies.number(json.loads(text)["policy"], record.at)
            record.has_lapsed = (record.gate, record.actor) in lapsed
        elif not record.plan.purged_at:
            record.policy = policies.in_force_at(record.at)
    return records
