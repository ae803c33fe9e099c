import pytest

from plans.core import cel, rules, sandbox, schemas
from plans.core.expressions import evaluate
from plans.core.rules import Rule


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
    assert isinstance(value, cel.Error)
    assert evaluate(["1 + 1"], {}) == [2]


def test_a_schema_that_would_exhaust_the_machine_is_stopped():
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    schema = {"$defs": {**levels, "d60": {"type": "integer"}}, "$ref": "#/$defs/d0"}
    with pytest.raises(sandbox.LimitExceeded):
        sandbox.run(schemas.violations, schema, 1, seconds=0.3)


def test_a_schema_fetches_nothing(outside):
    assert "disabled" in schemas.complaint({"$ref": outside.url("/schema")})


def test_defaults_are_filled_at_every_depth_and_replace_nothing():
    line = {"properties": {"count": {"default": 1}}}
    schema = {
        "properties": {"note": {"default": "-"}, "lines": {"items": {"$ref": "#/$defs/line"}}},
        "$defs": {"line": line},
    }
    filled = schemas.with_defaults(schema, {"note": None, "lines": [{}, {"count": 0}]})
    assert filled == {"note": None, "lines": [{"count": 1}, {"count": 0}]}
