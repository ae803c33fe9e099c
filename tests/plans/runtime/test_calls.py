"""One request asks about one call."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.sql.compiler import SQLCompiler
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import User
from approvals.queries.inbox import stuck_plans
from audit.purge import purge
from plans.models import Plan
from plans.runtime.actions import request_call
from plans.storage import graphs
from tests.support.api import PlanDriver, step


@pytest.fixture
def run(api):
    return Run(api, "run-1", "agent")


class Run(PlanDriver):
    def ask(self, call_id, tool="pay", args=None, status=200, headers=None, **fields):
        args = {"amount": 5} if args is None else args
        body = {"plan_id": self.id, "call_id": call_id, "tool": tool, "args": args, **fields}
        return self.api.call(self.owner, "POST", "/calls", body, status, headers)

    def withdraw(self, call_id, status=200):
        return self.api.call(self.owner, "POST", "/calls/withdraw", {"plan_id": self.id, "call_id": call_id}, status)


def test_a_free_call_runs_once_and_a_replay_gets_its_result(run):
    first = run.ask("toolu_01/ü\0 ", "write", {"text": "${facts.x}"}, goal="Tidy up", why="It is untidy")
    assert first.keys() == {"plan_id", "step_id", "url", "state", "args", "attempt_id", "idempotency_key"}
    assert (first["state"], first["args"], run.get()["goal"]) == ("run", {"text": "${facts.x}"}, "Tidy up")
    assert run.ask("toolu_01/ü\0 ", "write", first["args"])["state"] == "running"
    run.finish(first, {"id": 7})
    assert run.ask("toolu_01/ü\0 ", "write", first["args"])["output"] == {"id": 7}
    assert run.ask("toolu_01/ü\0 ", "write", {"text": "other"}, 409)["code"] == "call_id_reused"


def test_a_lost_answer_is_given_again_under_its_idempotency_key(run):
    key = {"Idempotency-Key": "k"}
    run.decide(run.ask("c1", headers=key)["gate"])
    first = run.ask("c1", headers=key)
    assert (first["state"], run.ask("c1", headers=key), run.ask("c1")["state"]) == ("run", first, "running")


def test_an_edit_reaches_the_asker_who_still_asks_as_before(run):
    run.decide(run.edit(run.ask("c1")["gate"], {"amount": 4}))
    assert run.ask("c1")["args"] == {"amount": 4, "currency": "USD"}


@pytest.mark.parametrize(
    ("tool", "args", "code"),
    [
        ("nonesuch", {}, "policy_denied"),
        ("pay", {"amount": "five"}, "bad_args"),
        ("pay", {"amount": 900}, "policy_denied"),
    ],
)
def test_what_the_policy_refuses_needs_no_replan(api, run, tool, args, code):
    api.apply_policy(rules=[{"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"}])
    assert run.ask("c1", tool, args)["code"] == code
    assert (run.ask("c2", "read")["state"], run.triggers()) == ("run", [])


def test_no_replan_changes_a_final_answer_or_makes_the_call_again(run):
    run.decide(run.ask("no")["gate"], "reject", comment="Only the postage")
    run.finish(run.ask("yes", "write"), {"id": 7})
    refused, done = run.ask("no"), run.ask("yes", "write")
    assert (refused["state"], refused["code"], done["state"]) == ("refused", "rejected", "done")
    run.post("/triggers", {"reason": "new_information", "evidence": "x", "steps": list(run.states())}, 201)
    run.replan()
    assert (run.gates(), run.states()) == ([], {refused["step_id"]: "failed", done["step_id"]: "succeeded"})
    run.replan({"op": "cancel", "id": refused["step_id"]}, {"op": "replace", "step": step(done["step_id"])})
    assert (run.ask("no"), run.ask("yes", "write")) == (refused, done)


@pytest.mark.parametrize(("review", "gated"), [("never", []), ("risky", ["write"]), ("always", ["read", "write"])])
def test_a_call_that_review_would_have_seen_waits_at_its_own_gate(api, run, review, gated):
    api.apply_policy(agents={"agent": {"review": review}})
    assert [tool for tool in ("read", "write") if run.ask(tool, tool)["state"] == "waiting"] == gated
    assert [gate["kind"] for gate in run.gates()] == ["step"] * len(gated)
    for gate in run.gates():
        run.decide(gate)
    assert {run.ask(tool, tool)["state"] for tool in gated} <= {"run"}


def test_a_new_id_takes_over_only_from_an_asker_that_has_given_up(api, run):
    question = request_call.CallRequest(plan_id=run.id, call_id="c1", tool="pay", args={"amount": 5})
    first = request_call.request_call(User.objects.get(name="agent"), question, timezone.now() + timedelta(seconds=30))
    second = run.ask("c2")
    assert second["step_id"] != first.step_id
    run.withdraw("c2")
    api.wait(31)
    run.decide(run.gate(first.step_id))
    taken = run.ask("c3")
    assert (taken["state"], taken["step_id"]) == ("run", first.step_id)
    assert run.ask("c1")["gate"]["flags"] == ["repeat"]


def test_withdrawing_empties_the_inbox_and_leaves_a_made_call_alone(run):
    run.ask("c1")
    made = run.ask("c2", "write")
    assert (run.withdraw("c1")["code"], run.ask("c1")["code"], run.gates()) == ("withdrawn", "withdrawn", [])
    assert run.withdraw("c2")["state"] == "running"
    run.finish(made)
    run.withdraw("c3", 404)


def test_a_pause_a_persons_trigger_and_a_version_in_review_each_hold_a_call(api, run):
    api.apply_policy(agents={"agent": {"review": "risky"}})
    run.finish(run.ask("c0", "read"))
    run.post("/pause", who="reviewer")
    assert run.ask("c1", "read")["why"] == "The plan is paused."
    run.post("/resume", who="reviewer")
    run.post("/triggers", {"reason": "goal_changed", "evidence": "They rang"}, 201, "reviewer")
    assert [(answer["state"], answer["gate"]) for answer in (run.ask("c1", "read"), run.ask("c2"))] == [
        ("waiting", None)
    ] * 2
    assert run.replan()["state"] == "in_review"
    assert run.ask("c3", "read")["why"] == "A version of the plan is in review."
    run.decide(run.gate(kind="review"))
    assert [run.ask(id, "read")["state"] for id in ("c1", "c3")] == ["run", "run"]


def test_an_error_counts_as_made_and_asks_nobody(api, run):
    rule = {"id": "sum", "tool": "test", "sum": "args.amount", "when": "total > 12", "require": {}}
    api.apply_policy(tools={"test": {"risk": "write", "repeatable": True}}, rules=[rule])
    for call_id in ("c1", "c2"):
        run.fail(run.ask(call_id, "test"), "error")
    assert run.ask("c1", "test")["failure"] == {"kind": "error", "code": "it_broke", "message": "It broke"}
    assert (run.gates(), len(run.get()["effects"])) == ([], 2)
    assert "to 15" in run.ask("c3", "test")["gate"]["requires"][0]["why"]


def test_a_repeatable_call_is_flagged_while_its_twin_is_in_doubt(api, run):
    api.apply_policy(tools={"test": {"risk": "write", "repeatable": True}})
    run.ask("c1", "test", timeout=10)
    api.wait(11)
    assert (run.ask("c1", "test")["state"], run.ask("c2", "test")["gate"]["flags"]) == ("in_doubt", ["repeat"])
    run.decide(run.gates()[0], output={"ok": True})
    assert run.ask("c1", "test")["output"] == {"ok": True}


def test_plangate_makes_a_call_that_has_a_run(api, run):
    api.apply_policy(tools={"books": {"risk": "read", "run": {"python": "tests.plans.runtime.books:new"}}})
    assert run.ask("c1", "books")["state"] == "waiting"
    api.work()
    assert run.ask("c1", "books")["output"] == "new"


def test_only_an_open_plan_of_ones_own_takes_calls(api, run):
    closed = api.submit([step("a")])
    assert Run(api, closed.id, "agent").ask("c1", status=409)["code"] == "plan_not_open"
    run.finish(run.ask("c1", "read"))
    run.decide(run.ask("c2")["gate"], "reject")
    assert Run(api, run.id, "careful").ask("c1", "read", status=409)["code"] == "plan_id_taken"
    Run(api, run.id, "viewer").ask("c1", "read", status=403)
    assert run.post("/close")["state"] == "succeeded"
    assert (run.ask("c1", "read")["state"], run.ask("c3", status=409)["code"]) == ("done", "plan_ended")


def test_a_worker_loop_is_not_handed_someone_elses_call(run):
    run.decide(run.ask("c1")["gate"])
    assert run.claim() is None


def test_a_call_with_no_run_is_its_own_plan_and_its_id_outlasts_a_purge(api):
    alone, other = Run(api, None, "agent"), Run(api, None, "careful")
    first = alone.ask("c1", "write")
    assert other.ask("c1", "write")["plan_id"] != first["plan_id"] == alone.ask("c1", "write")["plan_id"]
    assert alone.finish(first)["plan_state"] == "succeeded"
    purge(Plan.objects.get(plan_id=first["plan_id"]))
    assert alone.ask("c1", "write", status=409)["code"] == "plan_purged"
    refused = PlanDriver(api, alone.ask("c2")["plan_id"], "agent")
    refused.decide(refused.gates()[0], "reject")
    assert (alone.ask("c2")["code"], refused.state) == ("rejected", "cancelled")


def test_a_call_with_no_run_takes_over_only_if_it_asks_to_and_only_its_own_agents(api, run):
    alone, other = Run(api, None, "agent"), Run(api, None, "careful")
    in_a_run, first = run.ask("c0"), alone.ask("c1")
    apart = [other.ask("c1", take_over=True), alone.ask("c2", args={"amount": 6}, take_over=True), alone.ask("c3")]
    assert len({answer["plan_id"] for answer in (in_a_run, first, *apart)}) == 5
    PlanDriver(api, first["plan_id"], "agent").decide(first["gate"])
    taken = alone.ask("c4", take_over=True)
    assert (taken["state"], taken["plan_id"], alone.ask("c4")["state"]) == ("run", first["plan_id"], "running")
    assert alone.ask("c1")["gate"]["id"] != first["gate"]["id"]


def test_a_run_that_is_left_open_goes_quiet(api, run):
    api.apply_policy(limits={"max_live_plans": 1})
    run.finish(run.ask("c1", "read"))
    api.wait(5 * 86400)
    assert not stuck_plans(User.objects.get(name="admin"), timezone.now())
    api.submit([step("a")])
    assert (
        api.call("agent", "POST", "/plans", {"goal": "More", "steps": [step("a")]}, 409)["code"]
        == "too_many_live_plans"
    )
    assert run.ask("c2", "read")["state"] == "run"


def test_a_call_that_needs_nobody_builds_no_query_with_the_orm(run, monkeypatch):
    run.finish(run.ask("first", "write", {"n": 1}))
    built, compile = [], SQLCompiler.execute_sql
    monkeypatch.setattr(
        SQLCompiler,
        "execute_sql",
        lambda self, *args, **more: built.append(self.query.model) or compile(self, *args, **more),
    )
    run.finish(run.ask("second", "write", {"n": 2}))
    assert built == []


@pytest.mark.slow
def test_a_late_call_reads_and_stores_no_more_than_an_early_one(run):
    def cost(number):
        with CaptureQueriesContext(connection) as sent:
            run.finish(run.ask(f"c{number}", "write", {"n": 1000 + number}))
        return len(sent), sum(len(query["sql"]) for query in sent)

    costs = [cost(number) for number in range(70)]
    assert costs[-1][0] == costs[5][0]
    assert costs[-1][1] < 1.05 * costs[5][1]
    graphs.forget_all()  # as after a restart
    assert len(run.get("/versions/61")["document"]["steps"]) == 60
    assert set(run.states("?version=61").values()) == {"succeeded"}
    added = run.replan({"op": "insert", "step": step("last")})
    assert (added["diff"]["added"], len(added["diff"]["kept"])) == (["last"], 70)
