from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plans.core.base import json_schema, sandbox
from plans.core.cel import interpreter, loops
from plans.core.cel.expressions import evaluate
from plans.core.plan import rules
from plans.core.plan.rules import Rule


def issues(check, output, **fields):
    return rules.issues([Rule(id="r", check=check, **fields)], {"output": output})


@pytest.mark.parametrize("n", [4200, 4200.0])
@pytest.mark.parametrize(
    "check",
    [
        "output == 4200 && output == 4200.0",
        "output + 0.5 > 4200",
        "output * 0.1 == 420",
        "output / 8400 == 0.5",
        "output % 100 == 0",
        "output in [4200] && -output < 0",
        "[1, 2].map(x, x * output).exists_one(x, x == 8400)",
        "size([1, 2]) / 4 + output == 4200.5",
    ],
)
def test_whole_numbers_behave_alike_however_they_are_written(check, n):
    assert issues(check, n) == []


@pytest.mark.parametrize(
    "check",
    [
        "0.1 + 0.2 == 0.3",
        "'a' + 'b' == 'ab' && [1] + [2] == [1, 2]",
        "timestamp('2030-01-02T00:00:00Z') - duration('24h') == timestamp('2030-01-01T00:00:00Z')",
        "output.huge > 1e29",
        "output.text.endsWith('b')",
    ],
)
def test_values_keep_their_meaning(check):
    assert issues(check, {"huge": 10**30, "text": "a\0b"}) == []


@pytest.mark.parametrize(
    "check", ["output.absent", "output.text", "output.n", "output.text > 1", "1 / (output.n - 1) > 0"]
)
def test_only_true_passes(check):
    (issue,) = issues(check, {"text": "true", "n": 1})
    assert "error" in issue["observed"]


def test_each_failing_item_is_reported_with_what_was_seen():
    found = issues("item.days <= 3", [{"days": 2}, {"days": 9}, {}], each="output")
    assert [issue["item"] for issue in found] == [{"days": 9}, {}]
    assert found[0]["observed"] == {"item.days": 9}
    assert issues("true", {"not": "a list"}, each="output")


def test_an_expression_that_would_exhaust_the_machine_is_an_error():
    (value,) = evaluate(["['aaaaaaaa']" + ".map(a, a + a)" * 29], {})
    assert isinstance(value, interpreter.Error)
    assert evaluate(["1 + 1"], {}) == [2]


def test_a_schema_that_would_exhaust_the_machine_is_stopped():
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    schema = {"$defs": {**levels, "d60": {"type": "integer"}}, "$ref": "#/$defs/d0"}
    with pytest.raises(sandbox.LimitExceeded):
        sandbox.run(json_schema.violations, schema, 1, seconds=0.3)


def test_a_schema_fetches_nothing(outside):
    assert "disabled" in json_schema.complaint({"$ref": outside.url("/schema")})


def test_defaults_are_filled_at_every_depth_and_replace_nothing():
    line = {"properties": {"count": {"default": 1}}}
    schema = {
        "properties": {"note": {"default": "-"}, "lines": {"items": {"$ref": "#/$defs/line"}}},
        "$defs": {"line": line},
    }
    filled = json_schema.with_defaults(schema, {"note": None, "lines": [{}, {"count": 0}]})
    assert filled == {"note": None, "lines": [{"count": 1}, {"count": 0}]}


@pytest.mark.parametrize(
    ("check", "count"),
    [
        ("output.all(a, output.exists_one(b, a == b))", 150),
        ("output.all(a, a >= 0) && output.exists(a, a == 11999) && !output.exists_one(a, a % 11000 == 0)", 12_000),
        ("output.map(a, a * 2).filter(a, a > 5).size() == 11997", 12_000),
        ("[1, 2].map(x, output.filter(a, a < x)) == [[0], [0, 1]]", 12_000),
        ("[0, 1].exists_one(x, output.exists(a, a == 11999 + x))", 12_000),
        ("!output.all(a, 1 / a > 0 && a < 11999)", 12_000),
        ("output.map(a, duration('1s')).size() == 300", 300),
    ],
)
def test_only_time_limits_a_loop(check, count):
    assert issues(check, list(range(count))) == []


def test_an_error_in_a_long_loop_is_not_lost():
    (issue,) = issues("output.all(a, a != 0 || 1 / a > 0)", list(range(12_000)))
    assert "division by zero" in issue["observed"]["error"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1, 2, 2.5, "a", None, [1]]), max_size=7),
    st.sampled_from(["all", "exists", "exists_one", "map", "filter"]),
    st.sampled_from(["a > 1", "a != 0", "output.exists(b, b > a)", "{'k': [a].all(a, a == 1)}.k"]),
)
def test_a_loop_in_slices_gives_what_it_gives_whole(items, macro, body):
    expression, data = f"output.{macro}(a, {body})", {"output": items}
    with mock.patch.multiple(loops, SHORT_SLICE=2, LONG_SLICE=2):
        sliced = loops.evaluate(interpreter._environment(interpreter.VARIABLES), interpreter._parsed(expression), data)
    whole = interpreter._program(expression).eval(data=data)
    assert sliced.type().name() == whole.type().name()
    assert whole.type().name() == "ERROR" or sliced.plain_value() == whole.plain_value()


def test_a_default_that_does_not_fit_its_own_schema_is_left_out():
    line = {"properties": {"limit": {"type": "integer", "default": None}, "note": {"default": None}}}
    schema = {"properties": {"lines": {"items": line}}}
    filled = json_schema.with_defaults(schema, {"lines": [{"limit": None}, *[{}] * 60]})
    assert filled == {"lines": [{"limit": None, "note": None}, *[{"note": None}] * 60]}


def test_a_pattern_can_look_ahead():
    schema = {"pattern": r"^(?!\.)(?!.*\.\.)[\w.+-]+@[\w.-]+$"}
    assert [bool(json_schema.violations(schema, to)) for to in ("ada@example.com", "a..b@example.com")] == [False, True]
    assert sandbox.run(json_schema.violations, schema, ".ada@example.com")
    assert json_schema.violations({"pattern": r"^(a|a(?=a))+\1$"}, "a" * 60 + "b")
