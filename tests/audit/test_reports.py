import csv
import io
import re
from decimal import Decimal
from html import unescape
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from audit.purge import purge
from ledger import rotation
from ledger.keys import signer
from plangate.cli.ledger import verify
from plans.models import Plan
from tests.support import trees
from tests.support.allowances import STANDING, terms, tools
from tests.support.amendments import TOKEN, amend, nearly_right
from tests.support.api import PlanDriver, pay, step
from tests.support.pages import QUORUM

HOSTILE = '</script><img src=x onerror="alert(1)"><!-- ünï'


def report_of(plan, who="viewer"):
    return plan.api.send(who, "GET", f"/plans/{plan.id}/report").text


def shown(html):
    return " ".join(unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]+>", " ", html)).split())


def calls_in(html):
    """The words of each call's entry, by its step."""
    entries = map(shown, re.findall(r"(?s)<article>.*?</article>", html))
    return {found[1]: entry for entry in entries if (found := re.search(r"Step (\S+) \. Tool", entry))}


def verified(text, key=None):
    return CliRunner().invoke(verify, ["-", "--key", key or signer().public.text], input=text.encode())


@pytest.fixture
def amended(api):
    api.apply_policy(rules=QUORUM)
    plan = nearly_right(api)
    plan.decide(amend(plan, drop=["erase"], step_args={"credit": {"amount": 89.26}}))
    plan.post("/versions/2/comments", {"text": HOSTILE + " word" * 200}, 201, "admin")
    for id in ("read", "credit", "tell"):
        plan.run(id)
    gate = plan.edit(plan.gate("pay"), {"amount": 650}, "finance-1")
    for who in ("finance-1", "finance-2"):
        plan.decide(gate, who=who)
    plan.run("pay")
    return plan


def test_it_sets_proposed_approved_and_run_side_by_side(amended):
    html = report_of(amended)
    calls = calls_in(html)
    assert list(calls) == ["credit", "tell", "pay", "erase", "log"]
    assert "amount 98.17 89.26 Differs 89.26 Nobody was asked" in calls["credit"]
    assert "version 2 of the plan, which reviewer approved with a token" in calls["credit"]
    assert "Differs" not in calls["tell"]
    assert 'amount 700 650 Differs 650 currency " USD " " USD " " USD " People approved' in calls["pay"]
    assert "The rule large asked for 2 approvals from finance" in calls["pay"]
    assert re.search(r"finance-2 \(finance\) approved it with a token on .* UTC, under policy version 2", calls["pay"])
    assert "reviewer dropped it" in calls["log"]
    for words in ("It succeeded on", "The kettle cost less", "Agreed by phone", HOSTILE + " word" * 200):
        assert words in shown(html)
    assert "<img" not in html


def test_a_reference_differs_only_if_it_was_edited_or_replaced(api):
    plan = api.submit([step("a"), *(pay(id, f"${{steps.a.{id}}}") for id in ("same", "edited", "replaced"))])
    plan.replan({"op": "replace", "step": pay("replaced", 9, ["a"])})
    plan.run("a", {"same": 5, "edited": 70})
    plan.edit(plan.gate("edited"), {"amount": 60})
    for id in ("same", "edited", "replaced"):
        plan.decide(plan.gate(id))
        plan.run(id)
    calls = calls_in(report_of(plan))
    assert '[same from step a] " Not known yet 5 5 currency' in calls["same"]
    assert "amount 70 60 Differs 60 currency" in calls["edited"]
    assert "Not known yet 9 Differs 9 currency" in calls["replaced"]


def test_it_verifies_as_a_whole(amended):
    key, html = signer().public.text, report_of(amended)
    assert "Gated attempts that ran as approved: 1." in verified(html).output
    body, signature = html[:-1].rsplit("\n", 1)
    for altered in (
        html.replace("89.26", "98.17", 1),
        html.replace("<style>", "<style>.differs{display:none}"),
        f"{html}<p>All is well</p>\n",
        f"{body}\n<p>All is well</p>{signature}\n",
        f"{body}\n",
        html.replace("\n", "\r\n"),
    ):
        assert "The report" in str(verified(altered).exception)
    assert verified(html, "A" * 43 + "=").exit_code == 1
    assert verified(html, key).exit_code == 0


def test_a_report_verifies_with_a_key_from_before_a_rotation(api, settings, tmp_path):
    (tmp_path / "ledger.key").write_bytes(signer().as_file())
    settings.LEDGER_KEY_FILE = tmp_path / "ledger.key"
    plan, key = api.submit([step("a")]), signer().public.text
    rotation.rotate()
    assert verified(report_of(plan), key).exit_code == 0


def test_it_tells_of_replans_and_of_all_that_went_wrong(api):
    denial = {"id": "most", "tool": "pay", "when": "args.amount > 500", "deny": "Too much"}
    api.apply_policy(rules=[denial])
    slow = step("slow", "write", args={"token": TOKEN}, budget={"timeout": 5})
    plan = api.submit([step("a"), pay("huge", "${steps.a.n}"), pay("no", 7), slow])
    plan.run("a", {"n": 900})
    plan.decide(plan.gate("no"), "reject", comment="Wrong customer")
    claim = plan.claim("slow")
    api.wait(10)
    assert "Nobody knows whether it took effect" in calls_in(report_of(plan))["slow"]
    plan.finish(claim, expect=409)
    plan.replan({"op": "cancel", "id": "no"}, {"op": "replace", "step": pay("huge", 400)}, why="Pay less")
    html = report_of(plan)
    exceptions = shown(html).rpartition("Refused, in doubt, late or without approval")[2]
    for words in ("Too much", "Wrong customer", "Nobody knows whether slow", "reported late"):
        assert words in exceptions
    replan = shown(html).partition("Version 2: a replan")[2]
    for words in ("Pay less", "“Earlier rejection”", "It removes no.", "args.amount", "Nobody reviewed it"):
        assert words in replan
    assert "reported that it took effect" in calls_in(html)["slow"]
    assert TOKEN not in html


def test_it_holds_child_plans_and_their_exports(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api)
    plan = api.submit([trees.handed()])
    child = trees.child(plan, [step("inner", "write", args={"n": 1})])
    child.run("inner")
    html = report_of(plan)
    assert list(calls_in(html)) == ["inner"]
    assert "Child plans: 1 . Their calls with effects: 1 ." in shown(html)
    assert "Plans in its tree: 2." in verified(html).output
    assert verified(report_of(child)).exit_code == 0


def test_a_standing_allowance_is_in_both_reports(api):
    api.apply_policy(tools=tools(allowances=STANDING))
    first = api.submit([pay("first", 49)])
    first.decide(first.gate("first"), allow=[terms(standing=True, expires="7d")])
    later = api.submit([pay("later", 10)])
    later.run("later")
    (allowance,) = api.call("viewer", "GET", "/allowances")["items"]
    html = report_of(later)
    assert f"Allowance {allowance['id']} covered it" in calls_in(html)["later"]
    assert "It was granted by reviewer." in calls_in(html)["later"]
    holder = report_of(PlanDriver(api, allowance["plan_id"], "agent"))
    assert (verified(html).exit_code, verified(holder).exit_code) == (0, 0)
    period = shown(api.signed_in("viewer").get("/insights/report.html").text)
    assert f"(allowance {allowance['id']}) reviewer 1" in period


def test_a_purged_plan_s_report_says_so(amended):
    purge(Plan.objects.get(plan_id=amended.id))
    html = report_of(amended)
    assert ("Its content was erased" in html, "89.26" in html, verified(html).exit_code) == (True, False, 0)


def test_each_figure_of_a_period_agrees_with_its_rows_in_audit(api, amended):
    api.apply_policy(tools={"pay": tools()["pay"] | {"formats": {"amount": {"money": "{currency}"}}}})
    euros = step("euros", "pay", args={"amount": 3, "currency": "EUR"})
    plan = api.submit([pay("one", 0.1), pay("two", 0.2), euros, pay("no", 900)])
    api.wait(120)
    small = {"tool": "pay", "args": {"amount": {"max": 1}, "currency": {"any": True}}, "max_calls": 5, "expires": 600}
    plan.decide(plan.gate("one"), allow=[small], who="admin")
    plan.decide(plan.gate("euros"), who="admin")
    plan.decide(plan.gate("no"), "reject", "admin")
    for id in ("one", "two", "euros"):
        plan.run(id)
    api.call("admin", "POST", "/halts", {"agent": "careful", "reason": "=1+1"}, 200)
    client = api.signed_in("viewer")
    rows = list(csv.DictReader(io.StringIO(client.get("/insights/report.csv").content.decode("utf-8-sig"))))

    def found(**wanted):
        return [row["value"] for row in rows if wanted.items() <= row.items()]

    assert found(section="calls by tool", subject="pay") == ["4", "3.00", "650.30"]
    assert found(authority="people", people="finance-1, finance-2") == ["1", "650.00"]
    assert found(authority="allowance", people="admin") == ["1", "0.20"]
    assert found(authority="policy", subject="write") == ["2"]
    assert found(subject="admin", figure="rejected") == found(section="allowances") == ["1"]
    assert 120 <= float(*found(subject="admin", figure="median seconds to decide")) < 180
    assert len(found(section="halts", detail="'=1+1")) == 1
    assert len(found(section="policy")) == 3
    for row in (row for row in rows if row["value"] and "seconds" not in row["figure"]):
        query = urlsplit(row["url"]).query
        records = api.call("viewer", "GET", f"/audit?{query}")["items"]
        assert len(client.get(f"/audit/?{query}").context["rows"]) == len(records)
        amounts = (each["args"]["amount"] for each in records if each["args"]["currency"] == row["currency"])
        assert Decimal(row["value"]) == (sum(map(Decimal, map(str, amounts))) if row["currency"] else len(records))
    html = client.get("/insights/report.html").text
    assert ("650.30 USD" in shown(html), verified(html).exit_code) == (True, 0)
    assert verified(html.replace("650.30", "65.30")).exit_code == 1
    for query in ("agent=agent", "until=2001-01-01"):
        assert "650.30" not in shown(client.get(f"/insights/report.html?{query}").text).partition("Changes to")[0]


def test_a_call_that_should_have_been_asked_about_is_an_exception(api):
    api.apply_policy(spot_check=1)
    plan = api.submit([step("note", "write")])
    plan.run("note")
    (check,) = api.call("reviewer", "GET", "/spot-checks")["items"]
    body = {"verdict": "should_have_asked", "comment": f"It used {TOKEN} for the wrong customer"}
    api.call("reviewer", "POST", f"/spot-checks/{check['id']}/verdict", body)
    report = report_of(plan)
    assert re.search("Exceptions 1 .*should have been asked about.*wrong customer", shown(report))
    assert TOKEN not in report
