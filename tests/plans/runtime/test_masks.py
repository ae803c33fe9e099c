"""A secret that nobody declared is kept from readers, and from nothing that needs it."""

import json
from types import SimpleNamespace

import pytest
from django.apps import apps

from plans.core.evaluation.masks import MASK
from plans.core.verify.allowed_calls import AllowedCalls, unchecked_bounds
from tests.plans.runtime.test_calls import Run
from tests.support.api import step

SECRET = "Otter-4711-plum"
TOOLS = {
    "login": {"risk": "high", "allowances": {"max_calls": 5, "expires": "1h"}},
    "shell": {"risk": "high"},
    "swap": {"risk": "high", "not_secret": ["token"]},
    "vault": {"risk": "high", "secret": ["pin"]},
    "account": {"risk": "read", "run": {"python": f"{__name__}:account"}},
    "close": {"risk": "high", "context": {"account": {"tool": "account", "args": {"token": "${args.token}"}}}},
}


def account(token):
    return {"is_valid": token == SECRET, "said": f"Hello {token}"}


@pytest.fixture(autouse=True)
def is_stored_nowhere(api):
    api.apply_policy(tools=TOOLS)
    yield
    api.call("viewer", "GET", "/audit")
    assert SECRET not in json.dumps([list(model.objects.values()) for model in apps.get_models()], default=str)


@pytest.fixture
def run(api):
    return Run(api, "run", "agent")


def reveal(api, gate, who="reviewer", status=200):
    return api.call(who, "POST", f"/gates/{gate['id']}/reveal", status=status).get("values")


def test_a_written_plan_and_its_later_steps_get_the_real_values(api):
    check = {"check": "steps.m.api_key.startsWith('Otter') && args.header.endsWith('plum')"}
    use = step("u", "write", args={"header": "${steps.m.api_key}"}, preconditions=[check])
    first = step("m", "write", args={"password": "${facts.password}"})
    plan = api.submit([first, use], goal=f"Sign in. The password is {SECRET}.", facts={"password": SECRET})
    claim = plan.claim("m")
    assert claim["args"] == {"password": SECRET}
    plan.finish(claim, output := {"api_key": f"{SECRET}2-plum", "said": f"Welcome, {SECRET}"})
    for _ in range(2):
        claim = api.call("agent", "POST", "/claims", {}, headers={"Idempotency-Key": "k"})
        assert (claim["args"], claim["inputs"]) == ({"header": output["api_key"]}, {"m": output})


def test_a_call_its_reason_and_its_replay(api, run):
    args = {"command": f'curl -H "Authorization: Bearer {SECRET}" example.com'}
    gate = run.ask("c", "shell", args, why=f"To try {SECRET}", goal=f"Use token {SECRET}")["gate"]
    assert MASK.sub("§", gate["preview"]["args"]["command"]) == 'curl -H "Authorization: Bearer §" example.com'
    run.decide(gate)
    cleared = run.ask("c", "shell", args)
    assert cleared["args"] == args
    run.finish(cleared, output := f"Signed in with {SECRET}")
    assert run.ask("c", "shell", args)["output"] == output


def test_rules_and_totals_read_the_real_value(api, run):
    deny = {"id": "no", "tool": "login", "when": "args.token.startsWith('Otter')", "deny": "No otters"}
    cap = {"id": "cap", "tool": "write", "sum": "1", "per": "args.token", "when": "total > 1", "window": "1h"}
    api.apply_policy(tools=TOOLS, rules=[deny, cap | {"require": {}}])
    assert run.ask("a", "login", {"token": SECRET})["code"] == "policy_denied"
    assert run.ask("b", "write", {"token": SECRET})["state"] == "run"
    assert Run(api, "other", "agent").ask("c", "write", {"token": SECRET})["state"] == "waiting"


def test_the_evidence_of_a_broken_constraint_holds_the_mask(api):
    constraints = [{"check": "args.password == 'another'"}]
    problem, *_ = api.problems([step("a", "login", args={"password": SECRET})], constraints=constraints)
    assert MASK.search(problem["message"])


def test_a_lookup_gets_the_real_value(api):
    plan = api.submit([step("a", "close", args={"token": SECRET})])
    api.work()
    assert plan.gate("a")["preview"]["context"]["account"]["is_valid"]


def test_whoever_may_decide_can_reveal_it_on_the_record(api, run):
    gate = run.ask("c", "login", {"password": SECRET})["gate"]
    for who in ("viewer", "agent"):
        reveal(api, gate, who, 403)
    assert reveal(api, gate) == {gate["preview"]["args"]["password"]: SECRET}
    assert [event["actor"] for event in run.events("secret.revealed")] == ["reviewer"]
    run.decide(gate)
    reveal(api, gate, status=409)


def test_a_declared_secret_is_not_revealed_nor_a_copy_of_it(api, run):
    gate = run.ask("c", "vault", {"pin": SECRET, "password": SECRET})["gate"]
    assert list(reveal(api, gate).values()) == ["[secret]"]


def test_a_moved_mask_hides_no_option_and_makes_no_other_call(api, run):
    masks = run.ask("a", "login", {"password": "--force", "token": "prod-db-01"})["gate"]["preview"]["args"]
    gate = run.ask("b", "shell", {"command": f"git push {masks['password']}"})["gate"]
    assert gate["preview"]["args"] == {"command": "git push --force"}
    run.decide(run.ask("c", "shell", {"command": "drop prod-db-01"})["gate"], "reject", comment="No")
    assert run.ask("d", "shell", {"command": f"drop {masks['token']}"})["gate"]["flags"] == ["rejected_before"]
    gate = run.ask("e", "vault", {"pin": "prod-db-01", "drop": masks["token"]})["gate"]
    assert list(reveal(api, gate).values()) == ["prod-db-01"]
    assert Run(api, "other", "agent").ask("f", "shell", {"command": masks["token"]})["code"] == "bad_args"


def test_a_policy_can_exempt_an_argument(run):
    assert run.ask("c", "swap", {"token": "USDC"})["gate"]["preview"]["args"] == {"token": "USDC"}


def test_an_edit_is_masked_too(run):
    gate = run.ask("c", "login", {"password": "first-one"})["gate"]
    run.decide(run.edit(gate, {"password": SECRET}))
    assert run.ask("c", "login", {"password": "first-one"})["args"] == {"password": SECRET}


def test_bounds_hold_the_real_value_and_the_verifier_says_which_it_could_not_check(api, run):
    run.ask("start", "read")
    bounds = {"password": {"equals": SECRET}, "command": {"commands": ["curl"]}}
    run.decide(run.post("/allowances", {"tool": "login", "args": bounds, "max_calls": 5, "expires": "1h"}, 201))
    args = {"password": SECRET, "command": f"curl --token {SECRET}"}
    assert run.ask("a", "login", args)["state"] == "run"
    assert run.ask("b", "login", args | {"password": "another"})["state"] == "waiting"
    check = AllowedCalls()
    assert not any(check.objection(event, json.dumps(event["data"])) for event in run.events())
    (said,) = unchecked_bounds([SimpleNamespace(stream="run", check=check)])
    assert "the bound on 'command'" in said


def test_the_gates_page_says_that_a_value_is_masked_and_reveals_it(api, run):
    gates = [run.ask(str(n), "login", {"user": n, "password": SECRET})["gate"] for n in range(4)]
    reviewer, viewer, page = api.signed_in("reviewer"), api.signed_in("viewer"), f"/gates/{gates[0]['id']}/"
    assert reviewer.get("/plans/run/gates/").text.count("A value here is masked") == 4
    assert f"{page}reveal/" in reviewer.get(page).text
    assert f"{page}reveal/" not in viewer.get(page).text
    assert SECRET not in viewer.post(f"{page}reveal/").text
    assert SECRET in reviewer.post(f"{page}reveal/").text


def test_a_secret_goes_down_to_a_sub_agent_and_its_result_comes_back(api):
    part = {"id": "part", "objective": f"Sign in with the password {SECRET}", "delegate": "agent"}
    parent = api.submit([part, step("u", "write", args={"header": "${steps.part}"})])
    claim = parent.claim("part")
    assert claim["step"]["objective"] == part["objective"]
    api.tokens["helper"] = claim["token"]
    api.submit([step("m")], "helper", result="${steps.m.token}").run("m", {"token": f"{SECRET}2"})
    assert parent.claim("u")["args"] == {"header": f"{SECRET}2"}
