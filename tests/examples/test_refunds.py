import pytest

from plangate.examples.refunds import stories
from plans.tools import python
from tests.examples.stage import Stage, stored

pytestmark = pytest.mark.slow

DAMAGED_ITEMS, KETTLE, RETURNED_ORDER = stories.EXAMPLE.live


@pytest.fixture
def play(api, home):
    return Stage(api, stories.EXAMPLE).play


@pytest.fixture
def refunds(home):
    return lambda: stored(home, "shop", "SELECT order_id, cents FROM refunds WHERE NOT reversed")


def call(tool, key, **args):
    return python.call(f"plangate.examples.refunds.tools:{tool}", args, key)


def test_the_refund_waits_on_the_amount_that_an_earlier_step_worked_out(play, refunds, home):
    plan = play(DAMAGED_ITEMS)
    plan.decide(plan.gate(kind="review"))
    gate = play(DAMAGED_ITEMS).gate("refund")
    assert gate["preview"]["args"]["amount"] == plan.step("price")["output"]["amount"] == 72.65
    assert refunds() == []
    plan.decide(gate)
    assert play(DAMAGED_ITEMS).state == "succeeded"
    assert refunds() == [("A-1042", 7265)]
    assert stored(home, "shop", "SELECT customer FROM outbox") == [("customer-17",)]


def test_the_kettles_gate_has_the_source_of_the_wrong_amount_and_an_edit_pays_the_right_one(play, refunds):
    run = play(KETTLE)
    (gate,) = run.gates()
    assert [source["path"] for source in gate["sources"]["/amount"]] == ["/lines/1/price"]
    assert {"message": "2"} in gate["sources"]["/order_id"]
    run.decide(run.edit(gate, {"amount": 89}))
    assert (play(KETTLE).state, refunds()) == ("succeeded", [("A-1044", 8900)])


def test_a_large_refund_needs_two_people_from_finance(play, refunds):
    plan = play(RETURNED_ORDER)
    gate = plan.gate("refund")
    plan.decide(gate, who="reviewer", status=403)
    plan.decide(gate, who="finance-1")
    assert (play(RETURNED_ORDER).state, refunds()) == ("running", [])
    plan.decide(gate, who="finance-2")
    assert (play(RETURNED_ORDER).state, refunds()) == ("succeeded", [("A-1043", 124000)])


def test_the_edited_amount_is_the_one_that_is_paid(play, refunds):
    plan = play(stories.EDIT)
    assert [gate["preview"]["args"]["amount"] for gate in plan.gates("void")] == [120]
    assert refunds() == [("A-1036", 3600)]


def test_a_denied_call_reaches_nobody_and_is_replanned(play, refunds):
    plan = play(stories.DENIAL)
    assert [event["data"]["code"] for event in plan.events("step.failed")] == ["policy_denied"]
    assert [event["data"]["preview"]["args"]["amount"] for event in plan.events("gate.opened")] == [89]
    assert refunds() == [("A-1037", 8900)]


def test_ten_small_refunds_are_stopped_by_their_total(play, refunds):
    plan = play(stories.TEN_SMALL)
    assert refunds() == [("A-1038", 6000)] * 8
    assert [gate["requires"][0]["rule"] for gate in plan.gates("rejected")] == ["large-refunds"] * 2


def test_one_decision_clears_sixty_small_refunds_and_the_large_one_stops(play, refunds):
    plan = play(stories.SIXTY_SMALL)
    assert (len(refunds()), max(cents for _, cents in refunds())) == (60, 795)
    assert len({event["at"] for event in plan.events("gate.decided")}) == 1
    assert [(gate["step_id"], gate["not_covered"][0]["about"]) for gate in plan.gates()] == [("M-2061", "amount")]


def test_a_plan_that_is_sent_back_gains_the_missing_step(play):
    plan = play(stories.SENT_BACK)
    assert (plan.state, plan.get("/diff?from=1&to=2")["added"]) == ("succeeded", ["email"])


@pytest.mark.parametrize(("story", "state"), [(stories.REJECTED, "cancelled"), (stories.UNDELIVERED, "failed")])
def test_a_rejection_or_an_undelivered_parcel_pays_nothing(play, refunds, story, state):
    assert (play(story).state, refunds()) == (state, [])


def test_the_plan_comes_back_after_a_rejected_or_expired_review(api, play):
    plan = play(DAMAGED_ITEMS)
    plan.decide(plan.gate(kind="review"), "reject")
    assert play(DAMAGED_ITEMS).gate(kind="review")["version"] == 2
    api.wait(8 * 86400)
    assert play(DAMAGED_ITEMS).gate(kind="review")["version"] == 3


def test_a_refund_is_made_once_for_each_key(refunds):
    first, again, other = (call("refund", key, order_id="A-1042", amount=10.1, reason="") for key in "aab")
    assert first == again != other
    assert refunds() == [("A-1042", 1010)] * 2
    call("reverse_refund", "c", refund_id=first.output["refund_id"])
    assert call("get_order", "d", order_id="A-1042").output["refunded"] == 10.1


@pytest.mark.parametrize(
    ("order", "amount", "code"),
    [("A-1037", 89.01, "not_refundable"), ("A-1037", 1.005, "bad_amount"), ("B-1", 1, "no_such_order")],
)
def test_the_shop_refuses_a_refund_that_it_cannot_make_exactly(home, order, amount, code):
    failure = call("refund", "key", order_id=order, amount=amount, reason="").failure
    assert (failure.kind, failure.code) == ("business", code)
