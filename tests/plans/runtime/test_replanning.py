import pytest

from plans.core.plan.diff import FATES
from tests.support.api import pay, step


def insert(spec):
    return {"op": "insert", "step": spec}


def replace(spec):
    return {"op": "replace", "step": spec}


def fates(diff):
    return {fate: diff[fate] for fate in FATES if diff[fate]}


def assert_explained(plan, reason):
    """The ledger leads from the trigger to the version that resolved it."""
    (raised,), published = plan.events("trigger.raised"), plan.events("version.published")[-1]["data"]
    assert (raised["data"]["reason"], published["triggers"]) == (reason, [raised["data"]["trigger"]])
    assert published["why"] == "A reason"
    return fates(published["diff"])


def test_a_stale_source_is_fetched_again_and_nothing_else(api):
    fresh = {"step": "price", "max_age": "10m"}
    plan = api.submit([step("price"), step("stock"), step("buy", after=[fresh, "stock"])])
    plan.run("price", {"n": 1})
    api.wait(601)
    plan.run("stock", {"n": 5})
    plan.replan()
    plan.run("price", {"n": 2})
    assert plan.run("buy")["inputs"] == {"price": {"n": 2}, "stock": {"n": 5}}
    assert assert_explained(plan, "stale_input") == {"invalidated": ["price", "buy"], "kept": ["stock"]}
    assert plan.state == "succeeded"


def test_a_timeout_in_one_branch_leaves_the_other_alone(api):
    left = step("left", budget={"timeout": 60, "max_attempts": 1})
    plan = api.submit([left, step("right"), step("join", after=["left", "right"])])
    old, right = plan.claim("left"), plan.claim("right")
    api.wait(61)
    plan.replan(replace({**left, "args": {"mirror": True}}))
    plan.finish(right, {"side": "right"})
    plan.run("left", {"side": "new"})
    plan.finish(old, {"side": "old"}, expect=409)
    assert plan.run("join")["inputs"] == {"left": {"side": "new"}, "right": {"side": "right"}}
    assert assert_explained(plan, "step_failed") == {"changed": ["left"], "invalidated": ["join"], "kept": ["right"]}
    assert [(event["version"], event["step"]) for event in plan.events("attempt.late")] == [(1, "left")]
    assert plan.states("?version=1") == {"left": "failed", "right": "running", "join": "cancelled"}


def test_the_diff_says_what_becomes_of_results_approvals_and_money(api):
    def fee(id):
        return pay(id, f"${{facts.{id}}}", budget={"max_cost": 2})

    plan = api.submit([step("w", "write"), fee("fee"), fee("tip")], who="careful", facts={"fee": 5, "tip": 1})
    plan.decide(plan.gate(kind="review"))
    plan.run("w", cost=1)
    for gate in plan.gates():
        plan.decide(gate)
    plan.replan({"op": "set", "field": "facts", "value": {"fee": 900, "tip": 1}})
    diff = plan.get("/diff")
    assert {"step": "fee", "field": "facts.fee", "before": 5, "after": 900, "restarts": True} in diff["fields"]
    assert (diff["results"], diff["approvals"]) == ({"kept": ["w"], "voided": []}, {"kept": ["tip"], "voided": ["fee"]})
    assert (diff["before"]["cost"], diff["after"]["cost"], len(diff["effects"])) == (4, 5, 1)
    assert [plan.claim()["step_id"], plan.claim()] == ["tip", None]
    plan.decide(plan.gate(kind="review"), "reject")
    assert plan.claim()["args"]["amount"] == 5


def test_a_replaced_write_waits_for_its_old_attempt_and_then_for_a_person(api):
    plan = api.submit([step("w", "write", args={"n": 1}, budget={"timeout": 60}), step("b", after=["w"])])
    plan.claim()
    plan.replan(replace(step("w", "write", args={"n": 2})))
    api.wait(61)
    assert (plan.claim(), plan.gate("w")) == (None, None)
    plan.decide(plan.gate("w", "in_doubt"), output={"id": 1})
    assert plan.gate("w")["flags"] == ["ran_before"]
    plan.decide(plan.gate("w"), "keep")
    assert (plan.claim()["inputs"], len(plan.get()["effects"])) == ({"w": {"id": 1}}, 1)


def test_running_again_takes_a_new_idempotency_key(api):
    plan = api.submit([step("w", "put"), step("b")])
    first = plan.run("w")
    plan.post("/triggers", {"reason": "new_information", "evidence": "It was lost", "steps": ["w"]}, 201, "reviewer")
    plan.replan()
    plan.decide(plan.gate("w"))
    assert plan.claim("w")["idempotency_key"] != first["idempotency_key"]


def test_a_removed_effect_is_offered_for_undoing_and_its_id_cannot_return(api):
    plan = api.submit([step("w", "write", compensate={"tool": "write", "args": {"undo": True}}), step("b")])
    plan.run("w")
    plan.replan({"op": "cancel", "id": "w"})
    assert plan.gate("w:undo")
    assert plan.replan(insert(step("w")), status=422)["code"] == "step_id_reused"


@pytest.mark.parametrize(
    ("patch", "fields", "status", "code"),
    [
        ([], {"base_version": 7}, 409, "stale_version"),
        ([insert(step("c"))], {"resolves": []}, 422, "resolves_required"),
        ([], {"resolves": [10**6]}, 422, "unknown_reference"),
        ([{"op": "cancel", "id": "z"}], {}, 422, "unknown_reference"),
        ([{"op": "cancel", "id": "a"}], {}, 422, "unknown_reference"),
        ([insert(step("a"))], {}, 422, "duplicate_id"),
        ([{"op": "rewire", "id": "a", "depends_on": "b"}], {}, 422, "cycle"),
        ([{"op": "set", "field": "plan_id", "value": "other"}], {}, 422, "schema"),
        ([{"op": "set", "field": "budget", "value": {"max_cost": 3}}], {}, 422, "budget_exceeded"),
        ([], {"why": " "}, 422, "schema"),
    ],
)
def test_a_refused_version_changes_nothing(api, patch, fields, status, code):
    plan = api.submit([step("a", budget={"max_cost": 2}), step("b", after=["a"])])
    plan.fail(plan.claim())
    before = plan.get()
    assert plan.replan(*patch, status=status, **fields)["code"] == code
    assert (plan.get(), len(plan.events("version.refused"))) == (before, status == 422)


def test_a_rejected_first_version_comes_back_with_its_comments(api):
    plan = api.submit([step("a"), step("b")], who="careful")
    plan.post("/versions/1/comments", {"step_id": "b", "text": "Not needed"}, 201, "reviewer")
    plan.decide(plan.gate(kind="review"), "reject", comment="Drop b")
    assert [(c["step_id"], c["text"]) for c in plan.get("/versions/1")["comments"]] == [
        ("b", "Not needed"),
        (None, "Drop b"),
    ]
    assert (plan.state, plan.get()["version"]) == ("needs_replan", None)
    plan.replan({"op": "cancel", "id": "b"})
    assert plan.state == "in_review"
    plan.decide(plan.gate(kind="review"))
    assert (plan.states(), plan.triggers()) == ({"a": "ready"}, [])


GUARDED = step("g", "write", [{"kind": "approval"}], checkpoint="tidy")


@pytest.mark.parametrize(
    ("operation", "state"),
    [
        (insert(step("new")), "published"),
        (insert(pay("new")), "published"),
        (insert(step("new", "write", [{"kind": "approval"}])), "published"),
        (insert(step("new", "write")), "in_review"),
        (insert({"id": "new"}), "in_review"),
        (insert(step("new", alternative={"tool": "write"})), "in_review"),
        (replace({**GUARDED, "checkpoint": None}), "in_review"),
        (replace({**GUARDED, "tool": "read", "depends_on": []}), "in_review"),
        ({"op": "cancel", "id": "g"}, "in_review"),
        ({"op": "set", "field": "goal", "value": "Another"}, "in_review"),
        ({"op": "set", "field": "successChecks", "value": "It reads well"}, "in_review"),
        ({"op": "set", "field": "metadata", "value": {"run": 2}}, "published"),
    ],
)
def test_what_a_risky_review_looks_at(api, operation, state):
    api.apply_policy(review="risky")
    assert api.submit([step("a"), GUARDED]).replan(operation)["state"] == state


def test_additions_count_as_steps_and_not_as_versions(api):
    api.apply_policy(limits={"max_versions": 1, "max_steps": 3})
    plan = api.submit([step("s0")], open=True)
    for n in (1, 2):
        plan.fail(plan.claim())
        plan.replan({"op": "cancel", "id": f"s{n - 1}"}, insert(step(f"s{n}")))
    assert plan.replan(insert(step("s3")), status=422)["code"] == "too_many_steps"
    assert plan.replan(replace(step("s2", "write")), status=422)["code"] == "too_many_versions"
    assert plan.replan(status=422)["code"] == "empty_replan"


def test_closing_can_drop_a_rejected_step_with_no_second_question(api):
    plan = api.submit([pay("p")], who="careful", open=True)
    plan.decide(plan.gate("p"), "reject")
    assert plan.post("/close", {"drop_failed": True})["state"] == "succeeded"


def test_an_added_constraint_stops_calls_names_old_artifacts_and_outlives_versions(api):
    plan = api.submit([step("a"), step("b"), pay("p", 900)])
    plan.run("a", {"brand": "x"})
    plan.decide(plan.gate("p"))
    plan.post("/constraints", {"check": "args.amount < facts.most"}, 422)
    plan.post("/constraints", {"tool": "pay", "check": "args.amount < 100"}, 201, "reviewer")
    plan.post("/constraints", {"tool": "read", "check": "output.brand != 'x'"}, 201)
    plan.run("b", {"brand": "x"})
    assert [trigger["steps"] for trigger in plan.triggers()] == [["p"], ["a"], ["b"]]
    assert (plan.get()["constraint_version"], plan.states()) == (3, {"a": "succeeded", "b": "failed", "p": "failed"})
    assert plan.replan({"op": "set", "field": "constraints"}, status=422)["code"] == "constraint_violated"
