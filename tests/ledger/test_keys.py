import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.exceptions import ImproperlyConfigured

from ledger.canonical import canonical
from ledger.errors import Broken
from ledger.keys import Signer, signer
from ledger.rotation import rotate
from ledger.seals import seal
from ledger.verify_database import verify_database
from tests.ledger.support import exported, paid_plan, verify
from tests.support.api import pay

pytestmark = pytest.mark.usefixtures("own_key")


def stranger():
    return Signer(Ed25519PrivateKey.generate())


def handover(old, new, signed_by=None):
    text = canonical({"type": "key.handover", "old": old.public.text, "new": new.public.text})
    return {"text": text, "old_sig": (signed_by or old).sign(text), "new_sig": (signed_by or new).sign(text)}


def signed_again(rows, key, handovers):
    rows = [row | {"sig": key.sign(row["event"]), "key": key.public.id} for row in rows]
    return [rows[0] | {"handovers": handovers}, *rows[1:]]


def test_any_key_of_the_line_verifies_events_from_before_and_after(api, own_key):
    keys, plan = [signer()], api.submit([pay("p")])
    seal()
    keys.append(rotate())
    plan.decide(plan.gate("p"))
    keys.append(rotate())
    plan.run("p")
    seal()
    rows = exported(plan)
    assert {row["key"] for row in rows} == {key.public.id for key in keys}
    for key in keys:
        assert verify(rows, key.public.text).calls.checked == 1
    assert verify_database().seals == 2
    answer = api.call("viewer", "GET", "/ledger/key")
    assert (answer["public_key"], list(answer["keys"])) == (keys[2].public.text, [key.public.id for key in keys])
    assert own_key.read_text().count("BEGIN PRIVATE KEY") == 1
    assert own_key.stat().st_mode & 0o077 == 0
    with pytest.raises(Broken, match="none of their keys is the one given"):
        verify(rows, stranger().public.text)


def test_nobody_can_add_their_own_key_to_the_line(api):
    rows, forger = exported(paid_plan(api)), stranger()
    for forged in (handover(signer(), forger, signed_by=forger), handover(forger, signer(), signed_by=forger)):
        with pytest.raises(Broken, match="not signed by both"):
            verify(signed_again(rows, forger, [forged]))


def test_a_retired_key_cannot_pass_for_the_trusted_one(api):
    retired, forger = signer(), stranger()
    rotate()
    rows = exported(paid_plan(api))
    true, branch = rows[0]["handovers"], handover(retired, forger)
    for key, handovers, message in [
        (retired, true, "closed with the retired key"),
        (forger, [*true, branch], "Key handover 2: it starts from"),
        (forger, [branch], "none of their keys is the one given"),
        (retired, [*true, handover(signer(), retired)], "back to a key that was retired"),
    ]:
        with pytest.raises(Broken, match=message):
            verify(signed_again(rows, key, handovers))


def test_a_missing_key_is_reported_and_not_replaced(own_key):
    own_key.unlink()
    for action in (signer, rotate, verify_database, seal):
        with pytest.raises(ImproperlyConfigured, match="is missing"):
            action()
    assert not own_key.exists()


@pytest.mark.parametrize("content", [b"", b"hello", json.dumps({"text": "x"}).encode() + b"\n" + stranger().as_file()])
def test_a_damaged_key_is_reported_and_not_replaced(own_key, content):
    own_key.write_bytes(content)
    with pytest.raises(ImproperlyConfigured, match="cannot be read"):
        signer()
    assert own_key.read_bytes() == content


def test_another_key_signs_nothing_and_verifies_nothing(own_key):
    own_key.write_bytes(stranger().as_file())
    with pytest.raises(ImproperlyConfigured, match="last event was signed with"):
        signer()
    with pytest.raises(Broken, match="Event 1 of system: it was signed with the key"):
        verify_database()
