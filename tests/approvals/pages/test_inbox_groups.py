"""Similar calls of one agent are one row of the Inbox, which leads to their table."""

import re
from html import unescape

from tests.support.pages import QUORUM, Fields, listed, payment, words


def lone_calls(api, *amounts, who="agent", **args):
    bodies = (
        {"call_id": f"{n} {args}", "tool": "pay", "args": {"amount": each, **args}} for n, each in enumerate(amounts)
    )
    return [api.call(who, "POST", "/calls", body)["gate"]["id"] for body in bodies]


def group_link(inbox):
    (link,) = re.findall(r'id="\w+-group-\d+" href="([^"]+)"', inbox.text)
    return unescape(link)


def test_single_calls_are_one_row_with_their_sum_and_odd_one_and_are_cleared_in_one_table(api):
    *usual, odd = lone_calls(api, *[4.99] * 7, 499)
    api.add_user("other", "agent")
    _, alone = payment(api, 4.99, "other")
    client = api.signed_in("reviewer")
    inbox = client.get("/")
    assert listed(inbox, "mine") == [alone["id"]]
    assert "8 calls to pay In 8 plans · Total amount 533.93 USD 1 odd Pay 499.00 USD" in words(inbox)
    assert len(listed(client.get("/?q=499.00"), "mine")) == 1

    table = client.get(group_link(inbox))
    assert "1 is unlike the rest" in words(table)
    action = unescape(re.search(r'id="ticked" method="post" action="([^"]+)"', table.text)[1])
    after = client.post(action, Fields(table).values | {"gate": [*usual, alone["id"]]}, follow=True)
    assert "Approved 7 of the 8" in words(after)
    assert sorted(listed(client.get("/"), "mine")) == [odd, alone["id"]]


def test_currencies_are_added_up_apart(api):
    lone_calls(api, 1, 2)
    lone_calls(api, 3, 4, currency="JPY")
    assert "Total amount 3 USD · Total amount 7 JPY" in words(api.signed_in("reviewer").get("/"))


def test_a_group_holds_only_what_its_tab_lists_and_no_call_with_a_warning(api):
    api.apply_policy(rules=QUORUM)
    lone_calls(api, 1, 2, 3, 4, 200)
    plan, held = payment(api)
    plan.post("/pause", who="admin")
    client = api.signed_in("reviewer")
    mine, everyones = client.get("/"), client.get("/?tab=open")
    assert listed(mine, "mine") == [held["id"]]
    assert "4 calls by agent to pay wait" in words(client.get(group_link(mine)))
    assert "5 calls by agent to pay wait" in words(client.get(group_link(everyones)))
