"""To mend a failure here, see Translation in docs/architecture.md."""

import re
import shutil
from collections import Counter

import polib
import pytest
from django.conf import settings
from django.template.base import Lexer, TokenType

from plans.core.policy.document import LANGUAGES
from tests.translation import catalogs
from tests.translation.catalogs import FOLDER, KEYWORDS, ROOT, catalog, key, translation_of
from tests.translation.support import CHINESE, Prose

PARAMETER = re.compile(r"%\(\w+\)s|%%|(?<!\{)\{\w+[^{}]*\}|</?\w+[^>]*>")


@pytest.fixture(scope="module")
def marked():
    if not shutil.which("xgettext"):
        pytest.skip("Install gettext: apt install gettext")
    return catalogs.marked()


@pytest.mark.parametrize("domain", KEYWORDS)
def test_the_catalog_has_what_is_marked_and_nothing_else(marked, domain):
    wanted, present = {key(entry) for entry in marked[domain]}, {key(entry) for entry in catalog(domain)}
    assert {"missing": wanted - present, "stale": present - wanted} == {"missing": set(), "stale": set()}


@pytest.mark.parametrize("domain", KEYWORDS)
def test_every_entry_is_translated(domain):
    assert [
        entry.msgid for entry in catalog(domain) if entry.fuzzy or entry.obsolete or not translation_of(entry)
    ] == []


@pytest.mark.parametrize("domain", KEYWORDS)
def test_a_translation_has_the_parameters_and_the_markup_of_its_source(domain):
    def differs(entry):
        source, words = entry.msgid_plural or entry.msgid, translation_of(entry)
        has_new_quotes = any(words.count(each) > source.count(each) for each in "\"'")  # which would end an attribute
        return Counter(PARAMETER.findall(source)) != Counter(PARAMETER.findall(words)) or has_new_quotes

    assert [entry.msgid for entry in catalog(domain) if differs(entry)] == []


@pytest.mark.parametrize("domain", KEYWORDS)
def test_the_compiled_catalog_is_that_of_its_source(domain):
    compiled = polib.mofile(FOLDER / f"{domain}.mo")
    assert {key(each): translation_of(each) for each in compiled} == {
        key(each): translation_of(each) for each in catalog(domain)
    }


def test_chinese_sentences_have_full_width_punctuation():
    entries = [translation_of(entry) for domain in KEYWORDS for entry in catalog(domain)]
    assert [words for words in entries if re.search(f"{CHINESE.pattern}[,;:?!]|[\u4e00-\u9fff][.(]", words)] == []


def test_a_channel_can_have_each_language_that_a_person_can():
    assert set(LANGUAGES.values()) == set(dict(settings.LANGUAGES))


def unmarked(source):
    """The words of a template that are outside every translation tag, whichever branch they are in."""
    source = re.sub(r"\{% capture as href.*?\{% endcapture %\}", "", source)
    html, is_inside = "", False
    for token in Lexer(source).tokenize():
        tag = token.contents.partition(" ")[0] if token.token_type == TokenType.BLOCK else ""
        if tag in ("blocktranslate", "comment", "endblocktranslate", "endcomment"):
            is_inside = not tag.startswith("end")
        html += token.contents if token.token_type == TokenType.TEXT and not is_inside else " "
    return {word for text in Prose(html).texts for word in re.findall("[A-Za-z]{2,}", text)}


def test_no_template_has_words_that_are_not_marked():
    # Names, and what is no prose: an attribute, a class, and the first key of a plan.
    literal = {"Plangate", "JSON", "Slack", "formnovalidate", "app", "goal"}
    found = {str(path): unmarked(path.read_text()) - literal for path in (ROOT / "templates").rglob("*.html")}
    assert {name: words for name, words in found.items() if words} == {}
    assert unmarked('<a title="Open">{% if a %}{% translate "Yes" %}{% else %}No{% endif %}</a>') == {"Open", "No"}
