"""Where an allowance lives. A standing one has a plan of its own, its holder, which has no steps.

So it has its own lock and stream, and outlives the plan where it was granted. The holder ends when the allowance has.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from ledger.canonical import digest
from ledger.english import english
from plans.core.evaluation import allowance_terms
from plans.core.evaluation.allowance_terms import Terms
from plans.core.plan.diff import Diff
from plans.errors import Conflict, Unusable
from plans.models import Allowance, Plan, Version
from plans.queries.allowances import holders_of
from plans.runtime.base.change import Change
from plans.runtime.state import allowances
from plans.runtime.transaction import plan_transaction

GOAL = english("A standing allowance")
MOST_FOR_AN_AGENT = 500  # each call is held against those of its tool


@contextmanager
def holder_transaction(change: Change, terms: Terms) -> Iterator[Change]:
    """The change in which to ask for these terms: this one, or else one to the holder of a standing allowance.

    Terms that the agent already has, or has asked for, go to the same holder. To grant them there renews them.
    """
    if not terms.standing:
        if change.plan.is_holder:
            raise Unusable(
                "not_editable", english("A standing allowance has no plan to be limited to. Reject it instead.")
            )
        yield change
    elif change.plan.is_holder and not change.plan.has_ended:
        yield change
    else:
        if cause := allowance_terms.not_permitted(change.policy, allowances.masked(change, terms)):
            raise Unusable("allowance_not_permitted", cause)
        if change.plan.parent_id:
            raise Unusable(
                "allowance_not_permitted", english("A standing allowance cannot be granted in delegated work.")
            )
        existing = _holder_with(change, terms)
        holder = existing or _new_holder(change)
        change.stored.send()  # so that no write of this change waits inside the other
        with plan_transaction(holder.pk, change.actor) as held:
            if not existing:
                _record_beginning(held)
            yield held


def _holder_with(change: Change, terms: Terms) -> Plan | None:
    """It is locked, and so cannot end before it is used."""
    live = Allowance.objects.filter(plan__in=holders_of([change.plan.owner_id]), tool=terms.tool, ending="")
    wanted = digest(terms.in_full())
    same = [each.plan_id for each in live.select_related("gate") if digest(each.terms.in_full()) == wanted]
    if change.plan.is_holder:  # which must wait for no other lock
        return Plan.objects.filter(pk__in=same, ended_at=None).select_for_update(no_key=True, skip_locked=True).first()
    return Plan.objects.filter(pk__in=same, ended_at=None).select_for_update(no_key=True).first()


def _new_holder(change: Change) -> Plan:
    agent, now, plan_id = change.plan.owner, change.now, f"standing-{secrets.token_hex(6)}"
    if holders_of([agent.pk]).count() >= MOST_FOR_AN_AGENT:
        message = english("An agent can have {most} standing allowances and requests at a time. Revoke some.").format(
            most=MOST_FOR_AN_AGENT
        )
        raise Conflict("too_many_allowances", message)
    holder = Plan.objects.create(
        plan_id=plan_id,
        owner=agent,
        kind=Plan.Kind.HOLDER,
        goal=GOAL,
        state=Plan.State.RUNNING,
        version=1,
        closed=True,
        policy_version=change.in_force.number,
        created_at=now,
        moved_at=now,
    )
    holder.active = holder.versions.create(
        number=1,
        state=Version.State.ACTIVE,
        author=agent,
        writer=agent,
        document={"plan_id": plan_id, "goal": GOAL, "steps": []},
        diff=Diff().as_json(),
        committed=Decimal(0),
        planned=Decimal(0),
        created_at=now,
        published_at=now,
    )
    holder.save(update_fields=["active"])
    return holder


def _record_beginning(held: Change) -> None:
    """So that its stream reads as any plan's does."""
    document, diff = held.graph.document.as_json(), Diff().as_json()
    held.record("version.proposed", kind=Version.Kind.PLAN, base_version=None, why="", resolves=[], document=document)
    held.record("version.published", why="", triggers=[], diff=diff)
    held.record("plan.running")
