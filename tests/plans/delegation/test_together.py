"""A parent and its child live and end together."""

from tests.support.api import pay, step
from tests.support.trees import apply_policy, as_agent, child, handed, take

UNDOABLE = step("w", "write", compensate={"tool": "write", "args": {"undo": True}})


def test_the_result_is_the_output_and_must_pass_the_checkpoint(api):
    check = {"checkpoint": {"rules": [{"check": "output.n > 1"}]}, "on_failure": "continue"}
    parent = api.submit([handed(**check), handed("other", **check), step("next", args={"n": "${steps.part.n}"})])
    child(parent, [step("a")], result={"n": "${steps.a.n}"}).run("a", {"n": 2})
    child(parent, [step("a")], "other", result={"n": "${steps.a.n}"}).run("a", {"n": 1})
    assert parent.claim("next")["args"] == {"n": 2}
    assert (parent.states()["other"], parent.get()["effects"]) == ("failed", [])


def test_a_result_that_leads_nowhere_is_refused_or_asks_for_a_replan(api):
    parent = api.submit([handed()])
    sub = take(parent)
    assert api.problems([step("a")], sub, result="${steps.b}")[0]["code"] == "unknown_reference"
    mine = api.submit([step("a")], sub, result="${steps.a.absent}")
    mine.run("a")
    assert (mine.state, parent.states()) == ("needs_replan", {"part": "running"})


def test_a_child_that_fails_fails_the_step_with_its_evidence(api):
    parent = api.submit([handed()])
    mine = child(parent, [step("a", on_failure="abort")])
    mine.fail(mine.claim("a"), message="No such order")
    assert parent.failure("part") == "child_failed"
    assert "a: No such order" in parent.triggers()[0]["evidence"]
    parent.replan()
    child(parent, [step("a")]).run("a")
    assert parent.state == "succeeded"


def test_a_pause_reaches_everything_below_and_is_lifted_only_above(api):
    root = api.submit([handed()])
    middle = child(root, [handed()])
    leaf = child(middle, [step("a")], who=middle.owner)
    root.post("/pause", who="reviewer")
    assert (leaf.state, leaf.claim("a")) == ("paused", None)
    assert leaf.post("/resume", status=409)["code"] == "paused_above"
    root.post("/resume", who="reviewer")
    leaf.run("a")
    assert root.state == "succeeded"


def test_holding_the_step_holds_its_child(api):
    parent = api.submit([handed()])
    mine = child(parent, [step("a")])
    parent.post("/triggers", {"reason": "stale_input", "evidence": "Old", "steps": ["part"]}, 201, "reviewer")
    assert mine.claim("a") is None
    assert mine.state == "paused"


def test_cancelling_reaches_everything_below_and_offers_undos(api):
    root = api.submit([handed(), handed("done")])
    done = child(root, [UNDOABLE], "done")
    done.run("w")
    middle = child(root, [handed()])
    leaf = child(middle, [pay("p")], who=middle.owner)
    root.post("/cancel")
    assert (middle.state, leaf.state, leaf.gates()) == ("cancelled", "cancelled", [])
    done.decide(done.gate("w:undo"))
    assert as_agent(done).claim("w:undo")["args"] == {"undo": True}


def test_a_replan_keeps_the_child_of_a_step_that_it_keeps(api):
    parent = api.submit([handed(), step("other")])
    mine = child(parent, [UNDOABLE, step("a")])
    parent.replan({"op": "insert", "step": step("more")})
    mine.run("w")
    parent.replan({"op": "cancel", "id": "part"})
    assert (mine.state, len(mine.get()["effects"])) == ("cancelled", 1)
    assert mine.gate("w:undo")


def test_once_there_is_a_child_the_step_needs_no_heartbeat_but_still_times_out(api):
    parent = api.submit([handed(budget={"timeout": "10m", "max_attempts": 1})])
    mine = api.submit([step("a")], take(parent, lease=10))
    api.wait(500)
    assert parent.states() == {"part": "running"}
    api.wait(101)
    assert (parent.failure("part"), mine.state) == ("timeout", "cancelled")


def test_a_child_that_waits_for_a_person_does_not_time_its_step_out(api):
    root = api.submit([handed(budget={"timeout": "1m"})])
    middle = child(root, [handed(budget={"timeout": "1m"})])
    leaf = child(middle, [pay("p")], who=middle.owner)
    for _ in range(3):
        api.wait(3600)
    api.wait(50)
    leaf.decide(leaf.gate("p"))
    api.wait(50)
    leaf.run("p")
    assert root.state == "succeeded"


def test_a_child_uses_the_slot_that_its_step_holds_one_call_at_a_time(api):
    apply_policy(api, resources={"db": 1})
    needs = [{"kind": "resource", "resource": "db"}]
    mine = child(api.submit([handed(after=needs)]), [step("a", after=needs), step("b", after=needs)])
    stranger = api.submit([step("a", after=needs)])
    out = mine.claim("a")
    assert (mine.claim("b"), stranger.claim("a")) == (None, None)
    mine.finish(out)
    out = mine.claim("b")
    mine.post("/cancel")
    assert stranger.claim("a") is None
    mine.finish(out, expect=409)
    assert stranger.claim("a")


def test_a_late_result_corrects_what_the_parent_spent(api):
    apply_policy(api, tools={"dear": {"risk": "write", "cost": 4}})
    parent = api.submit([handed(budget={"max_cost": 9})])
    mine = child(parent, [step("a", "dear")])
    out = mine.claim("a")
    parent.post("/cancel")
    assert parent.get()["cost"]["spent"] == 4
    mine.finish(out, expect=409, cost=6)
    assert parent.get()["cost"]["spent"] == mine.get()["cost"]["spent"] == 6
