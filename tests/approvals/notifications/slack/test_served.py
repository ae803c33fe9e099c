"""A real server and Slack's own library, against the stand-in, with a browser to link an account."""

import subprocess
import sys

import pytest
import yaml
from playwright.sync_api import expect

from tests.approvals.notifications.slack.support import policy, said
from tests.plangate.backup.support import unused
from tests.support.browser import PHONE, assert_accessible
from tests.support.docs import blocks
from tests.support.pages import payment
from tests.support.services import until
from tests.support.slack import APP_TOKEN, BOT_TOKEN, Slack

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.fixture(scope="module")
def slack():
    with Slack() as slack:
        yield slack
    assert slack.faults == []


@pytest.fixture(scope="module")
def server(new_server, slack):
    server = new_server(env=slack.env).populate()
    server.apply_policy(**policy())
    server.add_user("operator", "admin")
    return server


@pytest.fixture
def link(server, slack, new_page):
    def link(name, member):
        page = new_page(server, name, viewport=PHONE)
        page.goto(f"{server.url}/accounts/")
        page.get_by_role("button", name="Link a Slack account").click()
        command = page.locator(".copyable pre").inner_text()
        assert_accessible(page)
        assert f"count as {name}" in said(slack.deliver(slack.command(member, command.removeprefix("/plangate "))))
        page.get_by_role("link", name="I have sent it").click()
        expect(page.locator("dl.terms")).to_contain_text(member)
        assert_accessible(page)
        page.get_by_role("button", name="It is mine").click()
        expect(page.get_by_role("button", name="Unlink")).to_be_visible()
        assert_accessible(page)

    yield link
    slack.deliver(slack.command("U1", "unlink"))


@pytest.fixture
def settle(server, new_page):
    """Waits until the last message is on record as sent. If not, the next server would wait out its lease."""
    page = new_page(server, "operator")
    return lambda: until(lambda: "Delivered" in page.request.get(f"{server.url}/notifications/").text())


def posted(server, slack):
    plan, gate = payment(server)
    return plan, gate, until(lambda: slack.about(gate))


def connects_anew(slack, cause):
    before = list(slack.sockets)
    cause()
    until(lambda: slack.sockets and not set(slack.sockets) & set(before), 60)


def test_deciding_through_a_refresh_a_cut_and_a_restart(server, slack, link, settle):
    link("finance-1", "U1")
    asked = [payment(server) for _ in range(3)]
    first, second, third = (until(lambda gate=gate: slack.about(gate)) for _, gate in asked)

    connects_anew(slack, slack.refresh)
    slack.deliver(slack.press(first, "Approve", "U1"))
    until(lambda: asked[0][0].claim("pay"))
    connects_anew(slack, slack.cut)
    slack.deliver(slack.press(second, "Reject", "U1"))
    until(lambda: slack.views and not slack.about(asked[0][1]).buttons)
    settle()

    # The form outlives the server, and the server starts while Slack does not answer.
    server.kill()
    slack.answering.clear()
    server.start()
    asked[2][0].decide(asked[2][1], who="finance-2")
    asked[2][0].run("pay")
    slack.is_down = True
    slack.answering.set()
    until(lambda: "Slack cannot be connected to" in server.log)
    slack.is_down = False
    slack.deliver(slack.submission("U1", "Wrong account"))

    outcomes = ["Approved by finance-1", "Rejected by finance-1", "Approved by finance-2"]
    until(lambda: [slack.about(gate).text.splitlines()[0] for _, gate in asked] == outcomes, 90)
    slack.deliver(slack.press(third, "Approve", "U1"))
    until(lambda: "already approved by finance-2" in slack.private[-1].text)
    server.cli("verify")
    assert BOT_TOKEN not in server.log
    assert APP_TOKEN not in server.log


def test_one_press_that_reaches_two_servers_decides_once(server, slack, link):
    link("finance-1", "U1")
    twin = server.twin()
    try:
        twin.start()
        until(lambda: len(slack.sockets) == 2)
        plan, gate, message = posted(server, slack)
        slack.private.clear()
        pressed = slack.press(message, "Approve", "U1")
        for attempt in range(4):
            slack.deliver(pressed, attempt, to=attempt % 2)
        until(lambda: len(slack.private) == 4)
        assert {each.text for each in slack.private} == {f"You approved gate {gate['id']}."}
        assert len(plan.events("gate.decided")) == 1
        until(lambda: not slack.about(gate).buttons)
    finally:
        twin.kill()
    until(lambda: len(slack.sockets) == 1)


def test_links_and_messages_come_back_from_a_backup(server, slack, link, settle, tmp_path):
    link("finance-1", "U1")
    _, gate, message = posted(server, slack)
    settle()
    server.cli("backup", tmp_path / "backup.zip")
    server.kill()
    until(lambda: not slack.sockets)
    with unused(tmp_path / "restored", env=slack.env) as restored:
        restored.cli("restore", tmp_path / "backup.zip", "--source-stopped")
        restored.start()
        slack.deliver(slack.press(message, "Approve", "U1"))
        until(lambda: slack.about(gate).text.startswith("Approved by finance-1"))
    until(lambda: not slack.sockets)
    server.start()


@pytest.mark.once
@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "Both tokens work, in the workspace Acme"),
        ({"PLANGATE_SLACK_BOT_TOKEN": "xoxb-old"}, "BOT_TOKEN could not be used. Slack answered invalid_auth"),
        ({"PLANGATE_SLACK_APP_TOKEN": "xapp-old"}, "APP_TOKEN could not be used. Slack answered invalid_auth"),
        ({"PLANGATE_SLACK_APP_TOKEN": BOT_TOKEN}, "PLANGATE_SLACK_APP_TOKEN to be a token that starts with xapp-"),
        ({"PLANGATE_SLACK_APP_TOKEN": "", "PLANGATE_SLACK_BOT_TOKEN": ""}, "The policy notifies a Slack channel"),
    ],
)
def test_doctor(server, monkeypatch, env, words):
    monkeypatch.setattr(server, "env", server.env | env)
    found = server.cli("doctor", status=1 if env else 0).stdout
    assert words in found
    assert BOT_TOKEN not in found


@pytest.mark.once
@pytest.mark.parametrize("is_set_up", [True, False])
def test_the_library_is_needed_only_with_the_tokens(slack, tmp_path, is_set_up):
    without = (
        "import sys, django; sys.modules['slack_sdk'] = None; django.setup(); import plangate.urls, approvals.tasks"
    )
    env = {"PLANGATE_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "plangate.settings"}
    env |= slack.env if is_set_up else {}
    done = subprocess.run([sys.executable, "-c", without], env=env, capture_output=True, text=True)
    assert (done.returncode, "plangate[slack]" in done.stderr) == (int(is_set_up), is_set_up)


@pytest.mark.once
def test_the_manifest_asks_for_what_is_used():
    manifest = yaml.safe_load(blocks("guides/notifications#Deciding in Slack", "yaml")[0])
    assert manifest["oauth_config"]["scopes"] == {"bot": ["chat:write", "commands"]}
    assert manifest["features"]["slash_commands"][0]["command"] == "/plangate"
    assert manifest["settings"]["socket_mode_enabled"]
