"""The gates of an assistant's calls, in Chromium."""

import pytest
from playwright.sync_api import expect

from plangate.examples.assistant import policy_for
from tests.support.browser import PHONE, assert_accessible
from tests.support.hooks import Conversation
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_a_gate_shows_its_folder_and_a_call_made_without_approval_is_acknowledged(server, new_page, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(policy_for("agent"))
    server.cli("policy", "apply", policy)
    talk, page = Conversation(server), new_page(server, "reviewer", viewport=PHONE)
    talk.bash("ls && rm -r cache", cwd="/project/uploads", links={"/project/uploads/cache": ["/var/cache/shop"]})
    page.goto(server.url + page_of(talk.open_gate()))
    expect(page.locator("main")).to_contain_text("/project/uploads/cache leads to /var/cache/shop")
    talk.report()
    page.goto(server.url + page_of(talk.open_gate()))
    expect(page.locator("main")).to_contain_text("It was made while it waited")
    assert_accessible(page)
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("body")).to_contain_text("Acknowledged")
    assert talk.gates() == []
