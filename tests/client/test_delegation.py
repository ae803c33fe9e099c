"""A sub-agent in a few lines, against a real server."""

import pytest

from plangate_client import Client, DelegationEnded, Run, guard
from tests.support.api import step
from tests.support.trees import handed

pytestmark = pytest.mark.once


@pytest.fixture
def agent(server):
    with Client(server.url, server.tokens["agent"]) as client:
        yield client


def test_a_sub_agent_submits_and_works_a_child_plan(server, agent):
    parent = server.submit([handed(to="agent", args={"n": 20})])
    claim = agent.claim(delegated=True)
    with agent.sub_agent(claim) as sub:
        plan = sub.submit({"goal": "Double", "steps": [step("a", args=claim.args)], "result": "${steps.a}"})
        assert sub.work({"read": lambda n: 2 * n}, plan.plan_id).state == "succeeded"
        with pytest.raises(DelegationEnded) as ended:
            sub.tools()
    assert (plan.parent, ended.value.plan_state) == (parent.id, "succeeded")
    done = agent.plan(parent.id).step("part")
    assert (done.output, done.child) == (40, plan.plan_id)


@pytest.mark.parametrize("calls", [0, 1])
def test_a_sub_agent_makes_a_run_of_guarded_calls(server, agent, calls):
    parent = server.submit([handed(to="agent")])
    read = guard(tool="read")(lambda: 5)
    with agent.sub_agent(agent.claim(delegated=True)) as sub, Run("Look", client=sub) as run:
        run.result = {"seen": [read() for _ in range(calls)]}
    assert (parent.state, parent.step("part")["output"]) == ("succeeded", {"seen": [5] * calls})
