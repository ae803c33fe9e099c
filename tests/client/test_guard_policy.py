"""The guard under a policy that lists its tools."""

import pytest
from langgraph.errors import GraphInterrupt
from pydantic_ai import ModelRetry

from plangate_client import Client, PlangateError, Refused, Run, WaitTimeout, guard
from tests.client.parts import aside, decide, driver, gates, open_gate

pytestmark = [pytest.mark.slow, pytest.mark.once]


@pytest.fixture(scope="module", autouse=True)
def policy(server):
    server.apply_policy(rules=[{"id": "cap", "tool": "pay", "when": "args.amount > 100", "deny": "Over the cap"}])


@pytest.fixture
def careful(server):
    with Client(server.url, server.tokens["careful"]) as client:
        yield client


@guard(on_refusal=str)
def write(text):
    return text


def test_every_kind_of_parameter_comes_through(server, client):
    class Shop:
        @guard(tool="write", exclude=["session"])
        def order(self, first, /, session, *more, size=2, **options):
            return self, first, session, more, size, options

    shop, session = Shop(), object()
    with Run("Kinds", client=client) as run:
        assert shop.order(1, session, 3, colour="red") == (shop, 1, session, (3,), 2, {"colour": "red"})
    plan = client.plan(run.plan_id)
    assert plan.effects[0].args == {"first": 1, "more": [3], "size": 2, "colour": "red"}
    assert (plan.state, plan.steps[0].output) == ("succeeded", "<tuple, not stored>")


def test_a_replay_raises_if_the_result_was_not_stored(client):
    open_drawer = guard(tool="write", call_id=lambda: "drawer")(lambda: object())
    with Run("Drawer", client=client):
        open_drawer()
        with pytest.raises(PlangateError, match="not stored"):
            open_drawer()


def test_a_denial_reaches_the_agent_which_goes_on(client):
    with Run("Denied", client=client):
        assert "Over the cap" in guard(tool="pay", on_refusal=str)(lambda amount: "paid")(500)
        assert write("next") == "next"


def test_a_default_that_the_function_cannot_take_is_not_dropped(server, client):
    with Run("Defaults", client=client) as run:
        call = aside(guard(tool="pay")(lambda amount: "paid"), 5)
        decide(server, open_gate(server, run.plan_id))
        with pytest.raises(Refused, match="currency"):
            call.result(30)


def test_a_read_that_raises_runs_once(client):
    tries = []

    @guard
    def read():
        tries.append(1)
        raise KeyError

    with Run("Reads", client=client) as run:
        with pytest.raises(KeyError):
            read()
        write("next")
    assert (tries, client.plan(run.plan_id).state) == ([1], "succeeded")


def test_a_function_that_would_run_after_its_report_is_stopped(client):
    ran = []

    async def later():
        ran.append(1)

    with Run("Disguised", client=client), pytest.raises(TypeError, match="async def"):
        guard(tool="read")(lambda: later())()
    assert not ran


def test_a_trigger_that_a_person_raised_holds_the_run(server, client):
    with Run("Stop", plan_id="stop", client=client) as run:
        write("first")
        body = {"reason": "authorization_revoked", "evidence": "Wrong customer"}
        driver(server, run.plan_id).post("/triggers", body, 201, "reviewer")
        with pytest.raises(WaitTimeout, match="trigger"):
            guard(tool="write", wait=0)(lambda: "second")()
    assert client.plan(run.plan_id).state == "needs_replan"


@pytest.mark.parametrize(
    ("decisions", "ending"), [("reject approve reject approve", "succeeded"), ("reject", "cancelled")]
)
def test_calls_that_review_would_have_seen(server, careful, decisions, ending):
    with Run("Reviewed", client=careful) as run:
        for number, decision in enumerate(decisions.split()):
            call = aside(write, number)
            decide(server, open_gate(server, run.plan_id), decision, "Not that")
            assert call.result(30) == (number if decision == "approve" else "Rejected by reviewer: Not that")
    assert careful.plan(run.plan_id).state == ending
    assert len(gates(server, run.plan_id)) == len(decisions.split())


def test_concurrent_calls_do_not_void_each_others_review(server, careful):
    with Run("Queue", client=careful) as run:
        calls = [aside(write, number) for number in range(3)]
        for _ in calls:
            decide(server, open_gate(server, run.plan_id))
        assert [call.result(30) for call in calls] == [0, 1, 2]
    assert [gate["state"] for gate in gates(server, run.plan_id)] == ["approved"] * 3


def test_a_result_that_cannot_be_delivered_is_still_returned(server, relay, caplog):
    relay.spoil = {"/result": [None]}
    with Run("Lost", client=Client(relay.url, server.tokens["agent"], retry_for=0)):
        assert write("done") == "done"
    assert "did not take the result" in caplog.text


def test_a_call_that_needs_no_person_is_two_requests(agent_env, caplog):
    with caplog.at_level("INFO", "httpx"):
        write("alone")
    assert [record.args[1].path.rpartition("/")[2] for record in caplog.records] == ["calls", "result"]


def test_a_restarted_run_makes_a_finished_call_anew_and_hears_of_a_rejection(server, client):
    pay = guard(tool="pay", wait=0)(lambda amount, currency="USD": "paid")

    def agent():
        with Run("Again", plan_id="again", client=client):
            guard(tool="read")(lambda: reads.append(1))()
            pay(5)

    reads = []
    with pytest.raises(WaitTimeout):
        agent()
    decide(server, open_gate(server, "again"), "reject", "Not now")
    with pytest.raises(Refused, match="Not now"):
        agent()
    assert reads == [1, 1]


@pytest.mark.parametrize(("error", "effects"), [(GraphInterrupt(), 0), (ModelRetry("Try a smaller one"), 1)])
def test_a_frameworks_control_flow_is_not_in_doubt(server, client, error, effects):
    @guard
    def write():
        raise error

    with Run("Flow", client=client) as run, pytest.raises(type(error)):
        write()
    plan = client.plan(run.plan_id)
    assert (plan.state, len(plan.effects), gates(server, run.plan_id)) == ("succeeded", effects, [])


def test_a_lone_read_that_raises_leaves_no_live_plan(client, agent_env):
    with pytest.raises(ZeroDivisionError):
        guard(tool="read")(lambda: 1 / 0)()
    assert [plan.state for plan in client.plans() if plan.goal == "Call read"] == ["failed"]
