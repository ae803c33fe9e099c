"""Spans and logs, as a collector receives them."""

from datetime import timedelta

import pytest

from audit.models import Record
from audit.purge import purge
from audit.telemetry import cursors, logs, traces
from audit.telemetry.config import Config
from plangate.settings.telemetry import _config
from plans.models import Plan
from tests.plangate.monitoring.test_metrics import get
from tests.support.api import PlanDriver, pay, step
from tests.support.collector import Collector

BOTH = ("traces", "logs")
TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
PARENT = f"00-{TRACE}-{SPAN}-01"
OTHER = f"00-{'1' * 32}-{'2' * 16}-01"


@pytest.fixture
def collector(api, settings, monkeypatch, outside):
    api.apply_policy(tools={"send": outside.tool("/send", "high", (200, {"receipt": "marked-result"}), secret="pin")})
    settings.PLANGATE_TELEMETRY = Config(BOTH)
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        for signal in (traces, logs):
            signal._exporter.cache_clear()
        yield collector


def export():
    traces.export()
    logs.export()


def ask(api, traceparent=PARENT, call_id="c1", tool="send", **fields):
    body = {"tool": tool, "args": {"to": f"marked-{call_id}", "pin": "marked-secret"}, "call_id": call_id, **fields}
    headers = {"traceparent": traceparent} if traceparent else {}
    answer = api.call("agent", "POST", "/calls", {"plan_id": "run", **body}, headers=headers)
    return PlanDriver(api, "run", "agent"), answer.get("gate")


def approved_call(api, *args, **fields):
    run, gate = ask(api, *args, **fields)
    api.wait(90)
    run.decide(gate, comment="marked-comment")
    api.work()
    return run


def parents(collector):
    spans = ((span.attributes.get("plangate.step.id"), span.proto) for span in collector.spans)
    return [(step, f"00-{span.trace_id.hex()}-{span.parent_span_id.hex()}-01") for step, span in spans]


def test_the_wait_and_the_call_are_spans_in_the_agents_trace_and_each_record_is_a_log(api, collector):
    approved_call(api)
    export()
    export()
    wait, call = collector.spans
    assert (wait.proto.name, call.proto.name) == ("wait_for_person send", "execute_tool send")
    assert {parent for _, parent in parents(collector)} == {PARENT}
    assert 90 <= (wait.proto.end_time_unix_nano - wait.proto.start_time_unix_nano) / 1e9 < 150
    assert (wait.attributes["plangate.outcome"], wait.attributes["plangate.gate.deciders"]) == (
        "approved",
        ["reviewer"],
    )
    assert {name: value for name, value in call.attributes.items() if name.startswith("gen_ai.")} == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "send",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.agent.name": "agent",
        "gen_ai.conversation.id": "run",
    }
    assert call.resource["service.name"] == "plangate"
    decided, effect = collector.logs
    assert (decided.attributes["user.name"], decided.attributes["plangate.outcome"]) == ("reviewer", "approved")
    assert (effect.attributes["plangate.authority"], effect.attributes["plangate.approvers"]) == (
        "people",
        ["reviewer"],
    )
    assert decided.proto.trace_id.hex() == TRACE


@pytest.mark.parametrize("with_content", [(), BOTH])
def test_content_leaves_only_if_the_operator_asks_and_a_secret_never(api, collector, settings, with_content):
    settings.PLANGATE_TELEMETRY = Config(BOTH, with_content)
    said = {
        "goal": "marked-goal",
        "why": "marked-why",
        "messages": [{"id": "1", "role": "user", "text": "marked-message"}],
    }
    run = approved_call(api, **said)
    run.post("/cancel", {"reason": "marked-reason"})
    export()
    sent = b"".join(collector.bodies)
    assert (len(collector.spans), len(collector.logs)) == (2, 3)
    assert b"marked-secret" not in sent
    assert [word in sent for word in (b"marked", b"marked-c1", b"marked-result", b"marked-comment")] == [
        bool(with_content)
    ] * 4


def test_long_content_is_cut(api, collector, settings):
    settings.PLANGATE_TELEMETRY = Config(BOTH, BOTH)
    approved_call(api, args={"text": "word " * 5000})
    export()
    sent = {each.attributes["gen_ai.tool.call.arguments"] for each in (*collector.spans, *collector.logs)}
    assert [(len(text), text[:14], text[-1]) for text in sent] == [(4000, '{"text":"word ', "…")]


def test_each_call_of_a_run_is_in_its_own_trace_or_in_none(api, collector):
    for call_id, traceparent in enumerate([PARENT, None, OTHER, PARENT[:-1] + "0"]):
        approved_call(api, traceparent, str(call_id))
    export()
    assert [parent for _, parent in parents(collector)] == [PARENT, PARENT, OTHER, OTHER]
    assert len(collector.logs) == 8


def test_a_plans_steps_follow_the_version_that_brought_them(api, collector):
    document = {"plan_id": "p", "goal": "A goal", "steps": [pay("a"), pay("b", 6)]}
    api.call("agent", "POST", "/plans", document, 201, {"traceparent": PARENT})
    patch = {"base_version": 1, "why": "More", "patch": [{"op": "insert", "step": step("c", "send")}]}
    api.call("agent", "POST", "/plans/p/versions", patch, 201, {"traceparent": OTHER})
    plan = PlanDriver(api, "p", "agent")
    plan.decide(plan.gate("a"))
    plan.run("a")  # by the agent, which has a span of its own for that
    plan.edit(plan.gate("b"), {"amount": 7})
    plan.decide(plan.gate("c"), "reject")
    export()
    assert parents(collector) == [("a", PARENT), ("b", PARENT), ("c", OTHER)]


def test_a_call_that_fails_is_an_error(api, collector, outside):
    outside.answers["/send"] = (400, {"error": "marked"})
    approved_call(api)
    export()
    call = collector.spans[-1]
    assert (call.proto.status.code, call.attributes["plangate.outcome"]) == (2, "failed")
    assert call.attributes["error.type"]
    assert b"marked" not in b"".join(collector.bodies)


def test_what_the_collector_did_not_take_is_sent_later_and_once(api, collector, monkeypatch):
    monkeypatch.setattr(cursors, "BATCH", 3)
    collector.status = 401
    for call_id in "abcd":
        approved_call(api, call_id=call_id)
        export()
    assert b'plangate_unexported_plans{signal="logs"} 1.0' in get(api, "viewer").content
    collector.status = 200
    api.wait(cursors.RETRY_AFTER.seconds)
    export()
    assert [log.attributes["plangate.seq"] for log in collector.logs] == sorted(
        Record.objects.values_list("seq", flat=True)
    )
    assert len({span.proto.span_id for span in collector.spans}) == len(collector.spans) == 8


def test_one_process_sends_at_a_time_and_another_takes_over_from_one_that_died(api, collector):
    approved_call(api)

    def die(_payloads):
        raise SystemExit

    with pytest.raises(SystemExit):
        cursors.send_unsent("logs", logs._read, die)
    logs.export()
    assert collector.logs == []
    api.skipped += cursors.LEASE + timedelta(seconds=1)
    logs.export()
    assert len(collector.logs) == 2


def test_what_was_purged_before_it_was_sent_goes_without_its_content(api, collector, settings):
    settings.PLANGATE_TELEMETRY = Config(BOTH, BOTH)
    approved_call(api).post("/close")
    purge(Plan.objects.get())
    export()
    assert [log.attributes["plangate.outcome"] for log in collector.logs] == [
        "approved",
        "effect",
        "succeeded",
        "purged",
    ]
    assert b"marked" not in b"".join(collector.bodies)
    assert bytes.fromhex(TRACE) not in b"".join(collector.bodies)
    assert not Record.objects.exclude(traceparent="").exists()


@pytest.mark.parametrize(
    ("header", "kept"),
    [
        (f" {PARENT} ", PARENT),
        (f"cc{PARENT[2:]}-later", PARENT),
        (f"00-{TRACE}-{'3' * 16}-01, {PARENT}", PARENT),
        (f"{OTHER},{PARENT}", None),
        (f"{PARENT}-more", None),
        (f"ff{PARENT[2:]}", None),
        (PARENT.upper(), None),
        (f"00-{'0' * 32}-{SPAN}-01", None),
        (f"00-{TRACE}-{'0' * 16}-01", None),
        ("nonsense", None),
    ],
)
def test_a_traceparent_is_kept_unless_it_is_malformed(api, header, kept):
    run, _ = ask(api, header, tool="read")
    assert run.events("version.proposed")[-1]["data"].get("traceparent") == kept


@pytest.mark.parametrize(
    ("variables", "signals", "fault"),
    [
        ({}, (), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "http://x"}, BOTH, ""),
        ({"EXPORTER_OTLP_LOGS_ENDPOINT": "http://x"}, ("logs",), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "http://x", "LOGS_EXPORTER": "none"}, ("traces",), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "http://x", "SDK_DISABLED": "TRUE"}, (), ""),
        ({"EXPORTER_OTLP_ENDPOINT": "http://x", "EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, ("logs",), "No traces are"),
    ],
)
def test_the_standard_variables_turn_it_on(monkeypatch, variables, signals, fault):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", value)
    config = _config()
    assert (config.signals, config.with_content, "".join(config.faults)[:13]) == (signals, (), fault)
