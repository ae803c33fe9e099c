"""Streams that a faulty runtime might write: well signed, and wrong."""

import pytest
from django.utils import timezone

from ledger.append import Entry, append
from ledger.canonical import digest
from ledger.errors import Broken
from ledger.verify_database import verify_database
from tests.support.api import pay, step

PREVIEW = {"plan_id": "p", "step_id": "pay", "tool": "pay", "args": {"amount": 5}, "inputs": {}}


def gate(type, **data):
    return Entry(f"gate.{type}", "a", {"gate": 1, "kind": "step", "digest": digest(PREVIEW), **data}, step="pay")


def started(step="pay", **data):
    call = {"gate": 1, "digest": digest(PREVIEW), "tool": "pay", "args": {"amount": 5}}
    return Entry("attempt.started", "a", call | data, step=step)


OPENED, SIGNED, APPROVED = gate("opened", preview=PREVIEW), gate("decided", decision="approve"), gate("approved")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([started()], "not approved"),
        ([OPENED, started()], "not approved"),
        ([OPENED, started(gate=None)], "not approved"),
        ([OPENED, SIGNED, started()], "not approved"),
        ([OPENED, APPROVED, started()], "not approved by a person"),
        ([OPENED, SIGNED, APPROVED, gate("void"), started()], "not approved"),
        ([OPENED, SIGNED, APPROVED, gate("expired"), started()], "not approved"),
        ([OPENED, SIGNED, APPROVED, gate("reopened"), started()], "not approved"),
        ([OPENED, SIGNED, APPROVED, started(digest="0" * 64)], "under the digest 000"),
        ([OPENED, SIGNED, APPROVED, started(args={"amount": 5.0})], "another call"),
        ([OPENED, SIGNED, APPROVED, started(tool="wire")], "another call"),
        ([OPENED, SIGNED, APPROVED, started("other")], "another call"),
        ([OPENED, gate("decided", decision="approve", digest="0" * 64)], "no gate 1 stands"),
        ([gate("opened", preview=PREVIEW | {"args": {}})], "does not have the digest"),
        ([Entry("gate.opened", "a")], "not a well-formed event"),
    ],
)
def test_a_call_that_was_not_approved_as_made_is_rejected(db, entries, message):
    append("p", entries, timezone.now())
    with pytest.raises(Broken, match=f"Event {len(entries)} of p: .*{message}"):
        verify_database()


def test_the_same_events_in_order_verify(db):
    append("p", [OPENED, SIGNED, APPROVED, started()], timezone.now())
    assert verify_database().gated_attempts == 1


def test_edits_retries_reopened_gates_and_undos_verify(api):
    plan = api.submit([pay("p", compensate={"tool": "put"}), step("last", after=["p"])])
    gate = plan.edit(plan.gate("p"), {"amount": 4})
    plan.decide(gate)
    api.apply_policy(rules=[{"id": "all", "tool": "pay", "require": {"group": "finance"}}])
    api.wait(1)
    plan.decide(plan.gate("p"), who="finance-1")
    plan.fail(plan.claim("p"), "retryable")
    api.wait(2)
    plan.run("p")
    plan.post("/cancel")
    plan.decide(plan.gate("p:undo"))
    plan.run("p:undo")
    assert plan.events("gate.reopened")
    assert verify_database().gated_attempts == 3
