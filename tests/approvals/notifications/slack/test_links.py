import json

import pytest

from approvals.notifications.slack.models import SlackLink
from ledger.models import Event
from tests.approvals.notifications.slack.support import said
from tests.support.pages import words


def linked():
    return dict(SlackLink.objects.values_list("person__name", "member"))


def recorded():
    events = Event.objects.filter(type__startswith="slack.").order_by("seq")
    rows = events.values_list("type", "actor", "stored__text")
    return [(type, actor, json.loads(text)["name"], json.loads(text)["member"]) for type, actor, text in rows]


def confirm(browser, member):
    return words(browser.post("/accounts/slack/confirm/", {"member": member}, follow=True))


def test_a_code_links_nothing_until_its_browser_confirms_the_account_that_sent_it(api, slack, deliver, get_code):
    browser = api.signed_in("finance-1")
    command = slack.command("U1", get_code(browser).lower())
    for attempt in range(2):
        assert "count as finance-1" in said(deliver(command, attempt))
    assert "@slack.u1" in words(browser.get("/accounts/slack/"))
    for other in ("finance-1", "finance-2"):
        assert "nothing was linked" in confirm(api.signed_in(other), "U1")
    assert linked() == {}
    assert "finance-1 linked the Slack account @slack.u1" in confirm(browser, "U1")
    assert recorded() == [("slack.linked", "finance-1", "finance-1", "U1")]
    assert "wrong, or has expired" in said(deliver(command))


@pytest.mark.parametrize(
    ("senders", "confirmed"), [([], ""), (["U6"], "U1"), (["U6", "U1"], "U1"), (["U6", "U1"], "U6")]
)
def test_a_code_that_someone_else_got_hold_of_links_nobody(api, slack, deliver, get_code, senders, confirmed):
    browser = api.signed_in("finance-1")
    code = get_code(browser)
    for member in senders:
        deliver(slack.command(member, code))
    assert "nothing was linked" in confirm(browser, confirmed)
    assert linked() == {}


def test_a_code_works_only_in_time_and_in_the_workspace(api, slack, deliver, get_code):
    browser = api.signed_in("finance-1")
    code = get_code(browser)
    assert "Only members of the workspace" in said(deliver(slack.command("U1", code, workspace="T0PARTNER")))
    assert "link your account" in said(deliver(slack.command("U1", "")))
    api.wait(601)
    assert "expired" in said(deliver(slack.command("U1", code)))
    assert "Your code has expired" in words(browser.get("/accounts/slack/"))


def test_a_slack_account_is_one_persons(api, slack, deliver, get_code, link):
    early = api.signed_in("reviewer")
    deliver(slack.command("U1", get_code(early)))
    link("finance-1", "U1")
    assert "linked to someone else" in confirm(early, "U1")
    assert "linked to someone else" in said(deliver(slack.command("U1", get_code(api.signed_in("finance-2")))))
    link("finance-1", "U2")
    assert linked() == {"finance-1": "U2"}
    assert [type for type, *_ in recorded()] == ["slack.linked", "slack.unlinked", "slack.linked"]


def test_unlinking(api, slack, deliver, link):
    for number, name in enumerate(("finance-1", "finance-2", "reviewer"), 1):
        link(name, f"U{number}")
    assert api.signed_in("finance-1").post("/people/reviewer/slack/unlink/").status_code == 403
    assert "@slack.u3" in words(api.signed_in("admin").get("/people/reviewer/"))
    api.signed_in("finance-1").post("/accounts/slack/unlink/")
    deliver(slack.command("U2", "unlink"))
    api.signed_in("admin").post("/people/reviewer/slack/unlink/")
    assert linked() == {}
    assert recorded()[3:] == [
        ("slack.unlinked", "finance-1", "finance-1", "U1"),
        ("slack.unlinked", "finance-2", "finance-2", "U2"),
        ("slack.unlinked", "admin", "reviewer", "U3"),
    ]


def test_a_viewer_has_nothing_to_link(api, slack):
    browser = api.signed_in("viewer")
    assert "Slack" not in words(browser.get("/accounts/"))
    assert browser.post("/accounts/slack/").status_code == 403


def test_without_slack_no_page_speaks_of_it(api):
    browser = api.signed_in("finance-1")
    assert "Slack" not in words(browser.get("/accounts/"))
    assert browser.post("/accounts/slack/").status_code == 404
