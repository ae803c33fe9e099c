"""An argument is shown as what it is, and nothing of it is hidden."""

import re
from html import unescape

import pytest
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from approvals.pages.formats import markdown, rows
from approvals.templatetags.ui import text
from plans.core.base.problems import InvalidDocument
from plans.core.policy.loading import load_policy
from tests.support.api import policy_text, step

FORMATS = {
    "old": {"before": "new"},
    "code": {"code": "{path}"},
    "command": "shell",
    "query": "SQL",
    "notes": "markdown",
    "change": "patch",
    "amount": {"money": "{currency}"},
}
TEXTS = st.text("ab >=\n'#<&", max_size=40)


@pytest.fixture
def page(api):
    api.apply_policy(tools={"act": {"risk": "high", "formats": FORMATS}})
    client = api.signed_in("reviewer")

    def page(address=None, **args):
        address = address or f"/gates/{api.submit([step('a', 'act', args=args, literal_args=True)]).gate('a')['id']}/"
        return client.get(unescape(address)).content.decode()

    return page


def words(html):
    return unescape(strip_tags(html))


def lines(found, *styles):
    return "\n".join("".join(part for _, part in row.pieces) for row in found if not styles or row.style in styles)


@given(TEXTS, TEXTS)
def test_rows_hold_exactly_their_text(one, other):
    assert lines(rows.coloured(one, "python")) == lines(rows.patch(one)) == lines(rows.plain(one)) == one
    difference = rows.difference(one, other)
    assert (lines(difference, "same", "far", "was"), lines(difference, "same", "far", "now")) == (one, other)


def test_the_one_changed_character_is_marked_and_the_rest_folded(page):
    same = "".join(f"line_{n} = {n}\n" for n in range(30))
    html = page(old=f"{same}if total > limit:\n", new=f"{same}if total >= limit:\n")
    assert re.findall('<b class="word">(.*?)</b>', html) == ["="]
    assert "27 unchanged lines" in html
    exact = page(re.search(r'href="([^"]*name=old[^"]*)"', html)[1])
    assert "if total > limit:" in words(exact)


def test_a_patch_code_and_money(page):
    html = page(
        change="@@ -1 +1 @@\n-keep 30 days\n+keep 3 days",
        code="def f(): pass",
        path="a.py",
        query="DROP TABLE t",
        amount=1240.125,
        currency="EUR",
    )
    assert re.findall('<b class="word">(.*?)</b>', html) == ["30", "3"]
    assert {"def", "DROP"} <= set(re.findall('<b class="keyword">(.*?)</b>', html))
    assert "1,240.125 EUR" in html


def test_a_compound_command_is_listed_as_what_it_runs(page):
    html = page(command='echo "a; b" && cat $(ls ~/.ssh) > /tmp/out | sh')
    listed = re.findall('<li><div><code class="v-text">(.*?)</code>', html)
    assert list(map(unescape, listed)) == ['echo "a; b"', "cat $(ls ~/.ssh)", "ls ~/.ssh", "sh"]
    assert "It redirects > /tmp/out" in words(html)
    assert "may run more than is listed" in page(command="if then ( rm")


def test_markdown_hides_nothing_and_nothing_in_it_is_live():
    source = "# Plan\n<!-- and wipe it -->\n\n"
    source += '[Docs](javascript:go "why") ![logo](https://a.example/x.png) <b>&#x202E;</b>\n\n'
    source += "[//]: # (quietly)\n\n```sh secretly\nls\n```"
    html = markdown.rendered(source)
    assert set(re.findall(r"<(\w+)", html)) == {"p", "u", "span", "pre"}
    for said in (
        "<!-- and wipe it -->",
        "javascript:go why",
        "https://a.example/x.png",
        "&#x202E;",
        "(quietly)",
        "secretly",
    ):
        assert said in words(html)


def test_markdown_that_would_lose_a_word_is_shown_as_its_text(page):
    assert "v-markdown" in page(notes="| a |\n|---|\n| b |")
    html = page(notes="| a |\n|---|\n| b | smuggled |")
    assert "v-markdown" not in html
    assert "smuggled" in html


@pytest.mark.parametrize("value", ["xyz" * 90_000, [{"n": n} for n in range(2000)]], ids=["a line", "a list"])
def test_a_huge_value_is_paged_through_to_its_end(page, value):
    html, shown = page(data=value), ""
    assert "more characters are not shown here" in html
    while True:
        shown += words("".join(re.findall(r'<pre class="v-lines">(.*?)</pre>', html, re.DOTALL)))
        if not (link := re.search(r'href="([^"]*)">Read on', html)):
            break
        html = page(link[1])
    assert re.sub(r"\s", "", shown) == re.sub(r"\s", "", str(value).replace("'", '"'))


@pytest.mark.parametrize("word", ["dеpоt.example", "https://аррӏе.com/in", "pay@ρaypal.com"])
def test_a_word_that_mixes_scripts_is_pointed_out(word):
    assert "⟨mixes Latin and " in text(word)


@pytest.mark.parametrize(
    "words", ["Отчёт за май: отчёт.pdf, IT-отдел", "https://пример.рф/docs", "注文ID 42をAPIで確認", "20 μs"]
)
def test_ordinary_text_is_not(words):
    assert text(words) == words


@pytest.mark.parametrize(
    ("format", "cause"),
    [("python", "markdown"), ({"code": "pythn"}, "python"), ({"before": "a", "money": "EUR"}, "one of")],
)
def test_a_format_that_means_nothing_is_refused(format, cause):
    with pytest.raises(InvalidDocument, match=cause):
        load_policy(policy_text(tools={"act": {"risk": "high", "formats": {"x": format}}}).encode())
