import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from plans.core.policy.document import Policy
from plans.tools import sessions
from plans.tools.call import ToolCall
from plans.tools.outcomes import CallContext
from tests.plans.worker import basket
from tests.support.api import step
from tests.support.services import until


def policy(risk="write", args=(), **mcp):
    names = [*basket.TOOLS, "absent"]
    return {
        "tools": {name: {"risk": risk, "run": {"mcp": {"server": "basket", "tool": name, **mcp}}} for name in names},
        "mcp_servers": {"basket": {"command": sys.executable, "args": [basket.__file__, *args]}},
    }


def call(name, plan=1, under=None, **args):
    return ToolCall(Policy.parse(under or policy()).tool(name), args, CallContext(plan, "key", 30)).wait(60)


def contents(plan=1, **options):
    return json.loads(call("contents", plan, **options).output)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture(autouse=True)
def _no_session_outlives_its_test():
    yield
    sessions.close_all()


def test_state_lasts_for_a_plan_and_never_crosses_plans_or_definitions():
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda item: call("add", item=item), "abc"))
    assert sorted(contents()["items"]) == ["a", "b", "c"]
    assert contents(plan=2)["items"] == contents(under=policy(args=["--other"]))["items"] == []


def test_a_server_that_died_between_calls_is_started_again_with_nothing_in_doubt():
    call("add", item="twine")
    os.kill(contents()["pid"], signal.SIGKILL)
    assert call("add", item="tape").status == "succeeded"
    assert contents()["items"] == ["tape"]


def test_only_so_many_sessions_stay_idle(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_IDLE", 2)
    first, second, _ = (contents(plan)["pid"] for plan in (1, 2, 3))
    until(lambda: not is_alive(first))
    assert contents(2)["pid"] == second


def test_an_idle_session_is_closed(db, monkeypatch):
    pid = contents()["pid"]
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0)
    sessions.close_unneeded()
    until(lambda: not is_alive(pid))


def test_lookups_and_undo_steps_share_the_session_and_it_ends_with_the_plan(api):
    fields = policy()
    fields["tools"]["contents"]["risk"] = "read"
    fields["tools"]["checkout"] = {"risk": "high", "context": {"basket": {"tool": "contents"}}}
    api.apply_policy(**fields)
    add = step("a", "add", args={"item": "twine"}, compensate={"tool": "contents"})
    plan = api.submit([add, step("b", "checkout", ["a"])])
    api.work()
    seen = json.loads(plan.gate("b")["preview"]["context"]["basket"])
    assert seen["items"] == ["twine"]
    plan.post("/cancel", {})
    sessions.close_unneeded()
    plan.decide(plan.gate("a:undo"))
    api.work()
    assert json.loads(plan.events("attempt.succeeded")[-1]["data"]["output"]) == seen
    sessions.close_unneeded()
    until(lambda: not is_alive(seen["pid"]))


@pytest.mark.parametrize("stateless", [False, True])
def test_a_write_waits_for_a_person_once_the_session_with_earlier_writes_is_lost(api, stateless):
    fields = policy()
    fields["mcp_servers"]["basket"]["stateless"] = stateless
    api.apply_policy(**fields)
    adds = [step(id, "add", [before], args={"item": id}) for before, id in ("ab", "bc", "cd", "de", "ef")]
    adds[2] = step("d", "read", ["c"])
    plan = api.submit([step("a", "add", args={"item": "a"}), *adds])
    api.work()
    sessions.close_all()  # as after a restart, or in another worker
    plan.run("d")
    api.work()
    if not stateless:
        assert (plan.gate("e")["flags"], len(plan.get()["effects"])) == (["session_lost"], 3)
        plan.decide(plan.gate("e"))
        api.work()
    assert plan.state == "succeeded"


@pytest.mark.parametrize(
    ("name", "args", "under", "kind", "code"),
    [
        ("add", {"item": 12}, policy(), "business", "bad_args"),
        ("absent", {}, policy(), "business", "tool_unavailable"),
        ("refuse", {}, policy(), "unknown", "tool_error"),
        ("refuse", {}, policy("read"), "business", "tool_error"),
        ("refuse", {}, policy(errors="business"), "business", "tool_error"),
        ("throw", {}, policy("read"), "business", "tool_error"),
        ("throw", {}, policy(errors="business"), "unknown", "tool_error"),
    ],
)
def test_what_each_error_means(name, args, under, kind, code):
    cause = call(name, under=under, **args).cause
    assert (cause.kind, cause.code, contents()["items"]) == (kind, code, [])


def test_half_an_emoji_is_still_a_success():
    assert call("half").output == "See you \ufffd"
