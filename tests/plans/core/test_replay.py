from plans.core.verify.replay import replay
from tests.support.api import pay, step


def assert_replays(plan):
    replayed, stored = replay(plan.events()), plan.get()
    assert (replayed.plan_state, replayed.version) == (stored["state"], stored["version"])
    assert replayed.states == plan.states()
    assert replayed.document.as_json() == plan.get(f"/versions/{stored['version']}")["document"]


def test_a_failure_blocks_and_a_replan_lifts_it(api):
    plan = api.submit([step("a"), step("b", after=["a"]), pay("c", after=["b"]), step("d", after=["c"])])
    plan.run("a")
    plan.fail(plan.claim("b"))
    assert replay(plan.events()).states["d"] == "blocked"
    assert_replays(plan)
    moment, then = len(plan.events()), plan.states()

    plan.replan({"op": "cancel", "id": "b"}, {"op": "rewire", "id": "c", "depends_on": []})
    assert_replays(plan)
    plan.edit(plan.gate("c"), {"amount": 4})
    plan.replan({"op": "insert", "step": step("e")}, {"op": "set", "field": "goal", "value": "Another"})
    assert_replays(plan)
    assert replay(plan.events()[:moment]).states == then


def test_a_partial_result_does_not_block_a_settled_join(api):
    steps = [step("a", on_failure="continue"), step("b"), step("c", after=["a", "b"], join="settled")]
    plan = api.submit(steps)
    plan.fail(plan.claim("a"), "partial", {"rows": 1})
    assert_replays(plan)


def test_undo_steps_are_replayed(api):
    plan = api.submit([step("a", "write", compensate={"tool": "put"}), step("b", after=["a"])])
    plan.run("a")
    plan.post("/cancel")
    assert replay(plan.events()).states["a:undo"] == "waiting_approval"
    plan.decide(plan.gate("a:undo"))
    plan.run("a:undo")
    assert_replays(plan)


def test_a_plan_in_review_has_no_active_version(api):
    replayed = replay(api.submit([step("a"), step("b")], who="careful").events())
    assert (replayed.plan_state, replayed.version, replayed.states) == ("in_review", None, {})
    assert [spec.id for spec in replayed.document_of(replayed.latest_version).steps] == ["a", "b"]
