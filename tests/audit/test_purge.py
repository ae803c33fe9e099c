import gc
import os
import sys
from functools import cache
from types import FunctionType

import cachetools
import psutil
import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from approvals.notifications.models import Batch, Delivery, Notice, Post
from audit.purge import forget_purged_plans, purge
from ledger.verify_database import verify_database
from plans.core.base import sandbox
from plans.errors import Conflict
from plans.models import Call, Plan, Tally
from tests.audit.marked import MARK, POLICY, marked_plan
from tests.ledger.support import exported, paid_plan, verify
from tests.support.api import pay, step

DAILY = {"id": "daily", "tool": "pay", "sum": "args.amount", "window": "24h", "when": "total > 5000"}
DAILY |= {"require": {"group": "finance"}}


def purged(plan):
    return purge(Plan.objects.get(plan_id=plan.id))


def tables_holding(text):
    with connection.cursor() as cursor:
        return {
            table
            for table in connection.introspection.table_names()
            if cursor.execute(f"SELECT * FROM {table}") and text in repr(cursor.fetchall())
        }


def caches_holding(text):
    """Among all the caches in the project's modules, so that a new one cannot be overlooked."""
    ours = ("plangate.", "audit.", "approvals.", "plans.", "accounts.", "ledger.")

    def is_data(item):
        kind = type(item)
        return issubclass(kind, str | dict | tuple | list | set | frozenset) or kind.__module__.startswith(ours)

    def holds(cache):
        level, seen = [dict(cache)] if isinstance(cache, cachetools.Cache) else gc.get_referents(cache), set()
        while level := [item for item in level if id(item) not in seen and is_data(item)]:
            if any(type(item) is str and text in item for item in level):
                return True
            seen.update(map(id, level))
            level = gc.get_referents(*level)
        return False

    modules = [module for name, module in sys.modules.copy().items() if name.startswith(ours)]
    kinds = (type(cache(id)), cachetools.Cache)
    return {
        f"{module.__name__}.{name}"
        for module in modules
        for name, value in vars(module).items()
        for item in [vars(value).get("cache") if type(value) is FunctionType else value]
        if issubclass(type(item), kinds) and holds(item)
    }


def hanging_from_plans():
    """Every model that leads to a plan by foreign keys."""
    found = {Plan}
    for _ in apps.get_models():
        found |= {m for m in apps.get_models() if any(field.related_model in found for field in m._meta.fields)}
    return found


def test_no_table_keeps_any_of_a_purged_plan(api):
    api.apply_policy(**POLICY)
    plan = marked_plan(api)
    api.call("viewer", "GET", "/insights")
    row = Plan.objects.get()
    Call.objects.create(plan=row, key="a hash", asked=MARK, step=row.steps.first())
    row.secrets.create(handle="a handle", sealed=MARK)
    Notice.objects.create(type="plan.stuck", plan=row, created_at=row.created_at)
    Delivery.objects.create(batch=Batch.objects.create(plan=row, created_at=row.created_at), error=MARK)
    Post.objects.create(plan=row, gate=row.gates.first(), channel="C123", ts="1.000001", created_at=row.created_at)
    row.messages.create(
        number=1, key="k", message_id=MARK, role="user", text=MARK, version=1, created_at=row.created_at
    )
    row.attempts.first().subjects.create(key="a hash")
    row.spot_checks.create(attempt=row.attempts.first(), comment=MARK)
    row.amendment_drafts.create(author=row.owner, base=1, changes=MARK)
    # A new model fails here until this plan has a row in it, and then below until a purge deals with it.
    assert {model.__name__ for model in hanging_from_plans() if not model.objects.exists()} == {"Slot"}
    assert len(tables_holding(MARK)) >= 15

    purged(plan)
    assert tables_holding(MARK) == set()
    left = {model.__name__ for model in hanging_from_plans() if model.objects.exists()}
    to_delete_the_post = {"Post", "Batch", "Delivery"}
    assert left == {"Plan", "Version", "Call", "Indexed", "Record", "Measure"} | to_delete_the_post
    assert verify_database().purged == verify(exported(plan)).purged == len(plan.events()) - 1


def test_no_cache_keeps_any_of_a_plan_that_another_process_purged(api):
    api.apply_policy(**POLICY)
    marked_plan(api)
    child = sandbox.run(os.getpid)
    forget_purged_plans()
    assert {"plans.storage.graphs._graphs", "plans.core.cel.expressions.reads"} <= caches_holding(MARK)

    Plan.objects.update(purged_at=timezone.now())
    forget_purged_plans()
    assert caches_holding(MARK) == set()
    assert not psutil.pid_exists(child)


def test_a_purged_plan_can_still_be_read(api):
    api.apply_policy(**POLICY)
    plan = marked_plan(api)
    before, figures = plan.get(), api.call("viewer", "GET", "/insights")["figures"]
    purged(plan)
    after = plan.get()
    assert [after[key] for key in ("state", "version", "cost")] == [before[key] for key in ("state", "version", "cost")]
    assert (after["steps"], after["effects"], after["triggers"]) == ([], [], [])
    assert plan.events()[-1]["type"] == "plan.purged"
    for tail in ("?version=1", "/versions", "/versions/1", "/diff", "/diff?from=1&to=2", "/events"):
        assert MARK not in str(plan.get(tail))
    records = api.call("viewer", "GET", "/audit")["items"]
    assert records[0]["outcome"] == "purged"
    assert ("reviewer", "approved") in {(record["person"], record["outcome"]) for record in records}
    assert api.call("viewer", "GET", "/insights")["figures"]["steps"] == figures["steps"]
    for page in (f"/plans/{plan.id}/history/?show=all&at=9", "/audit/", "/insights/"):
        response = api.signed_in("viewer").get(page)
        assert response.status_code == 200
        assert MARK not in response.text
    assert purged(plan) == 1
    verify_database()


def test_other_plans_are_left_alone(api):
    gone, other = paid_plan(api), paid_plan(api)
    before = other.get(), other.events(), other.gates("approved")
    purged(gone)
    assert (other.get(), other.events(), other.gates("approved")) == before


def test_a_purge_does_not_shrink_the_agents_running_total(api):
    api.apply_policy(rules=[DAILY])
    purged(paid_plan(api))
    (requirement,) = api.submit([pay("p", 900)]).gate("p")["requires"]
    assert "4,200 earlier" in requirement["why"]
    api.wait(25 * 3600)
    assert api.submit([pay("p", 900)]).gate("p")["requires"][0]["rule"] is None


def test_amounts_that_no_window_counts_are_erased(api):
    api.apply_policy(rules=[DAILY])
    plan = paid_plan(api)
    api.submit([pay("p")])
    assert Tally.objects.exists()
    api.wait(25 * 3600)
    purged(plan)
    assert not Tally.objects.exists()


def test_a_live_plan_is_not_purged(api):
    plan = api.submit([step("a")])
    with pytest.raises(Conflict, match="Only a plan that has ended"):
        purged(plan)
    assert plan.get()["goal"] == "A goal"


def test_a_purge_waits_for_a_call_that_may_have_happened_and_then_takes_no_result(api):
    plan = api.submit([step("a", "write")])
    claim = plan.claim("a")
    plan.post("/cancel")
    with pytest.raises(Conflict, match="may still get a result"):
        purged(plan)
    api.wait(901)
    with pytest.raises(Conflict, match="Decide it first"):
        purged(plan)
    plan.decide(plan.gate("a", "in_doubt"), "reject")
    purged(plan)
    plan.finish(claim, {"late": MARK}, expect=404)
    assert tables_holding(MARK) == set()


def test_a_purge_waits_for_an_undo(api):
    plan = api.submit([step("a", "write", compensate={"tool": "put"}), step("b")])
    plan.run("a")
    plan.post("/cancel")
    with pytest.raises(Conflict, match="Decide it first"):
        purged(plan)
    plan.decide(plan.gate("a:undo"))
    with pytest.raises(Conflict, match="has yet to run a:undo"):
        purged(plan)
    plan.run("a:undo")
    assert purged(plan)
