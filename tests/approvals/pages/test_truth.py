"""Pages name outcomes as the ledger records them, and take forms and words as people send them."""

import csv
import io
from datetime import timedelta
from importlib import import_module
from zoneinfo import ZoneInfo

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from accounts.models import SentForm, Token
from audit.models import Measure, Record
from ledger.keys import signer
from plans.models import Comment, Plan
from tests.support.api import PASSWORD, pay, step
from tests.support.pages import QUORUM, Fields, listed, page_of, payment, post, words


def token_of(client, address):
    return {"csrfmiddlewaretoken": Fields(client.get(address)).values["csrfmiddlewaretoken"]}


def in_doubt(api):
    plan, gate = payment(api)
    plan.decide(gate)
    plan.fail(plan.claim("pay"), "unknown")
    return plan, gate, plan.gate("pay", "in_doubt")


def decided(api, **query):
    return api.signed_in("viewer").get("/", {"tab": "decided", **query})


def audit(api, query=""):
    return api.call("viewer", "GET", f"/audit?{query}")["items"]


@pytest.mark.parametrize(
    ("answer", "then", "word", "outcome"),
    [
        ("approve", "it took effect", "It happened", "happened"),
        ("reject", "it failed, and had no effect", "It did not happen", "did_not_happen"),
    ],
)
def test_a_call_in_doubt_is_named_by_what_is_known(api, answer, then, word, outcome):
    plan, gate, doubt = in_doubt(api)
    reader = api.signed_in("viewer")
    assert "it is in doubt, and may have taken effect" in words(reader.get(page_of(gate)))
    plan.decide(doubt, answer, "finance-1")
    assert then in words(reader.get(page_of(gate)))
    assert f"{word} finance-1" in words(decided(api))
    assert [record["outcome"] for record in audit(api, "person=finance-1")] == [outcome]


def test_a_settled_doubt_shows_the_output_and_earlier_answers(api):
    plan, _, first = in_doubt(api)
    plan.decide(first, "reject", "finance-1", comment="Not on the statement")
    api.wait(600)
    plan.fail(plan.claim("pay"), "unknown")
    second = plan.gate("pay", "in_doubt")
    plan.decide(second, output={"transfer": "TR-77"})
    said = words(api.signed_in("viewer").get(page_of(second)))
    assert "TR-77" in said
    assert "finance-1 said that it did not happen" in said
    assert "Not on the statement" in said


@pytest.mark.parametrize("ending", ["revoked", "rejected"])
def test_approving_again_from_an_old_page_says_what_happened(api, ending):
    api.apply_policy(rules=QUORUM)
    plan, gate = payment(api, 500)
    plan.decide(gate, who="finance-1")
    plan.revoke(gate, "finance-2") if ending == "revoked" else plan.decide(gate, "reject", "finance-2")
    answer = post(api.signed_in("finance-1"), gate)
    assert answer.status_code == 409
    assert f"{ending} by finance-2" in words(answer).lower()
    assert f"{ending.title()} finance-2 just now" in words(decided(api))


def test_decided_names_the_editor_and_finds_people(api):
    plan, gate = payment(api)
    new = plan.edit(gate, {"amount": 4}, "finance-1")
    plan.decide(new, who="finance-2")
    assert "Edited finance-1" in words(decided(api))
    assert listed(decided(api, q="Finance-1"), "decided") == [gate["id"]]
    assert listed(decided(api, q="finance-2"), "decided") == [new["id"]]


def test_insights_counts_a_revoked_approval_as_revoked(api):
    plan, gate = payment(api)
    plan.decide(gate)
    plan.revoke(gate)
    reader = api.signed_in("viewer")
    assert plan.id in words(reader.get("/insights/tool_revoked/"))
    assert plan.id not in words(reader.get("/insights/tool_approved/"))
    assert "1 plans" not in words(reader.get("/insights/")) + words(reader.get("/insights/plans/"))


def test_upgrading_corrects_what_was_indexed(api):
    plan, _, doubt = in_doubt(api)
    plan.decide(doubt, who="finance-1")
    other, gate = payment(api)
    other.revoke(gate)
    audit(api)
    Record.objects.filter(outcome="happened").update(outcome="approved")
    Measure.objects.filter(figure="tool_revoked").update(figure="tool_approved")
    import_module("audit.migrations.0002_since_0_1_0").rename_outcomes(apps, None)
    assert [record["person"] for record in audit(api, "outcome=happened")] == ["finance-1"]
    assert Measure.objects.filter(figure="tool_revoked").count() == 1


def test_an_approval_keeps_its_policy_when_the_same_one_is_applied_again(api):
    plan, gate = payment(api)
    plan.decide(gate)
    api.apply_policy(rules=QUORUM)
    api.apply_policy()
    reader = api.signed_in("viewer")
    assert "under policy v1" in words(reader.get(page_of(gate)))
    assert "policy v1" in words(reader.get("/audit/"))
    rows = csv.DictReader(io.StringIO(b"".join(reader.get("/audit.csv")).decode("utf-8-sig")))
    assert [row["policy"] for row in rows] == ["1"]


def test_a_cancelled_plan_says_who_and_why_and_its_proof_has_the_key(api):
    plan, _ = payment(api)
    client = api.signed_in("reviewer")
    client.post(f"/plans/{plan.id}/cancel/", {"reason": "Paid\r\nby hand"})
    assert "Cancelled by reviewer: “Paid by hand”" in words(client.get(f"/plans/{plan.id}/"))
    assert signer().public.text in words(client.get(f"/plans/{plan.id}/history/chain/"))


def test_a_form_is_acted_on_once_and_a_fresh_page_again(api):
    plan, client = api.submit([step("a")]), api.signed_in("reviewer")
    page, address = f"/plans/{plan.id}/", f"/plans/{plan.id}/comments/"
    form = {"version": 1, "text": "One\r\ntwo", **token_of(client, page)}
    first, second = client.post(address, form), client.post(address, form)
    assert first.url == second.url
    assert "already sent" in words(client.get(page))
    client.post(address, form | {"text": "Other words"})
    client.post(address, form | token_of(client, page))
    assert [each.text for each in Comment.objects.order_by("pk")] == ["One\ntwo", "Other words", "One\ntwo"]


def test_uploads_are_told_apart_by_their_content(api):
    client = api.signed_in("reviewer")
    form = token_of(client, "/new/")
    for goal in ("One", "One", "Two"):
        client.post("/new/", {**form, "file": SimpleUploadedFile("p.yaml", f"goal: {goal}\nsteps: [id: a]".encode())})
    assert sorted(Plan.objects.values_list("goal", flat=True)) == ["One", "Two"]


def test_a_reload_issues_no_other_token(api):
    client, before = api.signed_in("admin"), Token.objects.count()
    form = token_of(client, "/people/agent/")
    assert client.post("/people/agent/tokens/", form).status_code == 200
    assert client.post("/people/agent/tokens/", form).url == "/people/agent/"
    assert Token.objects.count() == before + 1


def test_a_refused_form_may_be_sent_again_and_an_unanswered_one_may_not(api):
    plan, client = api.submit([step("a")]), api.signed_in("reviewer")
    address = f"/plans/{plan.id}/comments/"
    form = {"version": 1, "text": "My words", **token_of(client, f"/plans/{plan.id}/")}
    assert [client.post(address, form | {"step": "b"}).status_code for _ in range(2)] == [422, 422]
    client.post(address, form)
    SentForm.objects.update(led_to="", sent_at=timezone.now() - timedelta(minutes=1))  # as a crash leaves it
    again = client.post(address, form)
    assert (again.status_code, Comment.objects.count()) == (409, 1)
    assert "My words" in words(again)


@pytest.mark.parametrize("has_referer", [True, False])
def test_signing_in_again_leads_back_to_the_page_with_the_words(api, client, has_referer):
    page = f"/plans/{api.submit([step('a')]).id}/"
    headers = {"Referer": f"http://testserver{page}?step=a"} if has_referer else {}
    login = client.post(f"{page}comments/", {"version": 1, "text": "My words"}, headers=headers).url
    back = client.post(login, {"username": "reviewer", "password": PASSWORD}, follow=True)
    assert back.redirect_chain[-1][0] == page + ("?step=a" if has_referer else "")
    assert "My words" in words(back)
    assert "was not sent" not in words(client.get(page))
    assert not Comment.objects.exists()


@pytest.mark.parametrize(
    ("typed", "is_found"),
    [
        *((word, True) for word in ("überweisung", "u\u0308berweisung", "отчёт", "MÜLLER", "1240.00", "1,240.0")),
        *((word, False) for word in ("1240.50", "124.00", "240.000", "möller", "ü(")),
    ],
)
def test_search_takes_words_as_they_are_typed(api, typed, is_found):
    plan = api.submit([pay("pay", 1240)], plan_id="a124f-240c", goal="Überweisung an Müller, ОТЧЁТ")
    plan.decide(plan.gate("pay"))
    reader = api.signed_in("viewer")
    assert bool(listed(decided(api, q=typed), "decided")) == is_found
    assert ("Pay 1,240.00" in words(reader.get("/audit/", {"q": typed}))) == is_found
    if not typed[0].isdigit():
        assert (plan.id in words(reader.get("/plans/", {"q": typed}))) == is_found


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12"])
def test_audit_filters_by_the_days_that_it_shows(api, zone):
    plan, gate = payment(api)
    plan.decide(gate)
    reader, local = api.signed_in("viewer"), timezone.now().astimezone(ZoneInfo(zone))
    said = words(reader.get("/audit/", {"since": local.date(), "until": local.date(), "zone": zone}))
    assert f"Days and times are in {zone}" in said
    assert f"{local.day} {local:%b %Y}," in said
    assert "are in UTC" in words(reader.get("/audit/", {"until": "9999-12-31", "zone": "../nowhere"}))
    assert reader.get("/audit/", {"since": "0001-01-01", "until": "9999-12-31", "zone": zone}).status_code == 200


@pytest.mark.parametrize(("typed", "why"), [("1,200", "A comma marks"), ("$12", "not a plain number"), ("", "empty")])
def test_an_amount_that_is_unclear_is_refused_in_plain_words(api, typed, why):
    _, gate = payment(api)
    answer = api.signed_in("reviewer").post(page_of(gate, "edit/"), {"digest": gate["digest"], "arg-amount": typed})
    assert answer.status_code == 422
    assert why in words(answer)
    assert "not JSON" not in words(answer)


def test_a_secret_is_edited_in_an_empty_password_field(api):
    api.apply_policy(tools={"deploy": {"risk": "high", "secret": ["key"]}})
    plan = api.submit([step("d", "deploy", args={"key": "old-secret", "count": 1})])
    client = api.signed_in("reviewer")

    def edit(**fields):
        address = page_of(plan.gate("d"), "edit/")
        return client.post(address, Fields(client.get(address)).values | fields)

    handle = plan.gate("d")["preview"]["args"]["key"]
    refused = edit(**{"arg-key": "new-secret", "arg-count": "1,2"})
    assert 'type="password" name="arg-key"' in refused.text
    assert "new-secret" not in refused.text
    assert "Type key again" in words(refused)
    edit(**{"arg-count": "2"})
    assert plan.gate("d")["preview"]["args"] == {"key": handle, "count": 2}
    edit(**{"arg-key": "new-secret"})
    plan.decide(plan.gate("d"))
    assert plan.claim("d")["args"]["key"] == "new-secret"
