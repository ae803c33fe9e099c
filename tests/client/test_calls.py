"""The client's side of `POST /calls`."""

import json
import time

import pytest

from plangate_client import Client, ReportedError, Unavailable
from plangate_client.models import CallCleared
from tests.client.parts import decide, gates, open_gate


def changed(**fields):
    return lambda body: json.dumps(json.loads(body) | fields).encode()


def test_a_call_waits_runs_and_is_done(server, client):
    def ask():
        return client.ask("pay", {"amount": 5}, call_id="c1", plan_id="asking", goal="Pay")

    waiting = ask()
    assert (waiting.state, waiting.gate.id) == ("waiting", open_gate(server, "asking")["id"])
    decide(server, open_gate(server, "asking"))
    cleared = ask()
    assert (cleared.args["amount"], ask().state) == (5, "running")
    client.report(cleared.attempt_id, ReportedError("Exit 1", output="log"))
    assert (ask().failure.kind, ask().output) == ("error", "log")


def test_a_withdrawn_call_leaves_the_inbox(server, client):
    plan_id = client.ask("pay", {"amount": 5}, call_id="taken back").plan_id
    assert (client.withdraw(plan_id, "taken back").code, gates(server, plan_id, "open")) == ("withdrawn", [])


def test_a_lost_answer_is_had_again(server, relay):
    relay.spoil = {"/calls": [None]}
    assert isinstance(Client(relay.url, server.tokens["agent"]).ask("write", {}, call_id="lost"), CallCleared)


@pytest.mark.parametrize(
    "spoiler",
    [
        lambda _: b"<html>OK</html>",
        lambda _: b'{"state": "run"}',
        changed(state="fine"),
        changed(state="done"),
        changed(args=None),
        changed(plan_id="another"),
    ],
)
def test_nonsense_is_refused(server, relay, spoiler):
    relay.spoil = {"/calls": [spoiler]}
    with pytest.raises(Unavailable) as error:
        Client(relay.url, server.tokens["agent"]).ask("read", {}, call_id="c1", plan_id=f"odd-{id(spoiler)}")
    assert error.value.code == "bad_answer"


def test_an_answer_that_outlasts_its_attempt_is_not_acted_on(server, client, relay):
    def slowly(body):
        while not client.heartbeat(json.loads(body)["attempt_id"]):
            time.sleep(0.2)
        return body

    relay.spoil = {"/calls": [slowly]}
    with pytest.raises(Unavailable) as error:
        Client(relay.url, server.tokens["agent"]).ask("read", {}, call_id="slow", timeout=1)
    assert error.value.code == "too_late"
