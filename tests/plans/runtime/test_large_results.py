"""A large result is made safe and written out before its plan is locked."""

import pytest
from django.db import connection

from plans.runtime.actions import report_result
from plans.storage import concealed_results
from tests.support.api import step

ROWS = [{"id": number, "note": "signed in with second-password"} for number in range(concealed_results.LARGE)]
TOOLS = {"export": {"risk": "read", "secret": ["key"], "secret_output": ["token"]}}


@pytest.fixture
def plan(api):
    api.apply_policy(tools=TOOLS)
    return api.submit([step("a", "export", args={"key": "first-password"})], open=True)


def test_a_large_result_is_concealed_once_and_outside_the_transaction(plan, monkeypatch):
    claim, depths, conceal = plan.claim(), [], concealed_results.concealed_result
    monkeypatch.setattr(
        concealed_results,
        "concealed_result",
        lambda *args: depths.append(len(connection.atomic_blocks)) or conceal(*args),
    )
    output = {"rows": ROWS, "token": "a-new-token", "echo": "first-password"}
    plan.finish(claim, output)
    assert depths == [len(connection.atomic_blocks)]
    stored = plan.step("a")["output"]
    assert (stored["rows"], stored["echo"], stored["token"][:9]) == (ROWS, "[secret]", "pgsecret_")
    assert plan.events("attempt.succeeded")[0]["data"]["output"] == stored
    plan.replan({"op": "insert", "step": step("b", "export", args={"key": "${steps.a.token}"})})
    assert plan.claim()["args"] == {"key": "a-new-token"}


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda plan: plan.replan({"op": "insert", "step": step("b", "export", args={"key": "second-password"})}),
        lambda plan: plan.api.apply_policy(tools={"export": {**TOOLS["export"], "secret_output": ["rows"]}}),
    ],
)
def test_what_becomes_secret_while_a_result_is_prepared_is_not_stored(plan, monkeypatch, meanwhile):
    claim, prepare = plan.claim(), report_result.prepared_if_large
    monkeypatch.setattr(report_result, "prepared_if_large", lambda *args: (prepare(*args), meanwhile(plan))[0])
    plan.finish(claim, {"rows": ROWS})
    assert "second-password" not in str(plan.step("a")["output"])
