import json

import pytest

from plans.core.base.parsing import MAX_BYTES, read
from plans.core.base.problems import InvalidDocument

DATA = {"goal": "Zürich", "n": 2**63 + 1, "when": "2030-01-02", "answer": "no"}
YAML = "goal: Zürich\nn: 9223372036854775809\nwhen: 2030-01-02\nanswer: no\n"


@pytest.mark.parametrize("text", [json.dumps(DATA, indent=1), YAML])
@pytest.mark.parametrize(
    "spelling",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\n```json\n{text}\n```\n",
        lambda text: f"```\r\n{text}\r\n```",
    ],
)
def test_spellings_that_mean_the_same(text, spelling):
    assert read(spelling(text).encode()) == DATA


def test_yaml_keys_are_text():
    assert read(b"404: gone\ntrue: 1\n1.10: x") == {"404": "gone", "true": 1, "1.10": "x"}


@pytest.mark.parametrize(
    ("raw", "cause", "line"),
    [
        (b'{"a": 1,\n"b": }', "not JSON", 2),
        (b"a: 1\nb: [1,\nc: }", "not YAML", 3),
        (b'{"a": NaN}', "NaN", None),
        (b'{"a": 1e999}', "Infinity", None),
        (b"a: .nan", "NaN", None),
        (b'{"a": "\\ud800"}', "surrogate", None),
        (b"a: 1\nb: \xff", "UTF-8", 2),
        (b'{"a": 1, "a": 2}', "twice", None),
        (b"a: 1\na: 2", "duplicate", 2),
        (b"a: &x [1]\nb: *x", "aliases", 2),
        (b"a: !!python/object/apply:os.getcwd []", "not YAML", 1),
        (b"a: !!bool maybe", "cannot be read", None),
        (b"a: 1\n---\nb: 2", "single document", 2),
        (b'{"a": ' + b"9" * 5000 + b"}", "cannot be read", None),
    ],
)
def test_what_cannot_be_read_says_why(raw, cause, line):
    with pytest.raises(InvalidDocument, match=cause) as refusal:
        read(raw)
    assert [(problem.code, problem.line) for problem in refusal.value.problems] == [("syntax", line)]


@pytest.mark.parametrize("syntax", ["json", "yaml"])
def test_nesting_is_limited(syntax):
    assert read(b"[" * 64 + b"]" * 64, syntax)
    for depth in (65, 500_000):
        with pytest.raises(InvalidDocument, match="nest"):
            read(b"[" * depth + b"]" * depth, syntax)


def test_size_is_limited():
    with pytest.raises(InvalidDocument, match="larger"):
        read(b" " * (MAX_BYTES + 1))
