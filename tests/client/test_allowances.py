import pytest

from plangate_client import ApiError, Run, WaitTimeout, guard
from tests.support.allowances import SMALL, tools
from tests.support.api import PlanDriver


def test_a_run_asks_before_its_first_call_and_then_runs_inside_it(server, client):
    @guard(wait=0)
    def pay(amount: float, currency: str = "USD") -> float:
        return amount

    server.apply_policy(tools=tools())
    assert [tool.allowances["max_calls"] for tool in client.tools() if tool.allowances] == [200]
    with Run("Small refunds", client=client) as run:
        with pytest.raises(ApiError, match="no allowances"):
            run.ask_for_allowance("write", {}, max_calls=1, expires=60)
        gate = run.ask_for_allowance("pay", SMALL, max_calls=5, max_total={"amount": 20}, expires="1h", why="Routine")
        plan = PlanDriver(server, run.plan_id, "agent")
        assert plan.decide(plan.gate(kind="allowance"))["id"] == gate.id
        assert [pay(5), pay(6)] == [5, 6]
        with pytest.raises(WaitTimeout):
            pay(10)
        (left,) = (each.allowance for each in client.allowances(run.plan_id))
        assert (left.state, left.calls_left, left.totals_left) == ("granted", 3, {"amount": 9})
