import base64
import hashlib
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ledger import export
from ledger.canonical import canonical, sha256
from ledger.errors import Broken
from ledger.keys import Signer, signer
from ledger.verify_export import verify_export
from tests.ledger.support import exported, paid_plan, verify


@pytest.fixture
def rows(api):
    return exported(paid_plan(api))


def rewritten(row, **fields):
    text = canonical(json.loads(row["event"]) | fields)
    return row | {"event": text, "hash": sha256(text)}


def test_a_verifier_written_from_the_docs_agrees(api, monkeypatch):
    monkeypatch.setattr(export, "BATCH", 4)
    plan = paid_plan(api, goal="Line\u2028separator, \0, 账户 and a large integer", facts={"n": 2**80})
    rows, prev = exported(plan), None
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(api.call("agent", "GET", "/ledger/key")["public_key"]))
    for seq, row in enumerate(rows, 1):
        event = json.loads(row["event"])
        key.verify(base64.b64decode(row["sig"]), row["event"].encode())
        assert (event["seq"], event["prev"]) == (seq, prev)
        assert event["data_hash"] == hashlib.sha256(row["data"].encode()).hexdigest()
        assert row["hash"] == (prev := hashlib.sha256(row["event"].encode()).hexdigest())
    assert event["type"] == "export.end"
    assert len(rows) == len(plan.events()) + 1
    assert verify(rows).calls.checked == 1


def test_only_those_who_may_read_a_plan_can_export_it(api):
    plan = paid_plan(api)
    assert api.send("agent", "GET", f"/plans/{plan.id}/export").status_code == 200
    api.call("careful", "GET", f"/plans/{plan.id}/export", status=404)
    api.call(None, "GET", f"/plans/{plan.id}/export", status=401)
    api.call("admin", "GET", "/plans/system/export", status=404)


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda r: [r[0] | {"data": r[0]["data"].replace("4200", "42")}, *r[1:]], "Event 1 of .*data was altered"),
        (lambda r: [*r[:2], r[2] | {"event": r[2]["event"] + " "}, *r[3:]], "Event 3 of .*hash"),
        (lambda r: [*r[:2], rewritten(r[2], actor="someone"), *r[3:]], "Event 3 of .*signature"),
        (lambda r: [*r[:2], r[2] | {"sig": r[3]["sig"]}, *r[3:]], "Event 3 of .*signature"),
        (lambda r: [*r[:2], r[2] | {"sig": "not base64 é"}, *r[3:]], "Event 3 of .*signature"),
        (lambda r: r[1:], "Event 1 of .*missing"),
        (lambda r: r[:2] + r[3:], "Event 3 of .*missing"),
        (lambda r: [*r[:2], r[3], r[2], *r[4:]], "Event 3 of .*out of order"),
        (lambda r: r[:3] + r[2:], "Event 4 of .*out of order"),
        (lambda r: r[:5], "Event 6 of .*cut off"),
        (lambda r: r[:-1], "cut off"),
        (lambda r: r[:5] + r[-1:], "Event 6 of .*missing"),
        (lambda r: [*r[:5], rewritten(r[-1], seq=6, prev=r[4]["hash"])], "Event 6 of .*signature"),
        (lambda r: r + r[-1:], "after the end"),
        (lambda r: [*r[:2], r[2] | {"data": None}, *r[3:]], "Event 3 of .*no purge is on record"),
        (lambda r: [*r[:2], r[2] | {"data": 7}, *r[3:]], "Line 3: it is not JSON"),
        (lambda r: [*r[:2], r[2] | {"event": "\ud800"}, *r[3:]], "Line 3: it is not JSON"),
        (lambda r: [r[0] | {"handovers": [{"text": "{}"}]}, *r[1:]], "Key handover 1: it is malformed"),
        (lambda r: [r[0] | {"key": "\x1b[2J"}, *r[1:]], r"signed with the key \?\[2J"),
    ],
)
def test_a_changed_export_is_rejected_at_its_place(rows, tamper, message):
    with pytest.raises(Broken, match=message):
        verify(tamper(rows))


def test_an_event_of_another_plan_is_rejected(api, rows):
    other = exported(paid_plan(api))
    with pytest.raises(Broken, match=r"Event 3 of .*belongs to the stream"):
        verify([*rows[:2], other[2], *rows[3:]])


def test_a_signed_event_from_another_history_is_rejected(rows):
    forked = rewritten(rows[2], actor="someone")
    with pytest.raises(Broken, match=r"Event 4 of .*follows the hash"):
        verify([*rows[:2], forked | {"sig": signer().sign(forked["event"])}, *rows[3:]])


def test_a_wrong_key_is_rejected(rows):
    with pytest.raises(Broken, match=r"Event 1: it was signed with the key"):
        verify(rows, Signer(Ed25519PrivateKey.generate()).public.text)


@pytest.mark.parametrize("content", [b"", b"\n\n", b"hello", b"[]", b"{}", b"null", b"\xff\xfe\x00", b"[" * 100_000])
def test_a_file_that_is_no_export_gets_one_line(content):
    with pytest.raises(Broken, match=r"\ANot a Plangate export: [^\n]+\Z"):
        verify_export(content.splitlines(), Signer(Ed25519PrivateKey.generate()).public)
