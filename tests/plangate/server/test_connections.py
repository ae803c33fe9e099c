"""A server that has few files, and clients that wait or say nothing."""

import json
import socket
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.support.api import pay, step
from tests.support.services import until

pytestmark = pytest.mark.slow

FILES = 400  # of which the server keeps enough for each of its threads to open the database
PROGRAM = f"""
import resource
from plangate.cli import main
from plangate.server import uvicorn_internals
resource.setrlimit(resource.RLIMIT_NOFILE, (64, {FILES}))
uvicorn_internals.ARRIVAL_SECONDS = 2
main()
"""


@pytest.fixture(scope="module")
def server(new_server):
    server = new_server()
    server.program, server.worker_count = [sys.executable, "-c", PROGRAM], 0
    server.http = httpx.Client(base_url=server.url, timeout=30, trust_env=False, headers={"Connection": "close"})
    return server.populate()


@pytest.fixture
def connect(server):
    with ExitStack() as stack:

        def connect(sent=b""):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=30))
            client.sendall(sent)
            return client

        yield connect


def claim_request(server, plan):
    body = json.dumps({"plan_id": plan.id, "wait": 60})
    head = f"POST /api/v1/claims HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.tokens['agent']}"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def statuses(clients):
    """Of those that have been answered by now."""
    found = []
    for client in clients:
        client.setblocking(False)
        with suppress(BlockingIOError, ConnectionResetError):
            found += client.recv(12, socket.MSG_PEEK).split()[1:]
    return found


def test_a_request_that_never_arrives_is_dropped_and_one_that_waits_is_not(server, connect):
    plan = server.submit([pay("p")])
    request, whole = claim_request(server, plan), b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    waiter, used = connect(request), connect(whole)
    used.recv(1)
    used.sendall(b"\r\n")
    for client in [used, *map(connect, [b"", request[:30], request[:-3], whole + request[:-3]])]:
        with suppress(ConnectionResetError):
            while client.recv(4096):
                pass
    plan.decide(plan.gate("p"))
    assert waiter.recv(12) == b"HTTP/1.1 200"


def test_waiters_hold_no_thread_and_no_file_but_their_own(server, connect):
    plan, process = server.submit([pay("p")]), psutil.Process(server.process.pid)
    waiters = [connect(claim_request(server, plan)) for _ in range(120)]
    assert plan.claim(wait=0.2) is None  # by which time the others have arrived
    assert process.num_threads() < 60
    assert process.num_fds() < 120 + 100
    plan.decide(plan.gate("p"))
    assert until(lambda: statuses(waiters)) == [b"200"]


@pytest.mark.parametrize("crowd", ["silent", "waiting"])
def test_more_connections_than_files_shut_nobody_out(server, connect, crowd):
    sent = claim_request(server, server.submit([pay("p")])) if crowd == "waiting" else b""
    clients = [connect(sent) for _ in range(FILES + 50)]
    plan = server.submit([step("a")])
    plan.run("a")
    assert plan.state == "succeeded"
    assert set(statuses(clients)) <= {b"204"}
    assert "Too many open files" not in server.log
