"""`run.http` against services as they really answer."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from plans.core.base.problems import InvalidDocument
from plans.core.policy.document import Tool
from plans.core.policy.loading import load_policy
from plans.tools.call import ToolCall
from plans.tools.outcomes import CallContext
from tests.support.api import step


def called(tool, **context):
    return ToolCall(Tool.parse(tool), {}, CallContext(1, "key", 10, **context)).wait(30)


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [
        ("retryable", [408, 421, 425, 429]),
        ("business", [301, 307, 308, 400, 404, 409, 422, 501, 505, 511]),
        ("unknown", [302, 303, 500, 502, 503, 504]),
    ],
)
def test_what_each_status_means(outside, kind, statuses):
    assert {called(outside.tool("/it", "write", (status, {}))).cause.kind for status in statuses} == {kind}


def test_a_conflict_may_be_the_first_request_still_at_work(outside):
    assert called(outside.tool("/it", "write", (409, {}), idempotent=True)).cause.kind == "retryable"
    assert called(outside.tool("/it", "write", (409, {})), is_retry=True).cause.kind == "unknown"


@pytest.mark.parametrize(
    ("status", "statuses", "state", "calls"),
    [
        (503, {}, "in_doubt", 1),
        (503, {503: "retryable"}, "failed", 3),
        (202, {}, "in_doubt", 1),
        (202, {202: "succeeded"}, "succeeded", 1),
    ],
)
def test_a_write_is_repeated_only_if_the_policy_says_that_nothing_happened(
    api, outside, status, statuses, state, calls
):
    tool = outside.tool("/it", "write", (status, {}))
    tool["run"]["http"]["statuses"] = statuses
    api.apply_policy(tools={"it": tool})
    plan = api.submit([step("a", "it")])
    for _ in range(4):
        api.work()
        api.wait(10)
    assert (plan.states()["a"], len(outside.calls)) == (state, calls)


@pytest.mark.parametrize("statuses", ["{5030: retryable}", "{503: fine}", "{503: succeeded}", "{5xx: business}"])
def test_a_bad_mapping_is_refused(statuses):
    with pytest.raises(InvalidDocument, match="statuses"):
        load_policy(
            b"tools: {it: {risk: read, run: {http: {url: 'http://127.0.0.1', statuses: %s}}}}" % statuses.encode()
        )


@pytest.mark.parametrize("status", [429, 403, 503])
def test_retry_after_is_obeyed(api, outside, status):
    api.apply_policy(tools={"it": outside.tool("/it", answer=(status, {}, {"Retry-After": "600"}))})
    api.submit([step("a", "it")])
    for seconds, calls in ((0, 1), (500, 1), (101, 2)):
        api.wait(seconds)
        api.work()
        assert len(outside.calls) == calls


@pytest.mark.parametrize(
    ("given", "low", "high"),
    [("Sun, 06 Nov 1994 08:49:37 GMT", 0, 0), ("Fri, 01 Jan 2100 00:00:00 GMT", 1e9, 3e9), ("9" * 400, 3e9, 4e9)],
)
def test_retry_after_can_be_a_date_and_cannot_overflow(outside, given, low, high):
    assert low <= called(outside.tool("/it", answer=(429, {}, {"Retry-After": given}))).cause.retry_after <= high


@pytest.mark.parametrize(
    ("media_type", "body", "output"),
    [
        ("text/plain", b"[OK] queued", "[OK] queued"),
        ("text/plain; charset=iso-8859-1", b"re\xe7u", "re\xe7u"),
        ("text/plain; charset=nonsense", b"caf\xc3", "caf\ufffd"),
        ("application/soap+xml", b"<?xml version='1.0'?><ok/>", "<?xml version='1.0'?><ok/>"),
        ("text/html", b'{"id": 4}', {"id": 4}),
        (
            "application/json",
            rb'["\ud83d", "\ude00\ud83d\ude00", "\\ud83d"]',
            ["\ufffd", "\ufffd\U0001f600", r"\ud83d"],
        ),
        ("application/json", b'"caf\xe9"', "caf\ufffd"),
    ],
)
def test_a_body_is_the_output(outside, media_type, body, output):
    result = called(outside.tool("/it", answer=(200, body, {"Content-Type": media_type})))
    assert (result.status, result.output) == ("succeeded", output)


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("text/html", b"<p>Sign in</p>"),
        ("text/plain", b"<!DOCTYPE html><p>Sign in"),
        ("application/json", b"queued"),
        ("text/plain", b'{"id": '),
        ("application/pdf", b"%PDF"),
    ],
)
def test_a_page_or_broken_json_is_unknown(outside, media_type, body):
    assert called(outside.tool("/it", answer=(200, body, {"Content-Type": media_type}))).cause.kind == "unknown"


def test_a_proxy_that_refuses_to_connect_sent_nothing(outside, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        cause = called({"risk": "write", "run": {"http": {"url": outside.url("/it").replace("http", "https")}}}).cause
    assert (cause.kind, cause.message) == ("retryable", "No connection could be made (ProxyError).")
