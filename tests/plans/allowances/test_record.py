"""What the ledger, Audit and Insights say of allowances, and what the verifier makes of a runtime that lies."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from ledger.append import Entry, append, rfc3339
from ledger.canonical import digest
from ledger.errors import Broken
from ledger.gated import GatedCalls
from ledger.verify_database import verify_database
from plans.core.evaluation.allowance_terms import Terms
from plans.core.verify.allowed_calls import AllowedCalls
from tests.ledger.support import exported, verify
from tests.support.allowances import ask, grant, let_through, payments, terms
from tests.support.pages import words

PREVIEW = Terms.parse(terms(max_calls=2, max_total={"amount": 60}, delegable=True)).in_full()
NOW = timezone.now()


def gate(type, actor="reviewer", preview=PREVIEW, **data):
    shown = {"gate": 1, "kind": "allowance", "digest": digest(preview), "preview": preview, "requires": [{"quorum": 1}]}
    return Entry(f"gate.{type}", actor, shown | data)


def started(amount=5, step="a", attempt=1, **data):
    call = {"gate": None, "digest": "0", "tool": "pay", "args": {"amount": amount, "currency": "USD"}}
    allowed = {"allowance": 1, "allowed_by": ["reviewer"], "approvers": {"reviewer": []}, "requires": [{"quorum": 1}]}
    return Entry("attempt.started", "agent", call | allowed | data, 1, step, attempt)


def drawn(amount):
    data = {"allowance": 1, "child": "below", "call": "0", "amounts": {"amount": amount}, "at": rfc3339(NOW)}
    return Entry("allowance.drawn", "plangate", data)


def used(calls, total):
    return {"calls": calls, "totals": {"amount": str(total)}}


GRANTED = [gate("opened"), gate("decided", decision="approve", groups=[], self_approval=False), gate("approved")]
LENT = {"allowance": 1, "holder": "above", "terms": PREVIEW, "expires_at": rfc3339(NOW + timedelta(hours=1))}
INHERITED = Entry("allowance.inherited", "plangate", LENT)


def verified(entries, later=(), seconds=0):
    append("p", entries, NOW)
    if later:
        append("p", later, NOW + timedelta(seconds=seconds))
    return verify_database(new_check=AllowedCalls).allowed_attempts


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([started()], "no such allowance"),
        ([gate("opened"), started()], "no person had granted"),
        ([gate("opened"), gate("approved"), started()], "needed 1 from the reviewers, and had 0"),
        ([*GRANTED, started(51)], "outside its bound"),
        ([*GRANTED, started(args={"amount": 5, "currency": "USD", "to": "x"})], "must be absent"),
        ([*GRANTED, started(tool="wire")], "for the tool pay"),
        ([*GRANTED, started(1), started(2, "b"), started(3, "c")], "all its calls"),
        ([*GRANTED, started(), started(), started()], "all its calls"),
        ([*GRANTED, started(1), started(2, attempt=2), started(3, attempt=3)], "all its calls"),
        ([*GRANTED, started(40), started(21, "b")], "past its cap"),
        ([*GRANTED, gate("void"), started()], "it had ended"),
        ([*GRANTED, Entry("plan.cancelled", "agent"), started()], "it had ended"),
        ([*GRANTED, started(allowed_by=["admin"])], "had not approved"),
        ([*GRANTED, started(requires=[{"quorum": 2}])], "needed more people"),
        ([gate("opened", preview=PREVIEW | {"max_calls": 0})], "not those of an allowance"),
        ([*GRANTED, drawn(40), started(21)], "past its cap"),
        ([*GRANTED, started(40), drawn(21)], "below drew on allowance 1"),
        ([INHERITED, started(51, used=used(1, 51))], "outside its bound"),
        ([INHERITED, started(used=used(3, 5))], "overdrew"),
        ([INHERITED, started(used=used(2, 61))], "overdrew"),
        ([INHERITED, started(used=used(1, 5)), started(step="b", used=used(1, 10))], "more had been drawn"),
        ([Entry("allowance.inherited", "plangate", LENT | {"terms": PREVIEW | {"delegable": False}})], "not for the"),
    ],
)
def test_a_well_signed_stream_that_oversteps_is_refused(db, entries, message):
    with pytest.raises(Broken, match=message):
        verified(entries)


def test_a_call_after_its_time_is_refused(db):
    with pytest.raises(Broken, match="its time was up"):
        verified(GRANTED, [started()], 3600)


def test_retries_are_counted_once(db):
    assert verified([*GRANTED, started(30), started(30, attempt=2)], [started(30, "b")], 3599) == 3


def test_an_export_verifies_also_for_a_reader_that_knows_only_gates(api):
    plan = payments(api, 5, 6, 499)
    plan.decide(plan.gate("s0"), allow=[terms()])
    let_through(plan)
    rows, old = exported(plan), GatedCalls()
    assert verify(rows).check.checked == 1
    assert [old.objection(json.loads(row["event"]), row["data"]) for row in rows] == [None] * len(rows)
    assert old.checked == 1


def test_audit_says_allowed_by_and_never_approved(api):
    plan = payments(api, 5, 6)
    plan.edit(ask(plan, max_calls=7), {"max_calls": 8})
    gate = grant(plan)
    plan.decide(gate, who="finance-1")
    let_through(plan)

    def found(query):
        return api.call("viewer", "GET", f"/audit?{query}")["items"]

    allowed = found("outcome=allowed&person=finance-1")
    assert [(each["person"], each["gate"]) for each in allowed] == [("reviewer, finance-1", gate["id"])] * 2
    assert allowed[0]["args"] == {"amount": 6, "currency": "USD"}
    assert [each["step_id"] for each in found("outcome=approved")] == [None, None]
    assert (len(found("outcome=edited")), found("outcome=revoked"), found("person=finance")) == (1, [], [])
    browser = api.signed_in("viewer")
    assert "Allowed by reviewer, finance-1, under allowance" in words(browser.get("/audit/"))
    history = words(browser.get(f"/plans/{plan.id}/history/?show=all"))
    assert "allowed by reviewer and finance-1 through an allowance" in history
    assert f"reviewer approved allowance {gate['id']}" in history
    assert "Allowed by reviewer, finance-1" in words(browser.get(f"/plans/{plan.id}/?tab=effects"))


def test_insights_counts_the_questions_saved_and_names_what_is_always_approved(api):
    plan = payments(api, *range(1, 9))
    for n in range(5):
        plan.decide(plan.gate(f"s{n}"))
    grant(plan)
    let_through(plan)
    browser = api.signed_in("viewer")
    page = words(browser.get("/insights/"))
    assert "Questions saved 3by 1 allowance" in page.replace("3 by", "3by")
    assert "Tool pay5 of 5" in page.replace("pay 5 of", "pay5 of")
    other = payments(api, 1)
    other.decide(other.gate("s0"), "reject")
    assert "Approved every time None" in words(browser.get("/insights/"))
