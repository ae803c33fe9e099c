import re
from html.parser import HTMLParser

CHINESE = re.compile("[\u3000-\u9fff\uff00-\uffef]")
BROWSER = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}


def in_chinese(api, name):
    """A client for the pages, whose browser asks for Chinese."""
    client = api.signed_in(name)
    client.defaults["HTTP_ACCEPT_LANGUAGE"] = BROWSER["Accept-Language"]
    return client


class Prose(HTMLParser):
    """What a person reads or hears of a page, without its code and data."""

    _LITERAL = frozenset({"code", "kbd", "pre", "script", "style", "textarea"})

    def __init__(self, html):
        super().__init__()
        self.texts, self._skipped = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        is_data = attrs.get("class") in ("v-object", "v-records", "editor") or (tag == "option" and "lang" in attrs)
        if self._skipped[-1:] == [tag] or tag in self._LITERAL or is_data:
            self._skipped.append(tag)
        if "v-secret" not in attrs.get("class", "") and tag != "time":
            spoken = ("aria-label", "data-label", "placeholder", *(() if self._skipped else ("title",)))
            self.texts += [attrs[name] for name in spoken if attrs.get(name)]

    def handle_endtag(self, tag):
        if self._skipped[-1:] == [tag]:
            self._skipped.pop()

    def handle_data(self, data):
        if not self._skipped and data.strip():
            self.texts.append(" ".join(data.split()))
