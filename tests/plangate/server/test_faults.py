"""A full disk and a lost database."""

import re
import resource
import threading
from contextlib import contextmanager

import pytest

from tests.support.api import PASSWORD, pay, step
from tests.support.server import Server
from tests.support.services import Postgres, until

pytestmark = pytest.mark.slow


@pytest.fixture
def full_disk(tmp_path):
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can limit the files of a process that is running")
    server = Server(tmp_path)

    @contextmanager
    def fault():
        # The database's files are past this size, and the log is not.
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (16_000, limits[1]))
        yield
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)

    yield server, fault
    server.kill()


@pytest.fixture
def lost_database(tmp_path, postgres):
    own = Postgres()
    server = Server(tmp_path, own.new_database())

    @contextmanager
    def fault():
        own.crash()
        yield
        own.start()

    yield server, fault
    server.kill()
    own.remove()


def post_form(server, path, **fields):
    return server.http.post(path, data={"csrfmiddlewaretoken": server.http.cookies["plangate_csrf"], **fields})


@pytest.mark.parametrize("cause", ["full_disk", "lost_database"])
def test_an_outage_is_explained_approves_nothing_loses_no_result_and_heals(cause, request, outside):
    server, fault = request.getfixturevalue(cause)
    server.populate()
    release = threading.Event()
    slow = outside.tool("/slow", "write", lambda call: release.wait(120) and (200, {"id": 7}))
    server.apply_policy(tools={"slow": slow, "pay": outside.tool("/pay", "high"), "next": outside.tool("/next")})
    plan = server.submit([step("w", "slow"), step("n", "next", ["w"]), pay("p")])
    gate = plan.gate("p")
    server.http.get("/accounts/login/")
    assert post_form(server, "/accounts/login/", username="reviewer", password=PASSWORD).status_code == 302
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', server.http.get(gate["url"]).text))
    until(lambda: outside.calls)
    before = len(server.log.splitlines())

    with fault():
        release.set()
        until(lambda: "The database cannot be used" in server.log)
        for _ in range(10):
            assert plan.decide(gate, status=503)["code"] == "unavailable"
            page = post_form(server, f"/gates/{gate['id']}/decide/", **form | {"decision": "approve"})
            assert (page.status_code, "its disk is full" in page.text) == (503, True)
        assert [call.path for call in outside.calls] == ["/slow"]

    until(lambda: server.http.get("/healthz").is_success and plan.states()["n"] == "succeeded")
    assert (plan.step("w")["output"], plan.gate("p")["decisions"]) == ({"id": 7}, [])
    plan.decide(gate)
    until(lambda: plan.state == "succeeded")
    assert [call.path for call in outside.calls] == ["/slow", "/next", "/pay"]
    assert len(server.log.splitlines()) - before < 10, server.log
    server.cli("verify")
