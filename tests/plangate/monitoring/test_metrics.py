from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from audit.purge import purge
from ledger.models import Event
from ledger.seals import seal
from plangate.monitoring import call_metrics
from plans.models import Plan
from tests.support.allowances import terms, tools
from tests.support.api import pay, step


def get(api, who):
    return api.request("GET", "/metrics", b"", {"Content-Type": "", "Authorization": f"Bearer {api.tokens.get(who)}"})


def scrape(api):
    families = text_string_to_metric_families(get(api, "viewer").content.decode())
    return {(s.name.removeprefix("plangate_"), *s.labels.values()): s.value for f in families for s in f.samples}


@pytest.mark.parametrize(("who", "status"), [(None, 401), ("agent", 403), ("viewer", 200), ("admin", 200)])
def test_it_takes_a_persons_token(api, who, status):
    assert get(api, who).status_code == status


def test_a_session_is_not_enough(api):
    assert api.signed_in("admin").get("/metrics").status_code == 401


def test_plans_gates_and_doubts_are_counted(api):
    api.submit([step("a")]).run("a")
    api.submit([pay("a")])
    api.submit([step("a")], "careful")
    doubtful = api.submit([step("a", "write")])
    doubtful.fail(doubtful.claim(), "unknown")
    api.wait(600)
    found = scrape(api)
    assert [found["plans", state] for state in ("succeeded", "running", "in_review", "failed")] == [1, 2, 1, 0]
    assert [found["open_gates", kind] for kind in ("step", "review", "in_doubt", "question")] == [1, 1, 1, 0]
    assert found["oldest_open_gate_seconds", "step"] >= 600
    assert (found["oldest_open_gate_seconds", "question"], found["steps", "in_doubt"]) == (0, 1)
    assert found["events_total",] == Event.objects.count()


def test_work_that_nobody_takes_shows_until_it_is_taken(api, outside):
    api.apply_policy(tools={"fetch": outside.tool("/fetch")})
    api.submit([step("a", "fetch")])
    api.submit([step("a", "fetch")]).post("/pause")
    api.wait(90)
    found = scrape(api)
    assert (found["ready_steps", "worker"], found["ready_steps", "agent"]) == (1, 0)
    assert found["ready_wait_seconds", "worker"] >= 90
    api.work()
    assert scrape(api)["ready_wait_seconds", "worker"] == 0


def test_a_step_that_waits_for_a_resource_blames_no_runner(api):
    needs_till = [step("a", after=[{"kind": "resource", "resource": "till"}])]
    api.submit(needs_till).claim()
    api.submit(needs_till)
    api.wait(90)
    assert scrape(api)["ready_wait_seconds", "agent"] == 0


def test_timers_that_do_not_run_show(api):
    api.submit([pay("a")])
    api.skipped += timedelta(days=8)
    assert scrape(api)["overdue_timers",] == 1
    api.wait(0)
    assert scrape(api)["overdue_timers",] == 0


def test_unsealed_events_show_until_they_are_sealed(api, settings, tmp_path):
    (tmp_path / "ledger.key").write_bytes(settings.LEDGER_KEY_FILE.read_bytes())
    settings.LEDGER_KEY_FILE = tmp_path / "ledger.key"
    assert scrape(api)["unsealed_events",] == Event.objects.count()
    seal()
    assert scrape(api)["unsealed_events",] == 0


def test_requests_are_counted_by_route_and_no_label_holds_a_users_text(api):
    key = ("http_requests_total", "GET", "/api/v1/plans/<plan_id>", "200")
    before = scrape(api).get(key, 0)
    api.submit([pay("marked")], plan_id="marked", goal="marked").get()
    api.request("MARKED", "/marked?marked", b"", {"Content-Type": ""})
    assert scrape(api)[key] == before + 1
    assert b"marked" not in get(api, "viewer").content.lower()


def calls(api, who="viewer"):
    samples = (s for f in text_string_to_metric_families(get(api, who).content.decode()) for s in f.samples)
    names = ("agent", "tool", "outcome", "authority")
    return {tuple(map(s.labels.get, names)): s.value for s in samples if s.name == "plangate_calls_total"}


def ask(api, tool, who="agent", call_id="1"):
    return api.call(who, "POST", "/calls", {"tool": tool, "call_id": f"{tool}{call_id}", "args": {"amount": 1}})


def test_calls_are_counted_once_by_outcome_and_authority(api):
    api.apply_policy(tools=tools(), rules=[{"id": "no", "tool": "put", "deny": "Never"}])
    plan = api.submit([pay("a"), pay("b", 6, ["a"]), step("c", "write"), step("d")], open=True)
    plan.decide(plan.gate("a"), allow=[terms()])
    plan.run("a")
    assert calls(api) == {("agent", "pay", "succeeded", "people"): 1}
    plan.run("b")
    plan.fail(plan.claim("c"), "unknown")
    plan.fail(plan.claim("d"))
    ask(api, "put")
    rejected, revoked, withdrawn, _ = (ask(api, "pay", call_id=id) for id in "1234")
    plan.decide(rejected["gate"], "reject")
    plan.revoke(revoked["gate"])
    api.call("agent", "POST", "/calls/withdraw", {"plan_id": withdrawn["plan_id"], "call_id": "pay3"})
    api.wait(8 * 86400)
    expected = [
        *(("pay", "succeeded", "people"), ("pay", "succeeded", "allowance")),
        *(("write", "unknown", "policy"), ("read", "failed", "policy"), ("put", "refused", "policy")),
        *(("pay", "rejected", "people"), ("pay", "revoked", "people")),
        *(("pay", "withdrawn", "none"), ("pay", "expired", "none")),
    ]
    assert calls(api) == {("agent", *labels): 1 for labels in expected}
    purge(Plan.objects.get(plan_id=rejected["plan_id"]))
    assert calls(api) == {("agent", *labels): 1 for labels in expected}


def test_the_time_to_decide_is_a_histogram(api):
    for seconds in (45, 600):
        plan = api.submit([pay("a")])
        api.wait(seconds)
        plan.decide(plan.gate("a"))
    found = scrape(api)
    buckets = [
        found["decision_seconds_bucket", "agent", "step", le, "pay"] for le in ("30.0", "300.0", "900.0", "+Inf")
    ]
    assert buckets == [0, 1, 2, 2]
    assert 645 <= found["decision_seconds_sum", "agent", "step", "pay"] < 700


def test_labels_are_the_policys_words_and_are_bounded(api, monkeypatch):
    monkeypatch.setattr(call_metrics, "MOST_PAIRS", 2)
    api.apply_policy(tools={"mcp__*": {"risk": "read"}}, rules=[{"id": "no", "deny": "Never"}])
    for tool in ("made-up", "invented", "mcp__a", "mcp__b", "read", "write", "made-up-again"):
        ask(api, tool)
    found = {labels[:2]: count for labels, count in calls(api).items()}
    assert found == {("agent", "(unlisted)"): 3, ("agent", "mcp__*"): 2, ("(other)", "(other)"): 2}


def test_a_reader_gets_the_calls_of_their_own_teams(api):
    api.apply_policy(agents={"agent": {"seen_by": ["finance"]}})
    api.submit([step("a")]).run("a")
    assert [len(calls(api, who)) for who in ("viewer", "finance-1", "admin")] == [0, 1, 1]
