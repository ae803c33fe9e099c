"""People see one piece of work, and the ledger proves that it was one."""

import json

import pytest

from audit.purge import purge
from ledger.chain import Chain, Line
from ledger.errors import Broken
from ledger.keys import signer
from ledger.tree_links import check_links
from ledger.verify_export import verify_export
from plans.errors import Conflict
from plans.models import Plan
from tests.support.api import pay, step
from tests.support.pages import page_of, words
from tests.support.trees import apply_policy, child, handed


@pytest.fixture
def tree(api):
    root = api.submit([handed()], goal="Close the month")
    middle = child(root, [handed()])
    return root, middle, child(middle, [pay("p", 77)], who=middle.owner, goal="Pay the rest")


def finish(leaf):
    leaf.decide(leaf.gate("p"))
    leaf.run("p")


def exported(plan, query="?tree=true", who="viewer"):
    return b"".join(plan.api.send(who, "GET", f"/plans/{plan.id}/export{query}")).splitlines()


def streams(lines):
    return [chain.stream for chain in verify_export(lines, signer().public).chains]


def test_an_export_is_one_stream_or_the_whole_tree(tree):
    root, middle, leaf = tree
    assert streams(exported(middle, "")) == [middle.id]
    assert set(streams(exported(leaf))) == {root.id, middle.id, leaf.id}
    assert set(streams(exported(leaf, who="helper"))) == {middle.id, leaf.id}
    finish(leaf)
    assert verify_export(exported(root), signer().public).links == 2


def test_a_tree_with_a_stream_cut_off_or_swapped_does_not_verify(tree):
    root, _, leaf = tree
    older = exported(leaf, "")
    finish(leaf)
    lines = exported(root)
    its = [n for n, line in enumerate(lines) if json.loads(json.loads(line)["event"])["stream"] == leaf.id]
    for instead in ([], older):
        with pytest.raises(Broken, match=leaf.id):
            streams([*lines[: its[0]], *instead, *lines[its[-1] + 1 :]])


@pytest.mark.parametrize("fault", ["hash", "digest", "child"])
def test_links_that_do_not_hold_are_named(tree, fault):
    links = {}
    for plan in tree:
        chain = Chain(signer().keyring)
        for line in exported(plan, ""):
            chain.add(Line(**json.loads(line)))
        links[plan.id] = chain.links
    assert check_links(links) == 2
    root, _, leaf = tree
    if fault == "hash":
        links[root.id].hashes = dict.fromkeys(links[root.id].hashes, "0" * 64)
    elif fault == "digest":
        links[leaf.id].events[0]["data"]["digest"] = "0" * 64
    else:
        del links[leaf.id]
    with pytest.raises(Broken, match="Event"):
        check_links(links)


def test_a_purge_covers_the_tree_or_nothing(api, tree):
    root, middle, leaf = tree
    leaf.decide(leaf.gate("p"))
    out = leaf.claim("p")
    root.post("/cancel")
    with pytest.raises(Conflict, match=leaf.id):
        purge(Plan.objects.get(plan_id=root.id))
    assert root.get()["goal"] == "Close the month"
    leaf.finish(out, expect=409)
    with pytest.raises(Conflict, match=root.id):
        purge(Plan.objects.get(plan_id=middle.id))
    purge(Plan.objects.get(plan_id=root.id))
    assert {plan.get()["goal"] for plan in tree} == {"Purged plan"}
    assert len(streams(exported(root))) == 3
    assert b"Pay the rest" not in b"".join(exported(root))
    api.call(leaf.owner, "GET", "/tools", status=401)
    assert {api.signed_in("viewer").get(f"/plans/{plan.id}/history/").status_code for plan in tree} == {200}


def test_a_purge_leaves_a_childs_amounts_in_the_leads_window(api):
    rule = {"id": "cap", "tool": "write", "sum": "args.n", "when": "total > 100", "window": "24h", "require": {}}
    apply_policy(api, rules=[rule])
    root = api.submit([handed()])
    child(root, [step("c", "write", args={"n": 60})]).run("c")
    purge(Plan.objects.get(plan_id=root.id))
    assert api.submit([step("c", "write", args={"n": 50})]).gate("c")


def test_the_pages_follow_the_chain(api, tree):
    root, middle, leaf = tree
    client = api.signed_in("reviewer")
    assert "Asked by helper, for helper, for agent, toward “Close the month”" in words(
        client.get(page_of(leaf.gate("p")))
    )
    panel = client.get(f"/plans/{root.id}/?step=part")
    assert f"/plans/{middle.id}/" in panel.text
    assert [text for text in ("0 of 1 done", "Pay 77.00 USD", "1 open gate") if text not in words(panel)] == []
    assert "Pay 77.00 USD" in words(client.get(f"/plans/{root.id}/gates/"))
    assert "Part of Close the month" in words(client.get(f"/plans/{leaf.id}/"))
    finish(leaf)
    for plan in tree:
        for tail in ("?step=part", "?tab=steps", "?tab=goal", "?tab=timeline", "?tab=effects", "history/?show=all"):
            assert ":delegate" not in words(client.get(f"/plans/{plan.id}/{tail}"))
    assert f"/plans/{middle.id}/history/" in client.get(f"/plans/{root.id}/history/").text


def test_audit_and_insights_count_a_tree_once(api, tree):
    finish(tree[-1])
    effects = api.call("viewer", "GET", "/audit?agent=agent&outcome=effect")["items"]
    assert [each["plan_id"] for each in effects] == [tree[-1].id]
    page = api.signed_in("viewer").get("/insights/?agent=agent")
    assert "From 1 plan and 2 child plans" in words(page)
    assert [page.context["readings"][name].total.whole for name in ("steps", "completion")] == [1, 1]


def test_a_parent_that_waits_for_its_child_is_not_stuck(api, tree):
    api.wait(2 * 3600)
    assert tree[0].id not in api.signed_in("reviewer").get("/stuck/").text
