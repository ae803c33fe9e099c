"""Deciding, revoking and editing on the pages."""

import pytest
from django.contrib.messages import get_messages
from django.test import Client

from tests.support.api import pay, step
from tests.support.pages import QUORUM, Fields, page_of, payment, post, words

ROLES = [("agent", False), ("viewer", False), ("reviewer", True), ("admin", True)]


@pytest.mark.parametrize(("who", "may"), ROLES)
@pytest.mark.parametrize(
    ("tail", "fields", "state"),
    [
        ("decide/", {"decision": "approve"}, "approved"),
        ("decide/", {"decision": "reject"}, "rejected"),
        ("revoke/", {}, "void"),
        ("edit/", {"arg-amount": "4"}, "void"),
    ],
)
def test_each_action_as_each_role(api, who, may, tail, fields, state):
    plan, gate = payment(api)
    response = api.signed_in(who).post(page_of(gate, tail), {"digest": gate["digest"], "comment": "Why", **fields})
    assert response.status_code == (302 if may else 403)
    assert plan.gates(state if may else "open")[0]["id"] == gate["id"]


@pytest.mark.parametrize(("who", "may"), ROLES)
def test_keeping_the_earlier_result(api, who, may):
    plan = api.submit([pay("pay"), step("rest")])
    plan.decide(plan.gate("pay"))
    plan.run("pay")
    plan.replan({"op": "replace", "step": pay("pay", 6)})
    client, gate = api.signed_in(who), plan.gate("pay")
    assert ("Keep the earlier result" in client.get(page_of(gate)).text) == may
    post(client, gate, "keep", flag="ran_before")
    assert plan.step("pay")["state"] == ("succeeded" if may else "waiting_approval")


def test_the_author_and_an_outsider_are_refused(api):
    api.apply_policy(rules=QUORUM)
    plan, gate = payment(api, 500, who="finance-1")
    for who in ("finance-1", "admin"):
        response = post(api.signed_in(who), gate, comment="My words")
        assert (response.status_code, "My words" in response.text) == (403, True)
    assert plan.gate("pay")["decisions"] == []


def test_a_link_or_a_forged_form_decides_nothing(api):
    plan, gate = payment(api)
    client, forger = api.signed_in("reviewer"), Client(enforce_csrf_checks=True)
    forger.cookies = client.cookies
    for tail in ("decide/", "revoke/", "edit/"):
        client.get(page_of(gate, tail), {"decision": "approve", "digest": gate["digest"], "comment": "x"})
    assert "This form has expired" in post(forger, gate).text
    assert plan.gate("pay") == gate


def test_on_to_the_next_gate_and_last_to_the_plan(api):
    (first_plan, first), (plan, second) = payment(api), payment(api)
    client = api.signed_in("reviewer")
    assert post(client, first).url == page_of(second)
    assert f'<a href="/plans/{first_plan.id}/">Watch' in client.get(page_of(second)).text
    assert post(client, second).url == f"/plans/{plan.id}/"


@pytest.mark.parametrize("next", ["/plans/?a=b", "https://example.com/", "//example.com", "/\\example.com", "logout"])
def test_next_stays_on_this_site(api, next):
    plan, gate = payment(api)
    expected = next if next.startswith("/plans") else f"/plans/{plan.id}/"
    assert post(api.signed_in("reviewer"), gate, next=next).url == expected


@pytest.mark.parametrize(("fields", "status"), [({"digest": "0" * 64}, 409), ({"decision": "yes"}, 422)])
def test_a_refusal_keeps_what_was_typed(api, fields, status):
    plan = api.submit([step("a")], "careful")
    response = post(api.signed_in("reviewer"), plan.gate(kind="review"), comment="My words", next="/plans/", **fields)
    assert (response.status_code, plan.state) == (status, "in_review")
    assert Fields(response).values.items() >= {"comment": "My words", "next": "/plans/"}.items()


def test_a_stale_page_approves_nothing_and_offers_the_new_preview(api):
    plan, old = payment(api, 90)
    plan.replan({"op": "replace", "step": pay("pay", 900)})
    response, new = post(api.signed_in("reviewer"), old, comment="My words"), plan.gate("pay")
    assert (response.status_code, new["decisions"]) == (409, [])
    assert "amount was 90 and is now 900" in words(response)
    assert "My words" in response.text
    assert f'href="{page_of(new)}"' in response.text


def test_a_warning_that_the_page_did_not_show_must_be_seen_first(api):
    plan, client = api.submit([pay("first"), pay("second")]), api.signed_in("reviewer")
    gate = plan.gate("second")
    before = Fields(client.get(page_of(gate))).values
    plan.decide(plan.gate("first"))
    plan.run("first")
    refused = post(client, gate, **before)
    assert (refused.status_code, "Same call as another step" in refused.text) == (409, True)
    post(client, gate, **Fields(refused).values)
    assert plan.step("second")["state"] == "ready"


def test_an_approval_can_be_revoked_until_it_is_claimed(api):
    plan, gate = payment(api)
    client = api.signed_in("reviewer")
    plan.decide(gate)
    assert page_of(gate, "revoke/") in client.get(page_of(gate)).text
    plan.claim()
    response = client.post(page_of(gate, "revoke/"), {"comment": "My words"})
    assert (response.status_code, "too late" in response.text, "My words" in response.text) == (409, True, True)
    assert page_of(gate, "revoke/") not in response.text


def test_settling_a_doubt_with_an_output(api):
    plan, client = api.submit([step("a", "write")]), api.signed_in("reviewer")
    plan.fail(plan.claim(), "unknown")
    gate = plan.gate("a", "in_doubt")
    refused = post(client, gate, output="{broken")
    assert (refused.status_code, Fields(refused).values["output"]) == (422, "{broken")
    post(client, gate, output='{"id": 7}')
    assert plan.step("a")["output"] == {"id": 7}


def test_an_edit_changes_only_what_was_touched(api):
    schema = {"properties": {"speed": {"enum": ["slow", 2]}, "sure": {"type": "boolean"}, "more": {"type": "string"}}}
    api.apply_policy(tools={"send": {"risk": "high", "args_schema": schema}})
    texts = {"code": "42", "lines": "\na\n b ", "dos": "a\r\nb", "hidden": "a\u200b\0", "": " ", "a b\n": ""}
    args = {**texts, "big": 10**30, "float": 1.0, "none": None, "list": [{"a": "é"}], "speed": "slow", "sure": True}
    plan, client = api.submit([step("a", "send", args=args)]), api.signed_in("reviewer")
    address = page_of(plan.gate("a"), "edit/")
    untouched = Fields(client.get(address)).values
    assert "The edit changes no value" in client.post(address, untouched).text

    response = client.post(address, {**untouched, "arg-code": "43", "arg-speed": "2", "arg-lines": "x\r\ny"})
    assert response.url == page_of(plan.gate("a"))
    assert plan.gate("a")["preview"]["args"] == {**args, "code": "43", "speed": 2, "lines": "x\ny"}


@pytest.mark.parametrize(
    ("amount", "cause"),
    [("1,5", "A comma marks"), ("NaN", "plain number"), ('"5"', "schema"), ("99", "Too much")],
)
def test_a_refused_edit_keeps_what_was_typed(api, amount, cause):
    api.apply_policy(rules=[{"id": "cap", "tool": "pay", "when": "args.amount > 50", "deny": "Too much"}])
    plan, gate = payment(api)
    typed = {"digest": gate["digest"], "arg-amount": amount, "comment": "My words"}
    response = api.signed_in("reviewer").post(page_of(gate, "edit/"), typed)
    assert (response.status_code, plan.gate("pay")) == (422, gate)
    assert cause in words(response)
    assert Fields(response).values.items() >= typed.items()


def test_only_editable_arguments_have_a_field(api):
    api.apply_policy(tools={"send": {"risk": "high", "editable": ["text"]}})
    plan = api.submit([step("a", "send", args={"text": "Hi", "to": "C-7"})])
    response = api.signed_in("reviewer").get(page_of(plan.gate("a"), "edit/"))
    assert [name for name in Fields(response).values if name.startswith("arg-")] == ["arg-text"]
    assert 'to "C-7"' in words(response)


@pytest.mark.parametrize(("who", "may"), ROLES)
def test_ticked_calls_are_approved_each_by_its_own_digest(api, who, may):
    plan, client = api.submit([pay(id, n) for n, id in enumerate("abcd")]), api.signed_in(who)
    shown, ticked = Fields(client.get(f"/plans/{plan.id}/gates/")).values, [plan.gate(id)["id"] for id in "abc"]
    plan.edit(plan.gate("c"), {"amount": 99})
    response = client.post(f"/plans/{plan.id}/gates/approve/", {**shown, "gate": [*ticked, "x"]})
    assert [id for id, state in plan.states().items() if state == "ready"] == (["a", "b"] if may else [])
    assert any("Not approved: Pay 2.00" in str(note) for note in get_messages(response.wsgi_request)) == may
