import re

import pytest

from tests.support.api import pay
from tests.support.evidence import ORDER, TOOLS, Talk, user
from tests.support.pages import page_of, words


def test_the_gate_says_what_was_asked_and_what_the_amount_is_the_price_of(api, talk):
    page = words(api.signed_in("reviewer").get(page_of(talk.kettle())))
    assert "The kettle leaks. <b>I keep the rest.</b>" in page
    assert re.search(r"price of Espresso machine ?, in get_order", page)
    assert (page.count("Found nowhere"), "Written by the agent" in page) == (1, False)


@pytest.mark.parametrize(
    ("field", "said"), [("item", "price of Espresso machine"), ("ware", "ware Espresso machine")], ids=["named", "not"]
)
def test_a_value_in_a_row_is_shown_with_that_row(api, talk, field, said):
    lines = [{field: "Kettle", "price": 89}, {field: "Espresso machine", "price": 285}]
    talk.make("get_order", {}, {"order_id": "W1042", "lines": lines})
    assert said in words(api.signed_in("reviewer").get(page_of(talk.ask("refund", {"amount": 285})["gate"])))


def test_it_shows_less_where_there_is_less(api):
    page = words(api.signed_in("reviewer").get(page_of(api.submit([pay("p")]).gate("p"))))
    assert not re.search("What was said|Found nowhere|Other calls with|Before and after|whole conversation", page)


def test_before_and_after_and_whose_word_it_is(api, talk):
    talk.make("get_order", {"order_id": "W1042"}, ORDER)
    gate = talk.ask("move", {"order_id": "W1042", "address": "9 Oak Lane"})["gate"]
    page = words(api.signed_in("reviewer").get(page_of(gate)))
    assert re.search(r"Before and after\W*address\W*As it was read\W*1 Elm Street\W*In this call\W*9 Oak Lane", page)
    assert "as the agent read it" in page


def test_other_calls_about_the_same_thing_follow_teams(api):
    api.add_user("other", "agent")
    api.apply_policy(tools=TOOLS, agents={"other": {"seen_by": ["finance"]}})
    Talk(api).make("write", {"orderId": 1042, "amount": 47.35})
    Talk(api).make("write", {"order_id": 1043, "amount": 11.11})
    Talk(api).make("read", {"order_id": 1042, "amount": 22.22})
    Talk(api, "other").make("write", {"order_id": "1042", "amount": 33.33})
    gate = Talk(api).ask("refund", {"order_id": 1042.0})["gate"]
    seen = {
        who: re.findall(r"\d\d\.\d\d", words(api.signed_in(who).get(page_of(gate)))) for who in ("viewer", "finance-1")
    }
    assert seen == {"viewer": ["47.35"], "finance-1": ["33.33", "47.35"]}


def test_a_tool_names_what_its_calls_are_about(api):
    api.apply_policy(
        tools={"send": {"risk": "write", "about": "args.to"}, "bill": {"risk": "high", "about": "args.who"}}
    )
    Talk(api).make("send", {"to": "ada@example.com", "text": "Welcome"})
    gate = Talk(api).ask("bill", {"who": "Ada@example.com"})["gate"]
    assert "Welcome" in words(api.signed_in("viewer").get(page_of(gate)))


def test_a_runs_page_interleaves_and_its_graph_joins_calls(api, talk):
    talk.kettle()
    talk.say(user("Is it done?"))
    browser = api.signed_in("viewer")
    for address in (f"/plans/{talk.id}/", f"/plans/{talk.id}/conversation/"):
        assert re.search("kettle leaks.*Call get_order.*Call refund.*Is it done", words(browser.get(address)))
    assert browser.get(f"/plans/{talk.id}/?version=3").text.count('class="edge source') == 2  # one is the legend's
