"""Single sign-on, in Chromium, through a real server and a local provider."""

import json
import subprocess
import sys

import httpx
import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from tests.support.api import pay
from tests.support.browser import PHONE, assert_accessible
from tests.support.server import ROOT
from tests.support.sso import variables

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning:authlib"),
    pytest.mark.once,
]  # the provider's own


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread(require_nonce=True) as provider:
            yield f"http://localhost:{provider.server_port}"


@pytest.fixture(scope="module")
def server(new_server, issuer):
    """Its tables are made before single sign-on is turned on."""
    server = new_server()
    server.cli("migrate")
    server.env |= variables(issuer)
    return server.populate()


@pytest.fixture
def enter(server, issuer, new_page):
    """Tells the provider about a person, and signs in as them in a new browser."""

    def enter(name, groups, subject=None, at="/plans/", button="Authorize", **claims):
        subject = subject or f"id-{name}"
        claims = {"preferred_username": name, "groups": groups, **claims}
        httpx.put(f"{issuer}/users/{subject}", json=claims, trust_env=False).raise_for_status()
        page = new_page()
        page.route(lambda url: not url.startswith((server.url, issuer)), lambda route: route.abort())
        page.goto(server.url + at)
        page.get_by_role("link", name="Continue with single sign-on").click()
        page.fill("[name=sub]", subject)
        page.get_by_role("button", name=button, exact=True).click()
        page.wait_for_url(f"{server.url}/**")
        return page

    return enter


def user(server, name):
    return next((user for user in server.call("admin", "GET", "/users")["items"] if user["name"] == name), None)


def is_signed_in(page, server):
    return page.request.get(f"{server.url}/plans/", max_redirects=0).status == 200


def test_a_person_arrives_where_they_were_going_with_the_role_and_groups_that_are_mapped(server, enter):
    page = enter("ada", ["staff", "approvers", "money", "chess"], at="/plans/?state=running")
    assert page.url == f"{server.url}/plans/?state=running"
    assert user(server, "ada").items() >= {"role": "reviewer", "groups": ["finance"], "sso_subject": "id-ada"}.items()
    assert page.goto(f"{server.url}/accounts/password/").status == 403
    lines = server.cli("export", "system").stdout.splitlines()
    last = json.loads(lines[-2])
    assert (json.loads(last["event"])["actor"], json.loads(last["data"])["method"]) == ("ada", "sso")


def test_a_person_with_no_role_is_told_so_and_gets_no_account(server, enter):
    page = enter("eve", ["money"])
    expect(page.get_by_text("None of your groups gives you a role")).to_be_visible()
    assert (user(server, "eve"), is_signed_in(page, server)) == (None, False)
    page.set_viewport_size(PHONE)
    assert_accessible(page)
    page.get_by_role("link", name="Back to sign-in").click()
    page.wait_for_url("**/login/")
    assert_accessible(page)


def test_a_group_that_the_provider_took_away_stops_counting_at_gates(server, enter):
    plan = server.submit([pay("p", after=[{"kind": "approval", "group": "finance"}])])
    page = enter("bo", ["approvers", "money"], at=f"/gates/{plan.gate('p')['id']}/")
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Approve").click()
    assert plan.states() == {"p": "ready"}
    enter("bo", ["approvers"])
    assert (plan.claim(), plan.states()) == (None, {"p": "waiting_approval"})


def test_losing_every_role_ends_the_sessions_until_the_provider_gives_one_back(server, enter):
    first = enter("cy", ["owners", "money"])
    assert not is_signed_in(enter("cy", []), server)
    assert not is_signed_in(first, server)
    assert user(server, "cy").items() >= {"role": "viewer", "groups": []}.items()
    assert is_signed_in(enter("cy", ["staff"]), server)


def test_a_local_account_is_taken_over_only_when_an_admin_links_it(server, enter, new_page):
    refused = enter("Finance-1", ["approvers"], "u-17")
    expect(refused.get_by_text("link it to your id, which is u-17")).to_be_visible()
    server.add_user("boss", "admin")
    admin = new_page(server, "boss")
    admin.goto(f"{server.url}/people/finance-1/")
    admin.get_by_label("Their id at the provider").fill("u-17")
    admin.get_by_role("button", name="Link the account").click()
    expect(admin.get_by_text("finance-1 uses single sign-on")).to_be_visible()
    assert_accessible(admin)
    server.call("finance-1", "GET", "/tools", status=401)
    assert is_signed_in(enter("Finance-1", ["approvers"], "u-17"), server)
    assert user(server, "finance-1")["groups"] == []


def test_a_denied_or_replayed_sign_in_lets_nobody_in(server, enter):
    page = enter("dee", ["owners"], button="Deny")
    expect(page.get_by_text("cancelled or denied")).to_be_visible()
    assert page.goto(f"{server.url}/accounts/sso/callback/?code=a&state=b").status == 400
    assert not is_signed_in(page, server)


@pytest.mark.parametrize("elsewhere", ["//elsewhere.test/", "https://elsewhere.test/", "logout", "/\\elsewhere.test"])
def test_the_way_back_stays_on_this_site(server, issuer, elsewhere):
    httpx.put(f"{issuer}/users/fay", json={"preferred_username": "fay", "groups": ["staff"]}, trust_env=False)
    with httpx.Client(trust_env=False) as browser:
        departure = browser.get(f"{server.url}/accounts/sso/", params={"next": elsewhere}).headers["Location"]
        arrival = browser.get(browser.post(departure, data={"sub": "fay"}).headers["Location"])
    assert "code_challenge_method=S256" in departure
    assert arrival.headers["Location"] == "/"
    assert int(arrival.headers["Set-Cookie"].rpartition("Max-Age=")[2].partition(";")[0]) <= 8 * 3600


@pytest.mark.parametrize("forged", ["nonce", "code"])
def test_an_answer_that_is_not_for_this_sign_in_lets_nobody_in(server, issuer, forged):
    httpx.put(f"{issuer}/users/gil", json={"preferred_username": "gil", "groups": ["staff"]}, trust_env=False)
    with httpx.Client(trust_env=False) as browser:
        departure = browser.get(f"{server.url}/accounts/sso/").headers["Location"].replace(f"{forged}=", f"{forged}=x")
        back = browser.post(departure, data={"sub": "gil"}).headers["Location"].replace(f"{forged}=", f"{forged}=x")
        assert browser.get(back).status_code == 502
    assert user(server, "gil") is None


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_client_may_be_registered_for_either_way_of_showing_its_secret(new_server, issuer, method):
    server = new_server()
    registration = {"redirect_uris": [f"{server.url}/accounts/sso/callback/"], "token_endpoint_auth_method": method}
    client = httpx.post(f"{issuer}/oauth2/clients", json=registration, trust_env=False).json()
    server.env |= variables(issuer)
    server.env |= {f"PLANGATE_OIDC_{name.upper()}": client[name] for name in ("client_id", "client_secret")}
    server.start()
    httpx.put(f"{issuer}/users/hal", json={"preferred_username": "hal", "groups": ["staff"]}, trust_env=False)
    with httpx.Client(trust_env=False) as browser:
        departure = browser.get(f"{server.url}/accounts/sso/").headers["Location"]
        browser.get(browser.post(departure, data={"sub": "hal"}).headers["Location"])
        assert browser.get(f"{server.url}/plans/").status_code == 200


@pytest.mark.parametrize("words", ["check --fail-level DEBUG", "makemigrations --check", "dumpdata"])
def test_djangos_commands_do_not_miss_allauths_tables(server, words):
    done = subprocess.run([sys.executable, "manage.py", *words.split()], env=server.env, cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
