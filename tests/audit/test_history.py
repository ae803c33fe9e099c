import re
from typing import get_args

import pytest

from audit.calls import CallWords
from audit.pages import timeline
from audit.pages.sentences import sentence
from ledger.models import EventData
from ledger.types import EventType
from tests.audit.marked import POLICY, marked_plan
from tests.support.api import pay, step

MARKUP = "<img src=x>\u202e"


@pytest.fixture
def plan(api):
    plan = api.submit([step("look", output="order"), pay("p", "${steps.look.total}")], "careful", goal=MARKUP)
    plan.decide(plan.gate(kind="review"))
    plan.run("look", {"total": 90})
    plan.decide(plan.gate("p"), "reject", comment=MARKUP)
    plan.replan({"op": "replace", "step": pay("p", 80, ["look"])}, why="Pay less")
    plan.decide(plan.gate(kind="review"), who="finance-1")
    plan.decide(plan.gate("p"), who="finance-2")
    plan.run("p")
    return plan


def page(plan, tail="", status=200):
    response = plan.api.signed_in("viewer").get(f"/plans/{plan.id}/history/{tail}")
    assert response.status_code == status
    return response


def shown(response):
    return [int(seq) for seq in re.findall(r'<li id="e(\d+)"', response.text)]


def test_a_chapter_has_its_trigger_why_diff_and_reviewer(plan):
    _, first, second = page(plan).text.split("<article")
    assert "rejected <code>p</code>: Pay 90.00 USD" in first
    for words in ("Rejected by reviewer", "Pay less", "1 changed", "diff/?to=2", "finance-1", "finance-2</b> approved"):
        assert words in second


def test_peoples_text_stays_text(plan):
    for path in (f"/plans/{plan.id}/history/?at=1", "/audit/", "/insights/plans/"):
        text = plan.api.signed_in("viewer").get(path).text
        assert "&lt;img src=x&gt;" in text
        assert "<img" not in text
        assert "\u202e" not in text


def test_a_calls_values_stay_text_in_a_sentence(api):
    plan = api.submit([step("w", "write", args={"to": "{actor}" + MARKUP})])
    plan.run("w")
    assert "with to {actor}&lt;img src=x&gt;⟨U+202E⟩." in page(plan).text


def test_an_effect_leads_to_its_approval_and_an_artifact_to_its_inputs(plan):
    (approved,) = (gate for gate in plan.gates("approved") if gate["kind"] == "step")
    assert f'href="/gates/{approved["id"]}/"' in page(plan, "?show=effects").text.partition('class="events"')[2]
    assert '?version=1&amp;step=look">order@v1' in page(plan, "?show=attempts&step=p").text


def test_filters(plan):
    events = plan.events()
    assert shown(page(plan, "?show=all")) == [event["seq"] for event in events]
    assert shown(page(plan, "?show=all&step=look")) == [event["seq"] for event in events if event["step"] == "look"]
    assert shown(page(plan, "?actor=finance-2")) == [e["seq"] for e in events if e["actor"] == "finance-2"]
    assert "No event matches" in page(plan, "?actor=nobody").text


def test_the_graph_as_of_an_event(plan):
    seq = plan.events("trigger.raised")[0]["seq"]
    response = page(plan, f"?at={seq}&show=effects")
    assert response.context["moment"]["replay"].states == {"look": "succeeded", "p": "failed"}
    assert "Failed" in response.context["moment"]["svg"]
    assert seq in shown(response)


def test_every_moment_of_a_busy_plan_can_be_shown(api):
    api.apply_policy(**POLICY)
    plan = marked_plan(api)
    for event in plan.events()[::7]:
        assert f"Just after event {event['seq']}" in page(plan, f"?show=all&at={event['seq']}").text


def test_a_long_history_comes_in_pages(plan, monkeypatch):
    monkeypatch.setattr(timeline, "PAGE", 10)
    second = page(plan, "?show=all&after=10")
    assert shown(second) == shown(page(plan, "?show=all&at=15")) == list(range(11, 21))
    assert re.findall(r"\?show=all&amp;after=(\d+)", second.text) == ["0", "20"]


def test_every_type_of_event_has_words_even_when_purged():
    unworded = ("user.", "token.", "passkey.", "slack.", "policy.", "document.", "key.", "backup.", "halt.", "export.")
    for type in (type for type in get_args(EventType) if not type.startswith(unworded)):
        event = {"type": type, "actor": "a", "step": "s", "version": 1, "attempt": 1, "data": None}
        assert sentence(event, {}, CallWords()).words.endswith(".")


def test_the_chains_status_shows_tampering(plan):
    assert f"All {len(plan.events())} events verify" in page(plan, "chain/").text
    EventData.objects.filter(event__stream__name=plan.id, event__seq=3).update(text="{}")
    assert "Event 3 of" in page(plan, "chain/").text


def test_bad_addresses(plan, client):
    page(plan, "?at=9999", 404)
    page(plan, "?at=x&after=-1&show=nothing&step=%00", 400)
    viewer = plan.api.signed_in("viewer")
    for path in ("/audit/?since=x", "/audit.csv?outcome=x", "/insights/?since=2030-01-02&until=2030-01-01"):
        assert viewer.get(path).status_code == 400
    for path in ("/plans/nothing/history/", "/plans/system/history/export/", "/insights/nothing/"):
        assert viewer.get(path).status_code == 404
    for path in (f"/plans/{plan.id}/history/export/", "/audit.csv", "/insights/"):
        assert client.get(path).status_code == 302


def test_insights_says_when_a_rate_is_not_defined(api):
    api.submit([step("a")])
    tiles = api.signed_in("viewer").get("/insights/").text.split("<h3>")
    success = next(tile for tile in tiles if tile.startswith("Task success"))
    assert "Not defined" in success
    assert "%" not in success
