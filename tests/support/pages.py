"""Reading a page as a person does, and posting its forms as a browser would."""

import re
from html import unescape
from html.parser import HTMLParser

from django.utils.html import strip_tags

from tests.support.api import pay

QUORUM = [{"id": "large", "tool": "pay", "when": "args.amount > 100", "require": {"group": "finance", "quorum": 2}}]


def words(response):
    return " ".join(unescape(strip_tags(response.text.replace("</t", " </t").replace("</d", " </d"))).split())


def page_of(gate, tail=""):
    return f"/gates/{gate['id']}/{tail}"


def listed(response, tab):
    """The gates in one of the inbox's lists."""
    return [int(pk) for pk in re.findall(rf'id="{tab}-(\d+)"', response.text)]


def payment(api, amount=5, who="agent", **fields):
    plan = api.submit([pay("pay", amount, **fields)], who)
    return plan, plan.gate("pay")


def post(client, gate, decision="approve", **fields):
    return client.post(page_of(gate, "decide/"), {"decision": decision, "digest": gate["digest"], **fields})


class Fields(HTMLParser):
    """What a browser would send for a page's fields, untouched."""

    def __init__(self, response):
        super().__init__()
        self.values, self._open = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "input" and "name" in attrs and attrs.get("type") != "checkbox":
            self.values[attrs["name"]] = attrs.get("value", "")
        elif tag in ("textarea", "select"):
            self._open = tag, attrs["name"]
        elif tag == "option" and "selected" in attrs:
            self.values[self._open[1]] = attrs["value"]

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None
