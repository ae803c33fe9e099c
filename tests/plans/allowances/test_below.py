"""An allowance in a tree of plans."""

import re

import pytest

from audit.purge import purge
from ledger.errors import Broken
from ledger.keys import signer
from ledger.verify_export import verify_export
from plans.core.verify.allowed_calls import AllowedCalls, check_shared
from plans.models import Plan
from tests.ledger.support import exported, verify
from tests.support import trees
from tests.support.allowances import grant, let_through, tools, use_of, why_not
from tests.support.api import pay
from tests.support.pages import page_of, words
from tests.support.trees import child, handed


@pytest.fixture
def root(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api, tools=tools())
    return api.submit([handed(), handed("other"), pay("own", 1)], goal="Close the month")


def chains(plan):
    lines = b"".join(plan.api.send("viewer", "GET", f"/plans/{plan.id}/export?tree=true")).splitlines()
    return verify_export(lines, signer().public, new_check=AllowedCalls).chains


def test_a_child_has_none_of_its_parents_and_lends_none_upwards(root):
    below = child(root, [pay("p", 5)], open=True)
    gate = grant(root)
    assert (below.claim(), why_not(below, "p")) == (None, [])
    root.revoke(gate)
    grant(below)
    assert (let_through(below), root.claim("own")) == ([5], None)


def test_plans_below_draw_on_the_same_count_and_total(root):
    middle, sibling = child(root, [handed()]), child(root, [pay("p", 30), pay("q", 20)], "other")
    leaf = child(middle, [pay("p", 25)], who=middle.owner)
    gate = grant(root, delegable=True, max_calls=3, max_total={"amount": 50})
    leaf.run("p")
    assert why_not(sibling, "p") == [("max_total", "amount")]
    assert "from a plan above" in words(root.api.signed_in("viewer").get(f"/plans/{sibling.id}/"))
    sibling.run("q"), root.run("own")
    assert use_of(root, gate)["totals"] == {"amount": 46}
    assert [verify(exported(plan)).check.checked for plan in (root, middle, leaf, sibling)] == [1, 0, 1, 1]
    assert check_shared(chains(root)) == 3
    assert "Close the month" not in str(leaf.events())
    assert "drew on allowance" in words(root.api.signed_in("viewer").get(f"/plans/{root.id}/history/"))


def test_the_two_streams_must_agree(root):
    below = child(root, [pay("p", 5)])
    gate = grant(root, delegable=True)
    below.run("p")
    for altered in (root, below):
        found = chains(root)
        next(each for each in found if each.stream == altered.id).check.allowances[gate["id"]].shared.clear()
        with pytest.raises(Broken, match="is not what"):
            check_shared(found)
    root.post("/cancel")
    purge(Plan.objects.get(plan_id=root.id))
    assert check_shared(chains(root)) == 0


@pytest.mark.parametrize("ending", ["revoked", "withdrawn", "approver gone"])
def test_its_end_reaches_the_plans_below(api, root, ending):
    below = child(root, [pay("p", 5)])
    gate = grant(root, delegable=True)
    assert below.states() == {"p": "ready"}
    if ending == "revoked":
        root.revoke(gate)
    elif ending == "withdrawn":
        trees.apply_policy(api)
        assert below.claim() is None
    else:
        api.call("admin", "PATCH", "/users/reviewer", {"active": False})
    assert below.states() == {"p": "waiting_approval"}


@pytest.mark.parametrize(("who", "is_linked"), [("supporter", False), ("finance-1", True)])
def test_only_those_who_can_open_an_allowance_above_are_led_to_it(root, who, is_linked):
    api = root.api
    api.add_user("supporter", "reviewer", ["support"])
    trees.apply_policy(api, {"agent": {"seen_by": ["finance"]}, "helper": {"seen_by": ["support"]}}, tools=tools())
    api.reader, below = "admin", child(root, [pay("p", 5), pay("large", 500)])
    gate, browser = grant(root, "finance-1", delegable=True), api.signed_in(who)
    below.run("p")
    tails = ("?step=p", "?tab=effects", "history/")
    for path in ("/audit/?outcome=allowed", page_of(below.gate("large")), *(f"/plans/{below.id}/{t}" for t in tails)):
        page = browser.get(path)
        assert re.search(f"Allowed by finance-1|Allowance {gate['id']} does not", words(page)), path
        assert (page_of(gate) in page.text) == is_linked, path
    assert "Pay 5.00 USD" in words(browser.get(f"/plans/{below.id}/?tab=effects"))
    assert "Effects 1" in words(api.signed_in("admin").get(f"/plans/{root.id}/"))
