"""`GET /plans`, which reads its plans together."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from plans.storage import graphs
from tests.support import trees
from tests.support.api import pay, step

TWO = {"id": "two", "tool": "pay", "require": {"quorum": 2}}
TOOLS = {"drive": {"risk": "read", "resources": ["van"]}}


def add_plans_of_every_kind(api):
    api.submit([step("a")], "careful")
    rejected = api.submit([step("a")], "careful")
    rejected.decide(rejected.gate(kind="review"), "reject")
    half = api.submit([step("a"), pay("p"), step("after", after=["p"])], budget={"max_cost": 5})
    half.run("a", {"found": 1})
    half.decide(half.gate("p"))
    failed = api.submit([step("a"), step("b", after=["a"])])
    failed.fail(failed.claim())
    undone = api.submit([step("w", "write", compensate={"tool": "write"}), step("b", after=["w"])])
    undone.run("w")
    undone.post("/cancel", {"reason": "Not needed"}, who="reviewer")
    vans = api.submit([step("one", "drive"), step("two", "drive")])
    vans.claim()
    lead = api.submit([trees.handed(to="careful")])
    trees.child(lead, [step("a")], who="careful")
    for number in range(3):
        call = {"plan_id": f"run-{lead.id}", "call_id": str(number), "tool": "pay", "args": {"amount": number}}
        api.call("agent", "POST", "/calls", call)


def listed(api, query=""):
    graphs.forget_all()
    with CaptureQueriesContext(connection) as queries:
        items = api.call("viewer", "GET", f"/plans{query}")["items"]
    return items, len(queries)


def test_the_list_says_of_each_plan_what_its_own_route_says_in_a_fixed_number_of_queries(api):
    trees.apply_policy(api, {"careful": {"review": "always"}}, rules=[TWO], tools=TOOLS)
    add_plans_of_every_kind(api)
    _, few = listed(api)
    add_plans_of_every_kind(api)
    items, many = listed(api)
    assert many == few
    assert items == [api.call("viewer", "GET", f"/plans/{plan['plan_id']}") for plan in items]

    api.call("admin", "POST", "/halts", {"agent": "agent", "reason": "An incident"})
    items, _ = listed(api)
    assert any(plan["stopped"] for plan in items)
    assert items == [api.call("viewer", "GET", f"/plans/{plan['plan_id']}") for plan in items]


def test_a_brief_list_has_no_steps_or_outputs(api):
    plan = api.submit([step("a")])
    plan.run("a", {"found": "a long text"})
    (brief,), _ = listed(api, "?brief=true")
    assert brief.items() < plan.get().items()
    assert (brief["state"], "steps" in brief) == ("succeeded", False)
