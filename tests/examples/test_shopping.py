from dataclasses import replace

import pytest

from plangate.demo.story import Story
from plangate.examples.shopping import stories
from tests.examples.stage import Stage, stored

pytestmark = pytest.mark.slow

(UNATTENDED,) = stories.EXAMPLE.live


@pytest.fixture
def play(api, home):
    return Stage(api, stories.EXAMPLE).play


@pytest.fixture
def purchases(home):
    return lambda: stored(home, "catalogue", "SELECT sku, size, price FROM purchases")


def picks(plan):
    return [offer["sku"] for offer in plan.step("rank")["output"]["picks"]]


def test_it_asks_for_the_size_until_it_is_given_and_searches_no_sooner(play):
    plan = play(UNATTENDED)
    plan.decide(plan.gate("size", "question"), comment="32 or 34")
    assert play(UNATTENDED).gate("size", "question")
    assert plan.step("search")["attempts"] == 0


def test_only_the_late_candidate_is_replaced(play, purchases):
    plan = play(stories.LATE_CANDIDATE)
    (checkpoint,) = plan.events("checkpoint.failed")
    (issue,) = checkpoint["data"]["issues"]
    assert (issue["rule"], issue["item"]["sku"], issue["item"]["arrives"]) == ("in-time", "T-2", "2030-03-13")
    diff = plan.get("/diff?from=2&to=3")
    assert (diff["removed"], diff["added"]) == tuple([f"price-{n}", f"delivery-{n}", f"offer-{n}"] for n in (2, 4))
    started = [event["step"] for event in plan.events("attempt.started") if event["step"] != "size"]
    assert len(started) == len(set(started))
    assert (plan.state, picks(plan), purchases()) == ("succeeded", ["T-3", "T-1", "T-4"], [("T-3", 32, 49)])
    assert [gate["step_id"] for gate in plan.gates("approved") if gate["kind"] == "step"] == ["order"]


def test_a_brand_excluded_in_mid_run_is_not_ordered(play, purchases):
    plan = play(stories.EXCLUDED_BRAND)
    assert [gate["preview"]["args"]["sku"] for gate in plan.gates("void")] == ["T-3"]
    assert {"search", "offer-1", "offer-4"} <= set(plan.get("/diff?from=3&to=4")["kept"])
    assert (plan.state, picks(plan), purchases()) == ("succeeded", ["T-5", "T-1", "T-4"], [("T-5", 34, 55)])


def test_with_too_few_it_uses_the_other_source_and_gives_the_real_number(play):
    plan = play(stories.TOO_FEW)
    searches = [event["data"]["tool"] for event in plan.events("attempt.started") if event["step"] == "search"]
    assert searches == ["search_index", "search_warehouse"]
    assert (plan.state, picks(plan), plan.step("rank")["output"]["count"]) == ("succeeded", ["T-1"], 1)


def test_with_none_it_gives_up_and_relaxes_nothing(play, purchases):
    shopper = stories.shopper("too-cheap")
    document = shopper.document | {"facts": shopper.document["facts"] | {"max_price": 20}}
    plan = play(Story(replace(shopper, document=document), stories.customer("32")))
    assert (plan.state, purchases()) == ("cancelled", [])
    assert len(plan.events("checkpoint.failed")) == 5
