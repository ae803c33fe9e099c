import jsonschema_rs
import pytest

from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.validation import parse_document
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy


def parse(*steps, **fields):
    return parse_document({"goal": "A goal", "steps": list(steps), **fields}, Policy())


def problems(*steps, **fields):
    with pytest.raises(InvalidDocument) as refusal:
        parse(*steps, **fields)
    return [problem.as_json() for problem in refusal.value.problems]


@pytest.mark.parametrize(
    ("loose", "clean"),
    [
        ({"nonGoals": "Judge"}, {"non_goals": ["Judge"]}),
        ({"dependencies": 7}, {"depends_on": [{"step": "7", "kind": "data"}]}),
        ({"dependsOn": {"taskId": "a", "kind": "CONTROL"}}, {"depends_on": [{"step": "a", "kind": "control"}]}),
        ({"tool": None, "args": None, "budget": {"maxCost": None}}, {}),
        ({"onFailure": "retryOrAlternative"}, {"on_failure": "retry_or_alternative"}),
        ({"on_failure": "Retry_Or_Alternative"}, {"on_failure": "retry_or_alternative"}),
        ({"join": "aNY"}, {"join": "any"}),
        ({"budget": {"deadlineMs": 1500}}, {"budget": {"timeout": 1.5}}),
        ({"estimate": "1h 30m"}, {"estimate": 5400}),
        ({"estimate": "2 minutes"}, {"estimate": "120s"}),
        (
            {"checkpoint": "tidy", "acceptance": "No typo"},
            {"checkpoint": {"id": "tidy", "rules": [{"text": "No typo"}]}},
        ),
    ],
)
def test_forms_that_mean_the_same(loose, clean):
    assert parse({"id": "b", **loose}) == parse({"id": "b", **clean})


def test_arguments_and_facts_keep_their_keys_and_nulls():
    values = {"orderId": None, "n": 1.0}
    document = parse({"id": "a", "args": values}, facts=values).as_json()
    assert document["facts"] == document["steps"][0]["args"] == values


@pytest.mark.parametrize("deadline", ["2h", "2030-01-31T17:00:00+01:00"])
def test_a_stored_document_reads_back_the_same_and_fits_the_published_schema(deadline):
    step = {"id": "b", "depends_on": ["a", {"kind": "approval"}], "checkpoint": "tidy", "estimate": "2s"}
    document = parse({"id": "a"}, step, budget={"deadline": deadline}, success_checks=["It reads well"])
    assert Document.parse(document.as_json()) == document
    schema = Document.model_json_schema()
    assert jsonschema_rs.is_valid(schema, document.as_json())
    assert jsonschema_rs.is_valid(schema, {"goal": "A goal", "steps": [step]})
    assert not jsonschema_rs.is_valid(schema, {"goal": "A goal", "steps": [{"id": "a", "depend_on": []}]})


def test_every_shape_problem_is_reported_at_once_with_its_place():
    found = problems(
        {"id": "a b"}, {"id": "b", "depend_on": None, "budget": {"maxCots": 1}, "estimate": "soon"}, gaol=1
    )
    assert {problem["path"]: problem["step"] for problem in found} == {
        "steps[0].id": "a b",
        "steps[1].depend_on": "b",
        "steps[1].budget.maxCots": "b",
        "steps[1].estimate": "b",
        "gaol": None,
    }
    messages = " ".join(problem["message"] for problem in found)
    assert all(f"Did you mean '{key}'?" in messages for key in ("depends_on", "max_cost", "goal"))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"id": "pay:undo"}, "reserved"),
        ({"id": "x" * 129}, "not an id"),
        ({"id": True}, "string"),
        ({"id": "a", "depends_on": "b", "dependencies": "c"}, "another spelling"),
        ({"id": "a", "depends_on": {"step": "b", "when": "true"}}, "kind: control"),
        ({"id": "a", "depends_on": {"kind": "resource"}}, "needs a `resource`"),
        ({"id": "a", "budget": {"max_cost": True}}, "not true or false"),
        ({"id": "a", "budget": {"max_cost": -1}}, "greater than or equal"),
        ({"id": "a", "args": {"x": "${steps.b[}"}}, "not a reference"),
        ({"id": "a", "checkpoint": {"rules": {"check": "output.n >"}}}, "column 11"),
        ({"id": "a", "preconditions": {"check": "output.n > 1"}}, "undeclared reference to 'output"),
        ({"id": "a", "preconditions": {"check": "true || " * 300 + "true"}}, "2,000"),
    ],
)
def test_a_bad_step_says_why(step, cause):
    assert cause in problems(step)[0]["message"]


@pytest.mark.parametrize("id", ["查询订单", "खोजें", "a.b:c-d_1"])
def test_ids_may_be_of_any_script(id):
    assert parse({"id": id}).steps[0].id == id


def test_references_rules_and_artifact_names_imply_data_dependencies():
    last = {
        "id": "last",
        "args": {"x": "${steps.v1.2.total}", "y": "$${steps.escaped.n}"},
        "inputArtifacts": "order",
        "preconditions": {"check": "steps['ruled'].ok && 'steps.quoted' != '' && steps.first.ok"},
        "depends_on": {"step": "first", "kind": "control"},
        "compensate": {"tool": "undo", "args": {"id": "${steps.last.id}"}},
    }
    others = [{"id": id} for id in ("v1", "v1.2", "escaped", "ruled", "quoted", "first")]
    node = Graph(parse(*others, {"id": "named", "output": "order"}, last)).nodes["last"]
    assert (node.sources("data"), node.sources("control")) == (["v1.2", "named", "ruled"], ["first"])
