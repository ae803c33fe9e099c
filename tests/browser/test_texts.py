"""Reviewing a plan in Markdown, in Chromium."""

import pytest
from playwright.sync_api import expect

from plangate.examples.assistant import policy_for
from tests.approvals.pages.test_texts import BETTER, PLAN, comment
from tests.support.browser import PHONE, assert_accessible
from tests.support.hooks import Conversation
from tests.support.pages import page_of

pytestmark = [pytest.mark.slow, pytest.mark.once]


def test_a_plan_is_commented_on_sent_back_and_approved_with_an_allowance(server, new_page, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(policy_for("agent"))
    server.cli("policy", "apply", policy)
    talk, page = Conversation(server), new_page(server, "reviewer", viewport=PHONE)
    talk.propose(PLAN)
    page.goto(server.url + page_of(gate := talk.open_gate()))
    page.get_by_title("Comment on this").nth(2).click()
    page.get_by_label("Your comment on line 4").fill("Keep them")
    comment(server, gate, 5, "Use a branch")
    expect(page.locator(".passage").last).to_contain_text("Use a branch")
    page.reload()
    expect(page.get_by_label("Your comment on line 4")).to_have_value("Keep them")
    assert_accessible(page)
    page.get_by_role("button", name="Save the comment").click()
    expect(page.locator(".passage-comment").first).to_contain_text("Keep them")
    expect(page.get_by_label("Your comment on line 4")).to_have_value("")
    page.get_by_role("button", name="Request changes").click()
    expect(page.locator("body")).to_contain_text("Asked for changes")
    assert talk.propose(PLAN)["message"].count("Keep them") == 1

    talk.propose(BETTER)
    page.goto(server.url + page_of(talk.open_gate()))
    expect(page.locator(".changes")).to_contain_text("Passage not changed")
    page.get_by_text("Also allow its work").click()
    page.get_by_label("under this folder").check()
    assert_accessible(page)
    page.get_by_role("button", name="Approve this plan").click()
    expect(page.get_by_role("heading", name="Files changed")).to_be_visible()
    assert talk.ask("Write", {"file_path": "/project/new.py", "content": ""})["permissionDecision"] == "allow"
    talk.report()
    expect(page.locator("#listing")).to_contain_text("/project/new.py")
    assert_accessible(page)
