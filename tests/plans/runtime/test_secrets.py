"""A value that the policy calls secret reaches its call, and nothing else."""

import base64
import json

import pytest
from django.apps import apps

from plans.core.base.problems import InvalidDocument
from plans.core.policy.loading import load_policy
from tests.plans.runtime.test_calls import Run
from tests.support.api import policy_text, step

SECRET = 'plum/7 "Otter" ü'
SCHEMA = {"type": "object", "properties": {"password": {"type": "string", "minLength": 8, "maxLength": 20}}}
TOOLS = {
    "login": {"risk": "high", "secret": ["password"], "args_schema": SCHEMA},
    "use": {"risk": "write", "secret": ["key"]},
    "mint": {"risk": "write", "secret_output": ["key", "keys.value"]},
    "echo": {"risk": "write", "secret": "key", "run": {"python": f"{__name__}:echo"}},
}


def echo(key):
    raise RuntimeError(f"{key!r} is not welcome, nor {base64.b64encode(key.encode())}")


def login(id="a", password=SECRET):
    return step(id, "login", args={"user": "kiosk", "password": password})


@pytest.fixture(autouse=True)
def is_stored_nowhere(api):
    api.apply_policy(tools=TOOLS)
    yield
    api.call("viewer", "GET", "/audit")
    stored = json.dumps([list(model.objects.values()) for model in apps.get_models()], default=str)
    assert "Otter" not in stored
    assert base64.b64encode(SECRET.encode()).decode()[:16] not in stored


def test_only_the_claim_has_it_even_when_that_is_asked_for_again(api):
    plan = api.submit([login()])
    assert plan.gate("a")["preview"]["args"]["password"].startswith("pgsecret_")
    plan.decide(plan.gate("a"))
    first, again = (api.call("agent", "POST", "/claims", {}, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert first["args"] == again["args"] == {"user": "kiosk", "password": SECRET}
    plan.finish(first, {SECRET: [f"Signed in with {SECRET}."]}, receipt=SECRET)
    assert plan.step("a")["output"] == {"[secret]": ["Signed in with [secret]."]}


def test_one_call_and_its_edit(api):
    run, key = Run(api, "run", "agent"), {"Idempotency-Key": "k"}
    gate = run.ask("c1", "login", {"password": SECRET}, why=f"To try {SECRET}")["gate"]
    refusal = run.edit(gate, {"password": "Otter"}, status=422)
    assert "minLength" in refusal["message"]
    assert "Otter" not in refusal["message"]
    run.decide(run.edit(gate, {"password": "Another Otter"}))
    for _ in range(2):
        assert run.ask("c1", "login", {"password": SECRET}, headers=key)["args"] == {"password": "Another Otter"}
    run.ask("c1", "login", {"password": "a third Otter"}, status=409)


def test_the_approval_binds_it(api):
    plan = api.submit([login()])
    plan.decide(plan.gate("a"))
    assert plan.replan(plan={"goal": "A goal", "steps": [login(), step("b")]})["diff"]["kept"] == ["a"]
    plan.replan({"op": "replace", "step": login(password="Another Otter")})
    assert plan.claim("a") is None


def test_a_minted_one_opens_only_as_a_whole_secret_argument_of_its_own_plan(api):
    taken = "${steps.m.key}"
    steps = [step("u", "use", args={"key": taken}), step("leak", "write", args={"note": [f"It is {taken}"]})]
    plan = api.submit([step("m", "mint"), *steps])
    plan.run("m", {"key": SECRET, "keys": [{"value": "Second Otter"}], "said": f"Made {SECRET}"})
    claim = plan.claim("u")
    assert (claim["args"], plan.failure("leak")) == ({"key": SECRET}, "bad_args")
    handle = claim["inputs"]["m"]["key"]
    assert handle.startswith("pgsecret_")
    for tool, args in (("use", {"key": handle}), ("write", {"note": handle})):
        assert api.problems([step("u", tool, args=args)])[0]["code"] == "bad_args"
        assert Run(api, "other", "agent").ask(tool, tool, args)["code"] == "bad_args"


@pytest.mark.parametrize("output", [json.dumps({"key": SECRET}), f"key: {SECRET}"])
def test_an_output_that_comes_as_text(api, output):
    plan = api.submit([step("m", "mint")])
    plan.run("m", output)
    assert "pgsecret_" in plan.step("m")["output"]


def test_a_wrapped_result_and_a_misspelt_tool(api):
    run = Run(api, "run", "agent")
    assert run.ask("c1", "logon", {"password": SECRET})["state"] == "refused"
    run.finish(run.ask("c2", "mint"), {"result": [{"key": "Wrapped Otter"}]})


def test_part_of_an_argument_cannot_be_named():
    with pytest.raises(InvalidDocument, match="Name 'config'"):
        load_policy(policy_text(tools={"use": {"risk": "write", "secret": "config.password"}}).encode())


def test_what_a_person_types_for_a_call_in_doubt(api):
    plan = api.submit([step("m", "mint"), step("u", "use", args={"key": "${steps.m.key}"})])
    plan.fail(plan.claim("m"), "unknown")
    plan.decide(plan.gate("m", "in_doubt"), output={"key": SECRET})
    assert plan.claim("u")["args"] == {"key": SECRET}


def test_a_tool_that_plangate_runs_and_that_echoes_it(api):
    plan = api.submit([step("e", "echo", args={"key": SECRET})])
    api.work()
    assert "'[secret]' is not welcome, nor b'[secret]" in plan.events("attempt.failed")[0]["data"]["failure"]["message"]


@pytest.mark.parametrize(
    ("password", "cause"),
    [("${facts.word}", "no fact can feed it"), ("Otter ${steps.b.x}", "one reference"), ("Otter", "minLength")],
)
def test_a_refusal_does_not_quote_it(api, password, cause):
    plan = api.submit([step("b")], facts={"word": "shown to all"})
    problem, *_ = plan.replan({"op": "insert", "step": login(password=password)}, status=422)["problems"]
    assert cause in problem["message"]


@pytest.mark.parametrize(
    ("written", "meant"), [("Otter$${facts.x}", "Otter${facts.x}"), ("Otter${facts.", "Otter${facts.")]
)
def test_it_is_found_under_any_spelling(api, written, meant):
    body = {"Goal": "A goal", "planId": "spelt", "Steps": {"id": "u", "Tool": "use", "Args": {"key": written}}}
    assert [api.call("agent", "POST", "/plans", body, status)["plan_id"] for status in (201, 200)] == ["spelt"] * 2
    assert api.call("agent", "POST", "/claims", {})["args"] == {"key": meant}


def test_a_policy_that_stops_calling_it_secret_does_not_open_it(api):
    plan = api.submit([step("u", "use", args={"key": SECRET})])
    api.apply_policy(tools={**TOOLS, "use": {"risk": "write"}})
    assert (plan.claim("u"), plan.failure("u")) == (None, "bad_args")


def test_under_another_secret_key_the_call_is_not_made(api, settings):
    plan = api.submit([step("u", "use", args={"key": SECRET})])
    settings.SECRET_KEY = "another"
    assert (plan.claim("u"), plan.failure("u")) == (None, "bad_args")


def test_it_hides_nothing_else_from_the_reviewer(api):
    plan = api.submit([step("a", "login", args={"user": "the payee", "password": "the payee"})])
    assert plan.gate("a")["preview"]["args"]["user"] == "the payee"


@pytest.mark.parametrize(
    ("tool", "rules"),
    [
        ({"summary": "Use {key.start}"}, []),
        ({"resources": ["{key}"]}, []),
        ({"show": {"Key": "args['key']"}}, []),
        ({"context": {"c": {"tool": "books", "args": {"q": "${args.key}"}}}}, []),
        ({}, [{"id": "r", "when": "args.key == 'x'", "deny": "No"}]),
        ({}, [{"id": "r", "tool": "use.it", "sum": "size(args)", "deny": "No"}]),
    ],
)
def test_a_policy_that_reads_one_is_refused(tool, rules):
    tools = {"use*": {**TOOLS["use"], **tool}, "books": {"risk": "read", "run": {"python": "a:b"}}}
    with pytest.raises(InvalidDocument, match="reads 'key', which is a secret"):
        load_policy(policy_text(tools=tools, rules=rules).encode())
