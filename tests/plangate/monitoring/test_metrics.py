from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ledger.models import Event
from ledger.seals import seal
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
