"""Running totals, where calls have no run, clocks are wrong or teams share an agent."""

from audit.purge import purge
from plans.models import Plan
from tests.support.api import step

TOTAL = {"id": "total", "tool": "write", "sum": "args.amount", "when": "total > 100", "require": {}}
DAY = 86400


def make(api, call_id, amount, **fields):
    answer = api.call(
        "agent", "POST", "/calls", {"call_id": call_id, "tool": "write", "args": {"amount": amount}, **fields}
    )
    if answer["state"] == "run":
        api.call("agent", "POST", f"/attempts/{answer['attempt_id']}/result", {"status": "succeeded"})
    return answer


def test_calls_with_no_run_add_up_for_a_day_and_outlast_a_purge(api):
    api.apply_policy(rules=[TOTAL])
    first = make(api, "a", 90)
    assert make(api, "in a run", 91, plan_id="run")["state"] == "run"
    purge(Plan.objects.get(plan_id=first["plan_id"]))
    assert "no run in the last day to 181: 90 earlier" in make(api, "b", 91)["gate"]["requires"][0]["why"]
    api.wait(DAY + 1)
    assert make(api, "c", 92)["state"] == "run"


def test_a_call_under_a_clock_that_ran_ahead_keeps_no_other_in_the_window(api):
    api.apply_policy(rules=[{**TOTAL, "window": "1h"}])
    api.wait(90 * DAY)
    make(api, "ahead", 1)
    api.wait(-90 * DAY)
    assert [make(api, id, amount)["state"] for id, amount in (("a", 60), ("b", 2), ("c", 38))] == [
        "run",
        "run",
        "waiting",
    ]
    api.wait(3 * DAY)
    assert [make(api, id, amount)["state"] for id, amount in (("d", 99), ("e", 3))] == ["run", "waiting"]


def test_a_gate_does_not_show_a_total_that_holds_another_teams_calls(api):
    api.add_user("helper", "agent")
    teams = {"agent": ["finance"], "careful": ["legal"]}
    agents = {name: {"seen_by": team, "review": "never", "delegates_to": ["helper"]} for name, team in teams.items()}
    api.apply_policy(rules=[{**TOTAL, "window": "24h"}], agents=agents | {"helper": {"review": "never"}})

    def child(lead, amount):
        parent = api.submit([{"id": "d", "objective": "Settle it", "delegate": "helper"}], lead)
        api.tokens[parent.id] = api.call("helper", "POST", "/claims", {"plan_id": parent.id})["token"]
        return api.submit([step("n", "write", args={"amount": amount})], parent.id)

    child("careful", 77).run("n")
    (gate,) = api.call("finance-1", "GET", f"/gates?plan={child('agent', 30).id}")["items"]
    assert gate["requires"][0]["why"].endswith("other teams' calls, so it is not shown.")
