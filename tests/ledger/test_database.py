import pytest
from django.db import IntegrityError, transaction

from ledger import seals
from ledger.errors import Broken
from ledger.models import Event, EventData, Stream
from ledger.seals import seal, seal_file
from ledger.verify_database import verify_database
from tests.ledger.support import paid_plan, unguarded

pytestmark = pytest.mark.usefixtures("own_key")


def events(plan, **filters):
    return Event.objects.filter(stream__name=plan.id, **filters)


def remove(found):
    with unguarded():
        EventData.objects.filter(event__in=found).delete()
        found.delete()


def roll_back(plan, seq):
    remove(events(plan, seq__gt=seq))
    Stream.objects.filter(name=plan.id).update(seq=seq, head=events(plan, seq=seq).get().hash)


def test_an_untouched_ledger_verifies(api):
    paid_plan(api), paid_plan(api)
    seal()
    seen = []
    totals = verify_database(on_event=lambda: seen.append(1))
    assert (totals.streams, totals.gated_attempts, totals.seals) == (3, 2, 1)
    assert totals.events == len(seen) == Event.objects.count()


def test_the_database_refuses_to_change_or_delete_an_event(api):
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Event.objects.update(actor="someone")
    EventData.objects.all().delete()
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        Event.objects.all().delete()


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"text": "{}"}, "hash"), ({"sig": "AAAA"}, "signature"), ({"actor": "someone"}, "columns for searching")],
)
def test_an_altered_event_is_named(api, fields, message):
    plan = paid_plan(api)
    with unguarded():
        events(plan, seq=4).update(**fields)
    with pytest.raises(Broken, match=f"Event 4 of {plan.id}: .*{message}"):
        verify_database()


def test_altered_or_missing_data_is_named(api):
    plan = paid_plan(api)
    data = EventData.objects.filter(event=events(plan, seq=4).get())
    data.update(text="{}")
    with pytest.raises(Broken, match=f"Event 4 of {plan.id}: its data was altered"):
        verify_database()
    EventData.objects.filter(event__in=events(plan)).delete()
    with pytest.raises(Broken, match=f"Event 1 of {plan.id}: .*no purge is on record"):
        verify_database()


@pytest.mark.parametrize("which", [{"seq": 4}, {"seq__gte": 4}])
def test_removed_events_are_named(api, which):
    plan = paid_plan(api)
    remove(events(plan, **which))
    with pytest.raises(Broken, match=f"Event 4 of {plan.id}: it is missing"):
        verify_database()


def test_a_head_that_was_moved_back_is_named(api):
    plan = paid_plan(api)
    Stream.objects.filter(name=plan.id).update(seq=3, head=events(plan, seq=3).get().hash)
    with pytest.raises(Broken, match=f"Event 4 of {plan.id}: .*head was moved back"):
        verify_database()


def test_only_a_seal_shows_a_rollback(api):
    plan = paid_plan(api)
    seal()
    roll_back(plan, 3)
    with pytest.raises(Broken, match=f"of {plan.id}: seal 1 .*rolled back to event 3"):
        verify_database()
    copy = seal_file().rename(seal_file().with_name("copy"))
    assert verify_database().seals == 0
    with pytest.raises(Broken, match="rolled back"):
        verify_database(copy)


def test_a_seal_shows_a_stream_that_was_rewritten_to_the_same_length(api):
    plan = api.submit([{"id": "a"}])
    before = len(plan.events())
    plan.post("/versions/1/comments", {"text": "No"}, 201, "reviewer")
    seal()
    roll_back(plan, before)
    plan.post("/versions/1/comments", {"text": "Yes"}, 201, "reviewer")
    seal()
    with pytest.raises(Broken, match=f"Event {before + 1} of {plan.id}: .*rewritten"):
        verify_database()


def test_a_seal_shows_a_deleted_stream(api):
    plan = paid_plan(api)
    seal()
    remove(events(plan))
    Stream.objects.filter(name=plan.id).delete()
    with pytest.raises(Broken, match=f"of {plan.id}: .*was deleted"):
        verify_database()


def test_a_seal_holds_only_what_moved_unless_its_file_is_new(api, monkeypatch):
    monkeypatch.setattr(seals, "HEADS_PER_SEAL", 2)
    paid_plan(api), paid_plan(api)
    assert (seal(), seal()) == (3, 0)
    paid_plan(api)
    assert (seal(), verify_database().seals) == (1, 3)
    seal_file().unlink()
    assert seal() == 4


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda lines: lines[1:], "Seal 1 .*one was removed"),
        (lambda lines: [lines[0], lines[1].replace("plan-", "nalp-")], "Seal 2 .*signature"),
        (lambda lines: [lines[0], "[]\n"], "Seal 2 .*not a seal"),
    ],
)
def test_a_changed_seal_is_named(api, tamper, message):
    seal(), paid_plan(api), seal()
    seal_file().write_text("".join(tamper(seal_file().read_text().splitlines(keepends=True))))
    with pytest.raises(Broken, match=message):
        verify_database()


def test_a_seal_that_a_crash_tore_is_dropped(api):
    seal()
    seal_file().write_bytes(seal_file().read_bytes() + b'{"seal": "{')
    assert verify_database().seals == 1
    paid_plan(api), seal()
    assert verify_database().seals == 2
