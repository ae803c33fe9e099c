"""How a decision was made, and the rules that list the ways that count."""

import json

import pytest
from django.utils import timezone

from accounts.links import issue_link
from accounts.models import User
from accounts.passkeys import keys
from accounts.users import change_user
from ledger.verify_database import verify_database
from plans.core.base.problems import InvalidDocument
from plans.core.verify.allowed_calls import AllowedCalls
from plans.errors import Unproven
from plans.models import Gate
from plans.runtime.actions.decide import decide
from tests.accounts.test_credentials import by_link, by_password, choose_password
from tests.support import allowances, trees
from tests.support.api import TOOLS, pay, step
from tests.support.pages import Fields, listed, page_of, payment, post, words
from tests.support.passkeys import Holder, holder, rule, stored

WEAK = "stronger_proof_needed"
LARGE = {"args": {"amount": {"min": 0, "max": 900}, "currency": {"equals": "USD"}}}


@pytest.fixture
def api(api):
    api.apply_policy(rules=[rule()])
    yield api
    verify_database(new_check=AllowedCalls)


@pytest.fixture
def ada(api):
    return holder(api, "finance-1")


def user(name):
    return User.objects.get(name=name)


def decided(plan):
    return [event["data"] for event in plan.events("gate.decided")]


def refused(plan, gate, decision="approve", **fields):
    return plan.decide(gate, decision, status=403, **fields)["code"] == WEAK


def in_chat(gate, decision="approve"):
    User.objects.filter(name="reviewer", chat_linked_at=None).update(chat_linked_at=timezone.now())
    return decide(Gate.objects.get(pk=gate["id"]), user("reviewer"), decision, gate["digest"], "Seen", via="chat")


def tick(gates):
    return {"gate": [gate["id"] for gate in gates], **{f"seen-{gate['id']}": gate["digest"] for gate in gates}}


def test_each_route_says_how_it_came(api, ada):
    plan, page = allowances.payments(api, 1, 2, 3, 4, 5), api.signed_in("reviewer")
    gates = [plan.gate(f"s{n}") for n in range(5)]
    plan.decide(gates[0])
    post(page, gates[1], via="passkey")
    page.post(f"/plans/{plan.id}/gates/approve/", tick(gates[2:3]))
    ada.decide(gates[3])
    in_chat(gates[4], "reject")
    auth_methods = ["token", "page", "page", "passkey", "chat"]
    assert [(each["via"], each["vouchers"]) for each in decided(plan)] == [
        (auth_method, []) for auth_method in auth_methods
    ]
    assert [api.call("viewer", "GET", f"/gates/{gate['id']}")["decisions"][0]["via"] for gate in gates] == auth_methods
    assert "approved this preview with a passkey" in words(page.get(page_of(gates[3])))


@pytest.mark.parametrize("lent", ["token", "link", "password"])
def test_whoever_lent_the_credential_is_named(api, lent):
    plan, gate = payment(api)
    if lent == "token":
        api.tokens["lent"] = api.call("admin", "POST", "/users/reviewer/tokens", {}, 201)["token"]
        plan.decide(gate, who="lent")
    else:
        client = by_link(issue_link(user("admin"), user("reviewer")))
        if lent == "password":
            choose_password(client)
            client = by_password("reviewer")
        post(client, gate)
    assert decided(plan)[0]["vouchers"] == plan.gates("approved")[0]["decisions"][0]["vouchers"] == ["admin"]
    for page in (page_of(gate), f"/plans/{plan.id}/history/"):
        assert "came through admin" in words(api.signed_in("viewer").get(page))


def test_only_a_listed_way_approves_and_any_rejects(api, ada):
    plan, gate = payment(api, 9000)
    assert refused(plan, gate)
    assert post(ada.client, gate).status_code == 403
    assert ada.post(page_of(gate, "decide/"), {"sign": "approve", "digest": gate["digest"]}).status_code == 422
    ada.post(f"/plans/{plan.id}/gates/approve/", tick([gate]))
    ada.post(f"/plans/{plan.id}/gates/approve/", tick([gate]) | {"sign": "approve"})
    assert (decided(plan), plan.claim()) == ([], None)
    ada.decide(gate)
    assert plan.claim()
    plan, gate = payment(api, 9000)
    assert plan.decide(gate, "reject")["state"] == "rejected"


def test_chat_counts_only_where_it_is_listed(api):
    api.apply_policy(rules=[rule(via=["chat"])])
    with pytest.raises(Unproven):
        in_chat(payment(api, 5)[1])
    assert in_chat(payment(api, 9000)[1]).state == "approved"


@pytest.mark.parametrize("via", [[], ["phone"]])
def test_a_list_that_nobody_could_meet_is_refused(api, via):
    with pytest.raises(InvalidDocument, match="passkey"):
        api.apply_policy(rules=[rule(via=via)])


def test_a_page_offers_only_what_would_count(api, ada):
    _, gate = payment(api, 9000)
    pages = [client.get(page_of(gate)) for client in (ada.client, api.signed_in("reviewer"))]
    pages.append(holder(api, "finance-2", confirmed=False).client.get(page_of(gate)))
    assert not any("Approve these values" in words(page) for page in pages)
    assert ["Approve with a passkey" in words(page) for page in pages] == [True, False, False]
    assert "You have none yet" in words(pages[1])
    assert "Yours has not been confirmed yet" in words(pages[2])


def test_a_gate_is_stuck_until_enough_people_have_keys(api, ada):
    api.apply_policy(rules=[rule(quorum=2)])
    _, gate = payment(api, 9000)
    assert listed(api.signed_in("admin").get("/"), "undecidable") == [gate["id"]]
    holder(api, "finance-2")
    assert listed(api.signed_in("admin").get("/?tab=undecidable"), "undecidable") == []


def test_a_key_that_is_confirmed_later_does_not_strengthen_what_it_signed_before(api):
    api.apply_policy()
    new, (plan, gate) = holder(api, "finance-1", confirmed=False), payment(api, 9000)
    new.decide(gate)
    keys.confirm(stored(new.device), None)
    api.apply_policy(rules=[rule()])
    assert plan.claim() is None


def test_a_stricter_policy_is_counted_at_the_claim_and_the_approver_may_sign_anew(api, ada):
    api.apply_policy()
    plan, gate = payment(api, 9000)
    plan.decide(gate, who="finance-1")
    api.apply_policy(rules=[rule()])
    assert plan.claim() is None
    assert [made["counts"] for made in plan.gate("pay")["decisions"]] == [False]
    assert listed(ada.client.get("/"), "mine") == [gate["id"]]
    ada.decide(gate)
    assert plan.claim()


def test_dropping_the_rule_does_not_weaken_an_open_gate(api):
    plan, gate = payment(api, 9000)
    api.apply_policy(tools={"pay": {**TOOLS["pay"], "risk": "write"}})
    assert refused(plan, gate)


@pytest.mark.parametrize(
    "lose",
    [
        lambda ada: keys.remove(None, stored(ada.device)),
        lambda _: change_user(None, user("finance-1"), is_active=False),
    ],
    ids=["the key is removed", "the person leaves"],
)
def test_an_unused_approval_goes_with_its_key_or_its_person(api, ada, lose):
    (used, first), (unused, second) = payment(api, 9000), payment(api, 9000)
    ada.decide(first)
    ada.decide(second)
    used.run("pay")
    lose(ada)
    assert (used.state, unused.gate("pay")["id"], unused.claim()) == ("succeeded", second["id"], None)


def test_one_person_with_two_keys_is_no_quorum(api, ada):
    api.apply_policy(rules=[rule(quorum=2)])
    plan, gate = payment(api, 9000)
    ada.decide(gate)
    ada.signed("/accounts/passkeys/unlock/")
    Holder(ada.client).enrol().decide(gate)
    assert (len(decided(plan)), plan.claim()) == (1, None)


def test_a_replan_keeps_a_signed_approval_only_of_the_same_values(api, ada):
    plan = allowances.payments(api, 500, 600)
    ada.decide(plan.gate("s0"))
    ada.decide(plan.gate("s1"))
    plan.replan({"op": "replace", "step": pay("s1", 601)})
    assert refused(plan, plan.gate("s1"))
    assert allowances.let_through(plan) == [500]


def test_an_edit_is_judged_on_its_new_values_and_they_are_what_is_signed(api, ada):
    plan, gate = payment(api, 5)
    early = ada.touch(page_of(gate, "decide/"), {"sign": "approve", "digest": gate["digest"]})
    edited = plan.edit(gate, {"amount": 9000})
    assert refused(plan, edited)
    assert ada.post(page_of(edited, "decide/"), early | {"digest": edited["digest"]}).status_code == 422
    ada.decide(edited)
    assert plan.claim()["args"]["amount"] == 9000


def test_an_undo_needs_what_its_own_call_needs(api):
    plan = api.submit([step("a", "write", compensate={"tool": "pay", "args": {"amount": 900}}), step("b", after=["a"])])
    plan.run("a")
    plan.post("/cancel")
    assert refused(plan, plan.gate("a:undo"))


def test_a_review_approves_no_call_nor_does_an_allowance_that_goes_with_it(api):
    api.apply_policy(tools=allowances.tools(), rules=[rule(allowances=True)])
    plan = api.submit([pay("pay", 500), step("tell", "write", ["pay"])], "careful")
    plan.decide(plan.gate(kind="review"), allow=[allowances.terms(**LARGE)])
    assert (plan.claim(), allowances.why_not(plan, "pay")[0][0]) == (None, "authority")


def test_keeping_an_earlier_result_needs_the_same_proof(api, ada):
    plan = allowances.payments(api, 500)
    ada.decide(plan.gate("s0"))
    plan.run("s0")
    plan.replan({"op": "replace", "step": pay("s0", 600)})
    gate = plan.gate("s0")
    assert refused(plan, gate, "keep")
    ada.decide(gate, "keep", flag=gate["flags"])
    assert plan.states() == {"s0": "succeeded"}


def in_doubt(api, ada, attempts=2):
    plan, gate = payment(api, 9000, budget={"max_attempts": attempts})
    ada.decide(gate)
    plan.fail(plan.claim(), "unknown")
    return plan, plan.gate("pay", "in_doubt")


@pytest.mark.parametrize("rules", [[rule()], []], ids=["the rule stands", "the rule has gone"])
def test_an_answer_that_sends_the_call_again_needs_its_proof(api, ada, rules):
    plan, doubt = in_doubt(api, ada)
    api.apply_policy(rules=rules)
    assert refused(plan, doubt, "reject")
    api.wait(60)
    assert (plan.claim(), plan.gate("pay", "in_doubt")["decisions"]) == (None, [])
    assert "It did not happen, with a passkey" in words(ada.client.get(page_of(doubt)))
    ada.decide(doubt, "reject", comment="Not on the statement")
    api.wait(60)
    assert plan.claim()["attempt"] == 2


def test_an_answer_that_sends_nothing_needs_none_and_a_replan_is_asked_again(api, ada):
    plan, doubt = in_doubt(api, ada, attempts=1)
    plan.decide(doubt, "reject")
    api.apply_policy()
    plan.replan({"op": "cancel", "id": "pay"}, {"op": "insert", "step": pay("again", 9000)})
    assert refused(plan, plan.gate("again"))


@pytest.mark.parametrize("swap", [{"sign": "reject"}, {"comment": "Another"}, {"output": '{"paid": 2}'}])
def test_a_signature_covers_the_whole_answer(api, ada, swap):
    plan, doubt = in_doubt(api, ada)
    path = page_of(doubt, "decide/")
    fields = {"sign": "approve", "digest": doubt["digest"], "comment": " Seen\r\nit\0 ", "output": '{"paid": 1.0}'}
    assert ada.post(path, ada.touch(path, fields) | swap).status_code == 422
    assert ada.post(path, ada.touch(path, fields)).status_code == 302
    assert plan.step("pay")["output"] == {"paid": 1.0}


def test_a_signature_covers_the_answer_to_a_question(api, ada):
    plan = api.submit([step("a", "write")])
    plan.fail(plan.claim("a"), "escalate", message="Which size?")
    gate = plan.gate("a", "question")
    path, fields = page_of(gate, "decide/"), {"sign": "approve", "digest": gate["digest"], "comment": "Small"}
    assert ada.post(path, ada.touch(path, fields) | {"comment": "Large"}).status_code == 422
    assert ada.post(path, ada.touch(path, fields)).status_code == 302


def test_what_is_signed_holds_a_secrets_handle_and_nothing_to_guess_it_from(api, ada):
    api.apply_policy(tools={"write": {"risk": "high", "secret": ["pin"], "secret_output": ["code"]}})
    plan = api.submit([step("a", "write", args={"pin": "first-s3cret"})])
    ada.decide(plan.gate("a"))
    plan.fail(plan.claim("a"), "unknown")
    ada.decide(plan.gate("a", "in_doubt"), output='{"code": "second-s3cret", "echo": "first-s3cret"}')
    assert [each["via"] for each in decided(plan)] == ["passkey"] * 2
    assert decided(plan)[1]["output"]["code"].startswith("pgsecret_")
    assert "s3cret" not in json.dumps(plan.events())


def test_a_challenge_serves_one_decision_of_one_person_for_a_while(api, ada):
    plan, other = allowances.payments(api, 500, 500), holder(api, "finance-2")
    first, second = plan.gate("s0"), plan.gate("s1")
    path, fields = page_of(first, "decide/"), {"sign": "approve", "digest": first["digest"]}
    form = ada.touch(path, fields)
    other.touch(path, fields)
    assert other.post(path, form).status_code == 422
    assert ada.post(page_of(second, "decide/"), form | {"digest": second["digest"]}).status_code == 422
    assert ada.post(path, form).status_code == 422
    ada.touch(path, fields)
    assert ada.post(path, form).status_code == 422
    form = ada.touch(path, fields)
    api.wait(301)
    assert "too late" in words(ada.post(path, form))
    assert decided(plan) == []


def test_one_touch_covers_just_the_ticked_calls(api, ada):
    plan = allowances.payments(api, 500, 600, 700, 800)
    gates, path = [plan.gate(f"s{n}") for n in range(4)], f"/plans/{plan.id}/gates/approve/"
    ada.post(path, ada.touch(path, tick(gates[:3]) | {"sign": "approve"}) | tick(gates))
    assert decided(plan) == []
    form = ada.touch(path, tick(gates[:3]) | {"sign": "approve"})
    plan.decide(gates[1], "reject")
    ada.post(path, form)
    assert len({each["passkey"]["signature"] for each in decided(plan)[1:]}) == 1
    assert [gate["step_id"] for gate in plan.gates("approved")] == ["s0", "s2"]


@pytest.fixture
def lenient(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api, tools=allowances.tools(), rules=[rule(allowances=True)])


@pytest.mark.parametrize("inherited", [False, True])
def test_an_allowance_lends_only_the_proof_that_it_has(api, ada, lenient, inherited):
    steps = [pay("small", 5), pay("large", 500), pay("later", 600)]
    plan = root = api.submit([trees.handed()] if inherited else steps, open=True)
    gate = allowances.grant(root, "finance-1", delegable=inherited, **LARGE)
    if inherited:
        plan = trees.child(root, steps)
    plan.run("small")
    assert plan.claim() is None
    assert "Approve it with a passkey" in words(ada.client.get(page_of(gate)))
    ada.decide(gate)
    plan.run("large")
    keys.remove(None, stored(ada.device))
    assert plan.claim() is None


@pytest.mark.parametrize("inherited", [False, True])
def test_an_allowance_is_counted_again_under_a_stricter_policy(api, lenient, inherited):
    trees.apply_policy(api, tools=allowances.tools())
    plan = root = api.submit([trees.handed()] if inherited else [pay("large", 500)], open=True)
    allowances.grant(root, delegable=inherited, **LARGE)
    if inherited:
        plan = trees.child(root, [pay("large", 500)])
    assert plan.states() == {"large": "ready"}
    trees.apply_policy(api, tools=allowances.tools(), rules=[rule(allowances=True)])
    assert plan.claim() is None


def test_an_allowance_that_goes_with_an_approval_is_signed_with_its_terms(api, ada, lenient):
    plan = allowances.payments(api, 500, 400, 600)
    path = page_of(plan.gate("s0"), "allow/?fit=all")
    fields = Fields(ada.client.get(path)).values | {"sign": "approve"}
    del fields["csrfmiddlewaretoken"]
    assert ada.post(path, ada.touch(path, fields) | {"terms0-max0": "9000"}).status_code == 409
    ada.signed(path, **fields)
    assert allowances.let_through(plan) == [400, 500, 600]


@pytest.mark.parametrize(("amounts", "unsigned"), [((500, 600), "none"), ((5, 600), "1 fewer"), ((5, 6), None)])
def test_an_allowances_page_says_what_only_a_signature_would_cover(api, ada, lenient, amounts, unsigned):
    page = words(ada.client.get(page_of(allowances.ask(allowances.payments(api, *amounts), **LARGE))))
    assert "It would cover 2 of the 2" in page
    assert f"Without it, it covers {unsigned}." in page if unsigned else "Without it" not in page


def test_a_passkey_among_other_ways_does_not_read_as_needed(api):
    api.apply_policy(rules=[rule(via=["passkey", "chat", "page"])])
    page = words(api.signed_in("viewer").get(page_of(payment(api, 9000)[1])))
    assert "one reviewer on the page, in chat or with a passkey" in page
