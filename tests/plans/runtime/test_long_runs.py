"""A long run takes calls with only an excerpt of its graph in memory."""

import pytest

from plans.models import Plan
from plans.storage import graphs
from tests.support.api import step

STEPS = graphs.LONG + 5


@pytest.fixture
def run(api):
    rule = {"id": "small", "tool": "write", "check": "args.n < 100"}
    run = api.submit([step(f"s{n}", after=["s0"][:n]) for n in range(STEPS)], open=True, constraints=[rule])
    graphs._graphs.clear()  # as when other runs have taken its place
    return run


def ask(run, id, tool="write", status=200, **args):
    return run.api.call(
        "agent", "POST", "/calls", {"plan_id": run.id, "call_id": id, "tool": tool, "args": args}, status
    )


def test_calls_are_made_approved_and_refused_without_the_whole_graph(run):
    run.finish(ask(run, "made", n=1))
    run.fail(ask(run, "failed", n=2))
    run.decide(ask(run, "approved", "pay", amount=5)["gate"])
    run.finish(ask(run, "approved", "pay", amount=5))
    assert not graphs._graphs
    assert ask(run, "refused", n=100)["state"] == "refused"
    assert len(run.states()) == STEPS + 4
    assert len(graphs.diff_of(Plan.objects.get().versions.get(number=3))["kept"]) == STEPS + 1


def test_an_excerpt_counts_the_steps_that_it_leaves_out(api, run):
    api.apply_policy(limits={"max_steps": STEPS + 1})
    ask(run, "last", n=1)
    assert ask(run, "over", status=422, n=2)["problems"][0]["code"] == "too_many_steps"


def test_an_excerpt_follows_the_calls_that_another_process_added_but_not_its_replans(run):
    def in_another_process(act):
        own = dict(graphs._excerpts)
        act()
        graphs.forget_all()
        graphs._excerpts.update(own)
        return graphs.excerpt_of(Plan.objects.get().active_id)

    assert in_another_process(lambda: [ask(run, str(n), n=n) for n in range(2)]).size == STEPS + 2
    assert not graphs._graphs
    assert len(in_another_process(lambda: run.replan({"op": "cancel", "id": "s1"})).nodes) == STEPS + 1


def test_a_step_that_depends_on_a_call_follows_it(run):
    call = ask(run, "first", n=1)
    run.replan({"op": "insert", "step": step("after", after=[call["step_id"]])})
    graphs._graphs.clear()
    run.finish(call)
    assert run.step("after")["state"] == "ready"
