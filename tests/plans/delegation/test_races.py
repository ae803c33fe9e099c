"""A tree under requests that come at once, and across a restart. With TEST_SETUP=scaled, on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.api import PlanDriver, step
from tests.support.trees import apply_policy, child, handed, take

pytestmark = pytest.mark.slow

CAP = {"id": "cap", "tool": "write", "sum": "args.n", "when": "total > 100", "window": "1h", "per": "args.to"}


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server().populate()
    server.add_user("helper", "agent")
    apply_policy(server, {"helper": {"delegates_to": ["agent"]}}, rules=[{**CAP, "require": {}}])
    return server


def at_once(*acts):
    with ThreadPoolExecutor(len(acts)) as threads:
        return [future.result() for future in [threads.submit(act) for act in acts]]


def credit(n, to):
    return step("c", "write", args={"n": n, "to": to})


def test_one_token_makes_one_child(server):
    sub = take(server.submit([handed()]))
    submit = partial(server.send, sub, "POST", "/plans", {"goal": "Mine", "steps": [step("a")]})
    assert sorted(each.status_code for each in at_once(*[submit] * 5)) == [201, 409, 409, 409, 409]
    sub = take(server.submit([handed()]))
    asks = (partial(server.call, sub, "POST", "/calls", {"tool": "read", "call_id": f"c{n}"}) for n in range(5))
    assert len({answer["plan_id"] for answer in at_once(*asks)}) == 1


def test_siblings_do_not_pass_a_cap_together(server):
    parent = server.submit([handed(f"d{n}") for n in range(6)])
    children = [child(parent, [credit(40 + n, "siblings")], f"d{n}") for n in range(6)]
    assert sum(claim is not None for claim in at_once(*(partial(each.claim, "c") for each in children))) == 2


def test_trees_whose_agents_come_in_either_order_share_a_window_without_deadlock(server):
    pairs = [("agent", "helper"), ("helper", "agent")] * 3
    children = [
        child(server.submit([handed(to=to)], lead), [credit(40 + n, "both")], who=to)
        for n, (lead, to) in enumerate(pairs)
    ]
    assert sum(claim is not None for claim in at_once(*(partial(each.claim, "c") for each in children))) == 2
    assert "deadlock" not in server.log


def test_a_cancel_that_races_results_and_claims_leaves_nothing_below_alive(server):
    for _ in range(4):
        root = server.submit([handed(), handed("other"), step("stay")])
        middle = child(root, [handed()])
        ending, going = child(middle, [step("a")], who=middle.owner), child(root, [step("a"), step("b")], "other")
        report = partial(server.send, ending.owner, "POST", f"/attempts/{ending.claim('a')['attempt_id']}/result")
        claims = [partial(server.send, going.owner, "POST", "/claims", {})] * 2
        _, *answers = at_once(partial(root.post, "/cancel"), partial(report, {"status": "succeeded"}), *claims)
        assert {each.status_code for each in answers} <= {200, 204, 401, 409}
        assert going.state == "cancelled"
        assert {middle.state, ending.state} in ({"cancelled"}, {"succeeded"})
        cancelled_at = root.events("plan.cancelled")[0]["at"]
        assert all(event["at"] < cancelled_at for event in going.events("attempt.started"))
    assert "deadlock" not in server.log


def test_a_long_poll_hears_of_a_delegated_step(server):
    parent = server.submit([step("first"), handed(after=["first"])])
    waiting = partial(PlanDriver(server, parent.id, "helper").claim, "part", wait=30)
    assert at_once(waiting, partial(parent.run, "first"))[0]["token"]


def test_a_token_and_its_tree_survive_a_restart(server, tmp_path):
    parent = server.submit([handed()])
    mine = child(parent, [step("a")], result="${steps.a}")
    server.kill()
    server.start()
    mine.run("a", {"n": 1})
    assert parent.step("part")["output"] == {"n": 1}
    (export := tmp_path / "tree.jsonl").write_text(server.cli("export", parent.id, "--tree").stdout)
    assert (
        "Plans in its tree: 2" in server.cli("verify", export, "--key", server.cli("key", "show").stdout.strip()).stdout
    )
