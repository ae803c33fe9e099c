import pytest
from django.http import QueryDict

from approvals.pages.allowance.forms import TermsForm
from plans.core.evaluation.allowance_terms import Terms
from plans.core.policy.document import Policy
from tests.support import trees
from tests.support.allowances import MOST, ask, grant, let_through, payments, rule, tools, use_of
from tests.support.api import pay, step
from tests.support.pages import Fields, page_of, post, words


@pytest.fixture
def api(api):
    api.apply_policy(tools=tools())
    return api


@pytest.fixture
def browser(api):
    return api.signed_in("reviewer")


def send(browser, address, **typed):
    return browser.post(address, Fields(browser.get(address)).values | typed)


def test_the_form_starts_from_this_call_and_can_fit_those_like_it(api, browser):
    plan = payments(api, 5, 4, 6, 7, 499)
    gate = plan.gate("s0")
    assert "Approve, and allow calls like this" in words(browser.get(page_of(gate)))
    narrow = words(browser.get(page_of(gate, "allow/")))
    assert "amount exactly 5" in narrow
    assert "It would cover none of the 4 other calls" in narrow
    alike = page_of(gate, "allow/?fit=alike")
    assert "from 4 to 7" in words(browser.get(alike))
    assert "cover 2 of the 4 other calls" in words(send(browser, alike, **{"terms0-max0": "6"}))
    assert plan.claim() is None
    assert send(browser, alike, decision="approve").status_code == 302
    assert let_through(plan) == [4, 5, 6, 7]
    assert "does not cover this call. The argument “amount” is outside" in words(browser.get(page_of(plan.gate("s4"))))


def test_bounds_that_the_summary_did_not_show_are_shown_and_not_granted(api, browser):
    plan = payments(api, 5, 900)
    address = page_of(plan.gate("s0"), "allow/")
    answer = send(
        browser, address, decision="approve", **{"terms0-kind0": "range", "terms0-min0": "0", "terms0-max0": "1000"}
    )
    assert (answer.status_code, plan.claim()) == (409, None)
    assert "from 0 to 1000" in words(answer)
    assert browser.post(address, Fields(answer).values | {"decision": "approve"}).status_code == 302
    assert let_through(plan) == [5, 900]


def test_a_call_that_was_listed_as_still_stopping_does_not_run(api, browser):
    plan = payments(api, 5, 6, 7)
    address = page_of(plan.gate("s0"), "allow/?fit=all")
    shown = Fields(send(browser, address, **{"terms0-max_calls": "1"})).values
    plan.decide(plan.gate("s1"))
    assert browser.post(address, shown | {"decision": "approve"}).status_code == 409
    assert let_through(plan) == [6]


def test_the_gates_own_form_grants_no_terms(api, browser):
    plan = payments(api, 5, 6)
    fields = Fields(browser.get(page_of(plan.gate("s0"), "allow/?fit=all"))).values
    browser.post(page_of(plan.gate("s0"), "decide/"), fields | {"decision": "approve"})
    assert let_through(plan) == [5]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"terms0-max0": "1,5"}, "should be a number"),
        ({"terms0-min0": "9"}, "no number fits"),
        ({"terms0-min0": "", "terms0-max0": ""}, "Give the least"),
        ({"terms0-max_calls": "999"}, "at most 200 calls"),
        ({"terms0-expires": "soon"}, "not a duration"),
        ({"terms0-kind1": "commands", "terms0-values1": "a; b"}, "first words of one command"),
        ({"terms0-about": "{"}, "not be empty"),
    ],
)
def test_bad_terms_approve_nothing_and_keep_what_was_typed(api, browser, typed, said):
    plan = payments(api, 5)
    answer = send(browser, page_of(plan.gate("s0"), "allow/"), decision="approve", comment="Mine", **typed)
    assert (answer.status_code, plan.claim()) == (422, None)
    assert said in words(answer)
    assert (typed | {"comment": "Mine"}).items() <= Fields(answer).values.items()


@pytest.mark.parametrize(
    "bound",
    [
        {"one_of": ["42", 42, True, None, "", " a", "a\nb", "\u202e", {"a": [1]}, "NaN", '"']},
        {"equals": "plain words"},
        {"min": -0.5},
        {"under": "/work/a b"},
        {"commands": ["git status", "true", "echo 'a b'"]},
        {"any": True},
    ],
)
def test_an_untouched_form_gives_its_terms_back(bound):
    policy = Policy.parse({"tools": {"t": {"risk": "high", "allowances": MOST}}})
    terms = Terms.parse({"tool": "t", "args": {"a b": bound}, "max_calls": 3, "expires": 90.5})
    posted = QueryDict(mutable=True)
    posted.update({f.html_name: str(f.value() or "") for f in TermsForm(policy, "x", terms)})
    form = TermsForm(policy, "x", posted)
    assert form.is_valid(), form.errors
    assert form.terms.in_full() == terms.in_full()


@pytest.mark.parametrize("policy", [{}, {"tools": tools(), "rules": [rule()]}])
def test_nothing_is_offered_unless_the_policy_opts_in(api, browser, policy):
    api.apply_policy(**policy)
    gate = payments(api, 30).gate("s0")
    assert "and allow" not in words(browser.get(page_of(gate)))
    assert browser.get(page_of(gate, "allow/")).status_code == 302
    assert api.signed_in("viewer").get(page_of(gate, "allow/")).status_code == 403


def test_a_review_grants_from_the_forecast_and_only_what_is_ticked(api, browser):
    plan = api.submit([step("a"), pay("p", 5), pay("q", 6), pay("later", "${steps.a.n}")], "careful")
    asked = ask(plan, why="<b>Trust me</b>")
    page = browser.get(f"/plans/{plan.id}/")
    assert "Approve, and allow its calls" in words(page)
    assert "&lt;b&gt;Trust me" in page.text
    assert "cover 2 of the 3 calls that will or may stop" in words(browser.get(page_of(asked)))
    address = page_of(plan.gate(kind="review"), "allow/?fit=all")
    assert "amount Anything" in words(browser.get(address))
    assert send(browser, address, decision="approve", allow="terms0").status_code == 302
    plan.run("a", {"n": 70})
    assert (let_through(plan), use_of(plan, asked)["state"]) == ([5, 6, 70], "plan_ended")


def test_a_review_grants_the_agents_request(api, browser):
    plan = payments(api, 5, 6, who="careful")
    asked = ask(plan)
    send(browser, page_of(plan.gate(kind="review"), "allow/"), decision="approve", allow=f"request-{asked['id']}")
    assert (let_through(plan), use_of(plan, asked)["calls"]) == ([5, 6], 2)


def test_a_request_is_edited_granted_joined_and_revoked(api, browser):
    plan = payments(api, 5, 6, 30)
    asked = ask(plan, max_total={"amount": 100})
    assert "Allow up to 100 calls to pay" in words(browser.get("/"))
    assert "Sub-agents" not in words(browser.get(page_of(asked, "terms/")))
    assert send(browser, page_of(asked, "terms/"), decision="edit").status_code == 422
    send(browser, page_of(asked, "terms/"), decision="edit", **{"terms-max0": "10"})
    gate = plan.gate(kind="allowance")
    assert page_of(gate) in browser.get(page_of(asked)).text
    post(browser, gate)
    plan.run("s0")
    page = words(browser.get(f"/plans/{plan.id}/"))
    assert "1 of 100 used, 99 left" in page
    assert "5 of 100 used, 95 left" in page
    assert "Revoke" in page
    assert "Revoke" not in words(api.signed_in("viewer").get(f"/plans/{plan.id}/"))
    other = api.signed_in("finance-1")
    assert "Add my approval" in words(other.get(page_of(gate)))
    assert "Add my approval" not in words(browser.get(page_of(gate)))
    post(other, gate)
    browser.post(page_of(gate, "revoke/"), {"comment": "Enough"})
    assert "Revoked by reviewer: Enough" in words(browser.get(page_of(gate)))
    assert plan.claim() is None
    assert [browser.get(address).status_code for address in ("/?tab=decided", f"/plans/{plan.id}/gates/")] == [200] * 2


def test_only_a_plan_that_delegates_offers_to_share_one(api, browser):
    api.add_user("helper", "agent")
    trees.apply_policy(api, tools=tools())
    plan = api.submit([trees.handed(), pay("p")])
    address = page_of(plan.gate("p"), "allow/")
    assert "Sub-agents may use it too" in words(browser.get(address))
    shown = Fields(send(browser, address, **{"terms0-delegable": "on"})).values
    browser.post(address, shown | {"decision": "approve", "terms0-delegable": "on"})
    assert plan.get("/allowances")["items"][0]["preview"]["delegable"] is True


def test_a_runs_list_says_who_allowed_a_call(api, browser):
    plan = payments(api)
    grant(plan)
    api.call("agent", "POST", "/calls", {"plan_id": plan.id, "tool": "pay", "call_id": "1", "args": {"amount": 5}})
    assert "Allowed by reviewer" in words(browser.get(f"/plans/{plan.id}/?tab=calls"))


def test_the_forecast_no_longer_says_that_a_covered_step_will_stop(api, browser):
    plan = api.submit([step("a"), pay("small", 5, ["a"]), pay("large", 500, ["a"]), pay("unknown", "${steps.a.n}")])
    grant(plan)
    assert "1 will stop, 2 may stop" in words(browser.get(f"/plans/{plan.id}/"))
