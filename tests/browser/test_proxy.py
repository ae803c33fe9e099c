"""Plangate behind a TLS proxy."""

import ssl
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import pay
from tests.support.browser import sign_in
from tests.support.server import ROOT
from tests.support.tls import TlsProxy

pytestmark = [pytest.mark.slow, pytest.mark.once]

OVER_HTTP = {"X-Forwarded-Proto": "http"}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with TlsProxy(tmp_path_factory.mktemp("tls")) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="module")
def server(new_server, proxy):
    server = new_server(env={"PLANGATE_URL": proxy.url, "PLANGATE_TRUSTED_PROXIES": "10.0.0.0/8"}).populate()
    proxy.target = server.port
    return server


def test_djangos_deployment_checks_find_nothing(server):
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]
    done = subprocess.run(command, env=server.env, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_person_signs_in_and_approves_through_a_proxy_that_adds_no_header(server, proxy, new_page):
    plan, page = server.submit([pay("p")]), new_page(ignore_https_errors=True)
    sign_in(page, proxy, "reviewer")
    assert plan.gate("p")["url"].startswith(proxy.url)
    page.goto(plan.gate("p")["url"])
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("link", name="Inbox").first).to_be_visible()
    assert plan.states() == {"p": "ready"}
    assert {cookie["secure"] for cookie in page.context.cookies()} == {True}


def test_a_browser_is_told_to_keep_to_https(server, proxy):
    trusting = ssl.create_default_context(cafile=proxy.pem)
    answer = httpx.get(f"{proxy.url}/accounts/login/", verify=trusting, trust_env=False)
    assert answer.headers["Strict-Transport-Security"].startswith("max-age=15552000;")


def test_only_a_trusted_proxy_is_believed(server, new_server, proxy):
    assert server.http.get("/accounts/login/", headers=OVER_HTTP).status_code == 200
    trusting = new_server(env={"PLANGATE_URL": proxy.url, "PLANGATE_TRUSTED_PROXIES": "10.0.0.0/8, 127.0.0.1"})
    trusting.start()
    redirect = trusting.http.get("/plans/?state=running", headers=OVER_HTTP)
    assert (redirect.status_code, redirect.headers["Location"]) == (301, f"{proxy.url}/plans/?state=running")
    assert trusting.http.get("/healthz", headers=OVER_HTTP).status_code == 200


@pytest.mark.parametrize("host", ["10.1.2.3:8000", "[fd00::1]:8000", "plangate:8000", "web.prod.svc.cluster.local"])
def test_a_probe_may_use_an_internal_name_and_nothing_else_may(server, host):
    headers = {"Host": host, "Authorization": f"Bearer {server.tokens['viewer']}"}
    paths = ("/healthz", "/metrics", "/accounts/login/", "/api/v1/plans")
    assert [server.http.get(path, headers=headers).status_code for path in paths] == [200, 200, 400, 400]


@pytest.mark.parametrize("name", ["PLANGATE_TRUSTED_PROXIES", "PLANGATE_HSTS_SECONDS", "PLANGATE_RATE_LIMIT"])
def test_a_bad_setting_stops_the_start_and_is_named(server, name):
    command = server.spawn("migrate", env={name: "plenty"})
    assert command.wait() == 1
    assert server.log.splitlines()[-1].startswith(f"Error: {name} ")
