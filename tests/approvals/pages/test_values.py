import json
import re
from html import unescape

import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags
from hypothesis import given
from hypothesis import strategies as st

from approvals.templatetags.ui import text

WORDS = st.text("abc<>&\"'", min_size=1)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "<b>", '"']), inner),
)


def drawn(value):
    return render_to_string("parts/value.html", {"value": value}).strip()


def words(value):
    return unescape(strip_tags(drawn(value)))


@pytest.mark.parametrize(
    ("one", "other"), [("42", 42), ("null", None), ("true", True), ("[]", []), (1, 1.0), ("", " ")]
)
def test_different_values_read_differently(one, other):
    assert words(one) != words(other)


@pytest.mark.parametrize("code", [0, 0xD, 0xA0, 0xAD, 0x34F, 0x200B, 0x202E, 0x2800, 0x3164, 0xFE0F, 0xE0041, 0xE0100])
def test_a_hidden_character_is_spelt_out(code):
    hidden = f"a{chr(code)}b"
    assert text(hidden) == f"a⟨U+{code:04X}⟩b"
    for value in (hidden, f"{hidden}\nmore", {hidden: 1}, [{hidden: 1}, {hidden: 2}], [[[[[[[hidden]]]]]]]):
        assert chr(code) not in drawn(value)
    assert f"<mark>⟨U+{code:04X}⟩</mark>" in drawn(hidden)


def test_other_scripts_are_left_alone():
    assert text("Größe 注文 שלום 🙂\n\tx") == "Größe 注文 שלום 🙂\n\tx"


@given(VALUES)
def test_every_leaf_is_shown_and_none_becomes_markup(value):
    def leaves(part):
        if isinstance(part, dict | list):
            return [leaf for item in (part.values() if isinstance(part, dict) else part) for leaf in leaves(item)]
        return [part]

    own = {"code", "i", "dl", "dt", "dd", "div", "ol", "li", "pre", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"</?([^\s>]*)", drawn(value))) <= own
    shown = words(value)
    assert all(json.dumps(leaf) in shown or f'"{leaf}"' in shown for leaf in leaves(value))


def test_records_are_a_table_only_if_they_share_their_fields():
    assert "<table>" in drawn([{"sku": "A", "count": 1}, {"count": 2, "sku": "B"}])
    assert "extra" in words([{"sku": "A"}, {"sku": "B", "extra": 1}])


def test_only_a_unified_diff_is_coloured():
    assert '<span class="removed">-old' in drawn("@@ -1 +1 @@\n-old\n+new")
    assert "removed" not in drawn("-- a comment\nSELECT 1")
