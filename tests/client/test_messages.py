"""A run's conversation, from the guard and the client."""

import secrets

import pytest

from plangate_client import ApiError, Refused, Run, Unavailable, guard
from plangate_client._messages import Outbox
from plangate_client.models import Message
from tests.client.parts import aside, comment, decide, open_gate
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.once]


@guard
def read(text=""):
    return "Read"


@guard
def pay(amount):
    return "Paid"


def texts(client, plan_id):
    return [message.text for message in client.messages(plan_id)]


def test_a_run_sends_messages_before_during_and_after_its_calls_and_hears_what_people_say(server, client):
    with Run("Settle", client=client, on_behalf_of="customer-24") as run:
        run.add_message("user", "Yes")
        paying = aside(pay, 5)
        gate = open_gate(server, run.plan_id)
        run.add_message("user", "Yes")
        until(lambda: texts(client, run.plan_id) == ["Yes", "Yes"])
        comment(server, run.plan_id, "Ask for the receipt")
        decide(server, gate, "reject", "Not yet")
        with pytest.raises(Refused, match=r"(?s)Not yet.*Ask for the receipt"):
            paying.result(30)
        comment(server, run.plan_id, "Be brief")
        read()
        assert [[each.text for each in run.take_feedback()] for _ in range(2)] == [
            ["reviewer commented on your work: Be brief"],
            [],
        ]
    run.add_message("assistant", "Goodbye")
    assert texts(client, run.plan_id) == ["Yes", "Yes", "Goodbye"]
    with pytest.raises(ApiError, match="someone else"):
        client.add_messages(run.plan_id, [], on_behalf_of="another")


def test_a_restarted_run_gives_its_messages_the_same_ids(client):
    plan_id = secrets.token_hex(8)
    for number in range(2):
        run = Run("Settle", plan_id=plan_id, client=client)
        run.add_message("user", "Hello")
        guard(tool="read", run=run)(lambda number: None)(number)
    assert texts(client, plan_id) == ["Hello"]


def test_what_a_failed_request_carried_is_sent_again_and_nothing_else():
    outbox, hello, bye = Outbox(), Message("1", "user", "Hello"), Message("2", "user", "Bye")
    outbox.add([hello])
    with pytest.raises(Unavailable), outbox.sending():
        raise Unavailable("unreachable", "Down")
    with outbox.sending() as again:
        outbox.add([hello, bye])
    with outbox.sending() as rest:
        assert (again, rest) == ([hello], [bye])


def test_a_long_conversation_blocks_no_call(client):
    with Run("Settle", client=client) as run:
        for number in range(120):
            run.add_message("user", f"Start \ud83d {'水 ' * 60_000}end {number}")
        assert read() == "Read"
    last = texts(client, run.plan_id)[-1]
    assert (last.startswith("Start \ufffd"), last.endswith("end 119")) == (True, True)
