import pytest
from hypothesis import given
from hypothesis import strategies as st

from plans.core.base.references import BadReference, escaped, follow, substitute

FACTS = {"n": 4.5, "no": None, "a.b": 1, "unit price": 2, "rows": [{"id": 1}, {"id": 2}], "trap": "${facts.n}"}


def bind(value, facts=FACTS):
    return substitute(value, ("facts",), lambda reference: follow(reference, facts, reference.path))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${facts.n}", 4.5),
        ("${facts.no}", None),
        ("n=${facts.n}, ${facts.rows[0]}", 'n=4.5, {"id":1}'),
        ('${facts["a.b"]}', 1),
        ("${facts.unit price}", 2),
        ("${facts.rows[*].id}", [1, 2]),
        ("${facts.trap}", "${facts.n}"),
        ("$${facts.n} ${HOME} ${factsheet.n}", "${facts.n} ${HOME} ${factsheet.n}"),
        ("", ""),
    ],
)
def test_a_reference_is_a_path(text, value):
    assert bind({"x": [text]}) == {"x": [value]}


@pytest.mark.parametrize("text", ["${facts.rows[2]}", "${facts.n.x}", "${facts.n[*]}", "${facts.n + 1}", "${facts.n"])
def test_a_path_that_leads_nowhere_is_an_error(text):
    with pytest.raises(BadReference):
        bind(text)


def test_references_cannot_multiply_a_value_past_the_limit():
    with pytest.raises(BadReference, match="10 MB"):
        bind("${facts.big}" * 1000, {"big": "x" * 2**20})


@given(st.lists(st.sampled_from(["$", "{", "}", "${", "$${", "facts", ".n", " "])).map("".join))
def test_escaped_text_binds_to_itself(text):
    assert bind(escaped(text)) == text
