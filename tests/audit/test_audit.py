import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from audit.index import index_resting_plans
from audit.models import Record
from audit.purge import purge
from plans.models import Plan
from tests.ledger.support import paid_plan
from tests.support import allowances
from tests.support.api import pay, step
from tests.support.pages import payment, words
from tests.support.passkeys import holder


def found(api, query="", who="viewer"):
    return [(r["person"], r["outcome"]) for r in api.call(who, "GET", f"/audit?{query}")["items"]]


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode("utf-8-sig"), newline="")))


@pytest.fixture
def plan(api):
    """Rejected, replanned, edited, approved and revoked. Another agent's plan is paid two days later."""
    plan = api.submit([pay("p", 90)], goal="Refund order W1042")
    plan.decide(plan.gate("p"), "reject", "finance-1", comment="Too much")
    plan.replan({"op": "replace", "step": pay("p", 80)}, why="Less")
    gate = plan.edit(plan.gate("p"), {"amount": 70}, "finance-2")
    plan.decide(gate, who="finance-2")
    plan.revoke(gate, "admin")
    api.wait(2 * 86400)
    paid_plan(api, who="careful")
    return plan


def test_the_records_tell_the_story_newest_first(api, plan):
    assert found(api, "agent=agent")[::-1] == [
        ("finance-1", "rejected"),
        ("plangate", "trigger"),
        ("agent", "replanned"),
        ("finance-2", "edited"),
        ("finance-2", "approved"),
        ("admin", "revoked"),
        ("plangate", "trigger"),
    ]
    (record,) = api.call("viewer", "GET", "/audit?person=finance-2&outcome=approved")["items"]
    gate = api.call("viewer", "GET", f"/gates/{record['gate']}")
    assert (record["args"], record["digest"]) == ({"amount": 70, "currency": "USD"}, gate["digest"])


@pytest.mark.parametrize(
    ("query", "outcomes"),
    [
        ("person=finance-2", ["approved", "edited"]),
        ("agent=careful", ["succeeded", "effect", "approved"]),
        ("tool=pay&agent=careful", ["effect", "approved"]),
        ("tool=read", []),
        ("reason=rejected", ["replanned", "trigger"]),
        ("reason=rejected&outcome=replanned", ["replanned"]),
        ("q=w1042+too", ["trigger", "rejected"]),
        ("q=4200", ["effect", "approved"]),
        ("q=%25", []),
        ("person=%00&q=%00", []),
    ],
)
@pytest.mark.slow
def test_each_filter_narrows(api, plan, query, outcomes):
    assert [outcome for _, outcome in found(api, query)] == outcomes


def test_dates_include_both_of_their_days(api, plan):
    today = timezone.now().date()
    assert found(api, f"since={today}&until={today}") == found(api, "agent=careful")
    assert found(api, f"until={today - timedelta(1)}") == found(api, "agent=agent")
    assert found(api, "since=0001-01-01&until=9999-12-31") == found(api)


def test_an_agent_finds_only_its_own(api, plan):
    assert found(api, who="careful") == found(api, "agent=careful")
    assert found(api, "agent=agent", "careful") == found(api, "q=W1042", "careful") == []
    assert {row["agent"] for row in csv_rows(api.send("careful", "GET", "/audit.csv"))} == {"careful"}


def test_pages_follow_each_other(api, plan):
    seen, after = [], 0
    while after is not None:
        page = api.call("viewer", "GET", f"/audit?limit=3&after={after}")
        seen, after = seen + page["items"], page["next"]
    assert seen == api.call("viewer", "GET", "/audit")["items"]


@pytest.mark.parametrize("query", ["outcome=maybe", "reason=why", "since=yesterday", "limit=0", "via=phone"])
def test_a_bad_filter_is_refused(api, query):
    api.call("viewer", "GET", f"/audit?{query}", status=422)


def test_a_plan_that_moves_on_is_read_again_without_repeats(api):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"))
    index_resting_plans()
    assert not Record.objects.exists()
    assert found(api) == [("reviewer", "approved")]
    plan.run("p")
    index_resting_plans()
    assert list(Record.objects.order_by("pk").values_list("outcome", flat=True)) == ["approved", "effect", "succeeded"]


def test_cells_stay_text_in_a_spreadsheet(api):
    comments = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "007", "1/2"]
    for comment in [*comments, 'Fine, "really"\n=1']:
        api.submit([step("a")]).post("/cancel", {"reason": comment})
    plain, *rows = csv_rows(api.send("viewer", "GET", "/audit.csv"))
    assert plain["comment"] == 'Fine, "really"\n=1'
    for row, comment in zip(rows, reversed(comments), strict=True):
        assert row["comment"] == "'" + comment.replace("\r", "⟨U+000D⟩")


def test_a_call_that_had_no_gate_is_named_as_the_policy_of_its_time_named_it(api):
    tools = {**allowances.tools(), "write": {"risk": "write", "secret": ["key"]}}
    api.apply_policy(tools=tools)
    plan = api.submit([pay("p", 5), step("w", "write", args={"key": "hunter2"})])
    allowances.grant(plan)
    plan.run("p"), plan.run("w")
    api.wait(1)
    api.apply_policy(tools=allowances.tools(summary="Nothing much"))
    records = api.call("viewer", "GET", "/audit")["items"]
    names = [(each["outcome"], each["summary"]) for each in records if each["outcome"] in ("allowed", "effect")]
    paid, written = "Pay 5.00 USD", "Call write with key [secret]"
    assert names == [("effect", written), ("effect", paid), ("allowed", paid)]
    history = words(api.signed_in("viewer").get(f"/plans/{plan.id}/history/"))
    assert all(f"had an effect: {name}" in history for name in (paid, written))


def test_a_decision_says_how_it_was_made_and_through_whom_even_after_a_purge(api):
    api.add_user("root", "admin")
    api.tokens["lent"] = api.call("root", "POST", "/users/admin/tokens", {}, 201)["token"]
    api.tokens["lent on"] = api.call("lent", "POST", "/users/reviewer/tokens", {}, 201)["token"]
    plan, gate = payment(api)
    plan.decide(gate, who="lent on")
    plan.run("pay")
    holder(api, "finance-1").decide(payment(api)[1])
    doubtful, gate = payment(api)
    holder(api, "finance-2", confirmed=False).decide(gate)
    history = words(api.signed_in("viewer").get(f"/plans/{doubtful.id}/history/"))
    assert "It was decided with a passkey that was not confirmed." in history
    purge(Plan.objects.get(plan_id=plan.id))

    records = api.call("viewer", "GET", "/audit")["items"]
    assert {each["person"]: (each["via"], each["vouchers"]) for each in records} == {
        "reviewer": ("token", ["admin", "root"]),
        "finance-1": ("passkey", []),
        "finance-2": ("page", []),
        "plangate": (None, []),
    } | {each["person"]: (None, []) for each in records if each["outcome"] == "effect"}
    assert found(api, "via=passkey") == [("finance-1", "approved")]
    assert found(api, "voucher=admin") == found(api, "voucher=root") == [("reviewer", "approved")]
    assert found(api, "voucher=adm") == []
    (row,) = csv_rows(api.send("viewer", "GET", "/audit.csv?via=token"))
    assert (row["via"], row["vouchers"]) == ("token", "admin root")
    page = words(api.signed_in("viewer").get("/audit/?voucher=root"))
    assert "reviewer with a token" in page
    assert "Their token came through admin, root" in page
