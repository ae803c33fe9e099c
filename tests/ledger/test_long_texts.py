"""A long string is stored once for its plan, and nobody who reads or searches can tell."""

import json

import pytest
from django.apps import apps
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from audit.purge import purge
from ledger import long_texts
from ledger.canonical import Encoded, canonical, canonical_object
from ledger.errors import Broken
from ledger.models import LongText
from ledger.verify_database import verify_database
from plans.models import Plan
from tests.support.api import PlanDriver

FILE = 'print("a line of the file")\n' * 200 + "xylophone \x01 \\"
TEXTS = st.text('a"\\\x01\n', max_size=6).flatmap(lambda text: st.sampled_from([text, text * long_texts.LONG]))


def copies():
    tables = {model._meta.db_table for model in apps.get_models()}
    with connection.cursor() as cursor:
        return sum(str(cursor.execute(f"SELECT * FROM {table}").fetchall()).count("xylophone") for table in tables)


def ask(api, run="run"):
    body = {"plan_id": run, "call_id": "c", "tool": "pay", "args": {"amount": 5, "content": FILE}}
    return api.call("agent", "POST", "/calls", body)


@pytest.fixture
def written(api):
    run = PlanDriver(api, "run", "agent")
    run.decide(ask(api)["gate"])
    claim = ask(api)
    assert claim["args"]["content"] == FILE
    run.finish(claim)
    run.post("/close")
    return run


@given(st.dictionaries(TEXTS, st.lists(TEXTS, max_size=2), max_size=2))
def test_text_is_split_only_at_whole_strings(value):
    short, found = long_texts.split("run", text := canonical(value))
    assert all(isinstance(json.loads(string), str) for string in found.values())
    assert len(short) < 10 * long_texts.LONG
    for key, string in found.items():
        short = short.replace(long_texts.MARK + key, string)
    assert short == text
    assert canonical_object({name: Encoded(canonical(part)) for name, part in value.items()}) == text


def test_an_approved_file_is_stored_once_and_read_whole(api, written):
    records = api.call("viewer", "GET", "/audit?q=xylophone")["items"]
    assert [(each["outcome"], each["args"]["content"]) for each in records] == [("effect", FILE), ("approved", FILE)]
    assert copies() == 1
    assert written.events("attempt.started")[0]["data"]["args"]["content"] == FILE
    assert verify_database().gated_attempts == 1


@pytest.mark.parametrize(("page", "shown"), [("/", "Pay 5.00"), ("/plans/", "the-run")])
def test_a_search_finds_a_word_in_a_long_string(api, page, shown):
    ask(api, "the-run")
    client = api.signed_in("reviewer")
    assert shown in client.get(f"{page}?q=xylophone").text
    assert shown not in client.get(f"{page}?q=trombone").text


def test_a_purge_erases_its_own_plans_copy_only(api, written):
    ask(api, "other")
    purge(Plan.objects.get(plan_id="run"))
    assert list(LongText.objects.values_list("stream", flat=True)) == ["other"]
    assert copies() == 1
    assert ask(api, "other")["gate"]["preview"]["args"]["content"] == FILE
    assert verify_database().purged


@pytest.mark.parametrize("tamper", [lambda rows: rows.update(text='"other"'), lambda rows: rows.delete()])
def test_the_verifier_notices_a_long_string_that_was_tampered_with(written, tamper):
    tamper(LongText.objects.all())
    with pytest.raises(Broken, match="of run"):
        verify_database()
