import pytest

from tests.support.api import step
from tests.support.services import free_port


@pytest.fixture
def run(api):
    def call(tool, **args):
        api.apply_policy(tools={"it": {**tool, "risk": "write"}})
        plan = api.submit([step("a", "it", args=args)])
        assert plan.claim() is None, "an agent could claim a step that Plangate runs"
        api.work()
        return plan

    return call


def python(name):
    return {"run": {"python": f"tests.plans.worker.tools:{name}"}}


def test_a_function_gets_the_arguments_and_reports_a_cost_and_a_receipt(run):
    plan = run(python("echo"), n=1)
    key = plan.events("attempt.started")[0]["data"]["idempotency_key"]
    (effect,) = plan.get()["effects"]
    assert plan.step("a")["output"] == {"n": 1, "key": key}
    assert (effect["receipt"], effect["source"], plan.get()["cost"]["spent"]) == ("r-1", "plangate", 0.5)


@pytest.mark.parametrize(
    ("name", "args", "state"),
    [
        ("echo_later", {}, "succeeded"),
        ("absent", {}, "failed"),
        ("report", {"wrong": 1}, "failed"),
        ("report", {"error": "BusinessError"}, "failed"),
        ("report", {"error": "PartialResult"}, "failed"),
        ("report", {"error": "RetryableError"}, "waiting"),
        ("report", {"error": "Waiting"}, "waiting"),
        ("report", {"error": "Escalate"}, "waiting"),
        ("report", {"error": "UnknownOutcome"}, "in_doubt"),
        *(("misbehave", {"how": how}, "in_doubt") for how in ("raise", "exit", "decimal", "nan")),
    ],
)
def test_whatever_a_function_does_ends_in_a_known_state(run, name, args, state):
    assert run(python(name), **args).states() == {"a": state}


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ((200, {"n": 1}), "succeeded"),
        ((204, b""), "succeeded"),
        ((429, {}), "waiting"),
        ((503, {}), "in_doubt"),
        ((402, {}), "failed"),
        ((500, {}), "in_doubt"),
        ((307, {}), "failed"),
        ((200, b"<html>"), "in_doubt"),
        (None, "in_doubt"),
    ],
)
def test_what_each_http_answer_means(run, outside, answer, state):
    assert run(outside.tool("/it", answer=answer), n=2**63 + 1).states() == {"a": state}
    assert [(call.path, call.args) for call in outside.calls] == [("/it", {"n": 2**63 + 1})]


def test_a_refused_connection_is_retried(run):
    assert run({"run": {"http": {"url": f"http://127.0.0.1:{free_port()}/"}}}).states() == {"a": "waiting"}


def test_a_credential_comes_from_the_environment_and_is_never_stored(run, outside, monkeypatch):
    tool = outside.tool("/it", answer=lambda call: (401, {"refused": call.headers["Authorization"]}))
    tool["run"]["http"]["headers"] = {"Authorization": "Bearer ${env.PAY_KEY}"}
    assert (run(tool).failure("a"), outside.calls) == ("tool_unavailable", [])
    monkeypatch.setenv("PAY_KEY", "sesame")
    plan = run(tool)
    assert outside.calls[0].headers["Authorization"] == "Bearer sesame"
    assert "sesame" not in str([plan.get(), plan.events()])


def test_half_an_emoji_in_a_return_value_or_a_report_loses_nothing(run, api):
    assert run(python("misbehave"), how="half").step("a")["output"] == "soon \ufffd"
    api.apply_policy()
    plan = api.submit([step("a")])
    headers = {"Authorization": f"Bearer {api.tokens['agent']}", "Content-Type": "application/json"}
    path = f"/api/v1/attempts/{plan.claim()['attempt_id']}/result"
    api.request("POST", path, rb'{"status": "succeeded", "output": "soon \ud83d"}', headers)
    assert plan.step("a")["output"] == "soon \ufffd"
