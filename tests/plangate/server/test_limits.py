"""Input past each limit in docs/reference/limits.md, sent to a real server that is short of memory."""

import json
import resource
import socket
import sys

import pytest

from plans.core.base.parsing import MAX_BYTES
from tests.support.api import pay, step

pytestmark = pytest.mark.slow

MEMORY_BYTES = 640 * 2**20  # each thread reserves 8 MB of it for its stack, and their number varies
YAML = {"Content-Type": "application/yaml"}
SWELLING = "['xxxxxxxx']" + ".map(a, a + a + a + a)" * 16


def document(steps=None, **fields):
    return json.dumps({"goal": "A goal", "steps": steps or [step("a")], **fields}).encode()


def filled(head, item, tail):
    """As many of `item` as a body can hold."""
    return head + item * ((MAX_BYTES - len(head) - len(tail)) // len(item)) + tail


def aliases():
    levels = [f"l{n}: &l{n} [{f'*l{n - 1}, ' * 9}]" for n in range(1, 30)]
    return "\n".join(["l0: &l0 x", *levels]).encode()


def chain(length):
    return [step(f"s{n}", after=[f"s{n - 1}"] if n else []) for n in range(length)]


# What is sent, with which headers, and words from the refusal.
DOCUMENTS = {
    "nested 65 deep": (lambda: document(facts={"a": json.loads("[" * 63 + "]" * 63)}), None, "nested more than 64"),
    "JSON nested 10 MB deep": (lambda: b"[" * MAX_BYTES, None, "nested more than 64"),
    "YAML nested 10 MB deep": (lambda: b"[" * MAX_BYTES, YAML, "nest"),
    "YAML aliases": (aliases, YAML, "aliases"),
    "YAML of 5 million values": (lambda: filled(b"[", b"1,", b"]"), YAML, "400,000"),
    "a number of 10 million digits": (lambda: filled(b'{"facts": ', b"9", b"}"), None, "digits"),
    "an expression of 2,001": (lambda: document([step("a", preconditions={"check": "1" * 2001})]), None, "2,000"),
    "an expression of 9 MB": (lambda: document([step("a", preconditions={"check": "(" * 9 * 2**20})]), None, "2,000"),
    "an id of 9 MB": (lambda: document([step("x" * 9 * 2**20)]), None, "1 to 128"),
    "5,001 steps": (lambda: document([step(f"s{n}") for n in range(5001)]), None, "allows 5,000"),
    "800,000 steps": (lambda: filled(b'{"goal": "A", "steps": [', b'{"id": "a"}, ', b"{}]}"), None, "allows 5,000"),
    "a chain of 1,001": (lambda: document(chain(1001)), None, "allows 1,000"),
    "a chain of 5,000": (lambda: document(chain(5000)), None, "allows 1,000"),
    "a cost past max_cost": (lambda: document([step("a", "dear")]), None, "the budget is 100"),
    "a duration past 100 years": (lambda: document([step("a", estimate="40000d")]), None, "less than or equal"),
}


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server().populate()
    server.apply_policy(tools={"dear": {"risk": "read", "cost": 101}}, limits={"max_cost": 100, "max_versions": 2})
    if sys.platform == "linux":  # no other system enforces it
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_BYTES, resource.RLIM_INFINITY))
    yield server
    assert "MemoryError" not in server.log


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_past_a_limit(server, name):
    make, headers, words = DOCUMENTS[name]
    refusal = server.send("agent", "POST", "/plans", make(), headers)
    assert (refusal.status_code, words in refusal.text) == (422, True), refusal.text[:1000]
    assert len(refusal.content) < 10_000


@pytest.mark.parametrize("path", ["/api/v1/plans", "/api/v1/claims", "/accounts/login/"])
@pytest.mark.parametrize("megabytes", [10, 90])
def test_a_body_past_the_limit(server, path, megabytes):
    refusal = server.http.post(path, content=iter([b" " * 2**20] * megabytes + [b" "]))
    assert (refusal.status_code, refusal.json()["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    "opening",
    [
        b"GET /",
        b"GET / HTTP/1.1\r\nCookie: ",
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: ",
        b"POST / HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\n",
    ],
    ids=["address", "header", "trailer", "body"],
)
def test_a_request_without_end_is_cut_off(server, opening):
    def send_for_ever(connection):
        connection.sendall(opening)
        for _ in range(1024):
            connection.sendall(b"a" * 2**20)

    with socket.create_connection(("127.0.0.1", server.port), 60) as connection, pytest.raises(ConnectionError):
        send_for_ever(connection)
    assert server.http.get("/healthz").is_success


def test_a_result_nested_too_deep(server):
    plan = server.submit([step("a")])
    body = filled(b'{"status": "succeeded", "output": ', b"[", b"")
    assert server.call("agent", "POST", f"/attempts/{plan.claim()['attempt_id']}/result", body, 422)["code"] == "syntax"
    assert plan.states() == {"a": "running"}


def test_a_version_too_many(server):
    plan = server.submit([step("a")])
    plan.replan({"op": "insert", "step": step("b")})
    assert plan.replan({"op": "insert", "step": step("c")}, status=422)["code"] == "too_many_versions"


def test_a_patch_of_too_many_steps(server):
    body = filled(b'{"base_version": 1, "why": "Why", "patch": [', b'{"op": "cancel", "id": "a"}, ', b"{}]}")
    assert server.submit([step("a")]).post("/versions", body, 422)["code"] == "too_many_steps"


def test_references_that_add_up_to_too_much(server):
    plan = server.submit([step("a"), step("b", args={"copies": ["${steps.a.text}"] * 2000})])
    plan.run("a", {"text": "x" * 2**20})
    assert plan.failure("b") == "binding_failed"


def test_an_expression_that_would_fill_the_memory(server):
    plan = server.submit([step("a"), step("b", after=["a"], preconditions={"check": f"{SWELLING}.size() > 0"})])
    plan.run("a")
    assert plan.failure("b") == "precondition_failed"


def test_a_comment_too_long(server):
    plan = server.submit([pay("p")])
    assert plan.post("/versions/1/comments", {"text": "x" * 10_001}, 422, "reviewer")["code"] == "bad_comment"


@pytest.mark.parametrize(
    "query", ["/plans?limit=1001", f"/plans?after={2**63}", f"/audit?q={'x' * 501}"], ids=["limit", "after", "q"]
)
def test_a_parameter_past_its_limit(server, query):
    assert server.call("viewer", "GET", query, status=422)["code"] == "invalid_request"
