"""Every marked word is turned into a block, so any English that a reader still meets was not marked."""

import json
import re

import polib
import pytest
from django.urls import reverse

from approvals.pages import live
from plans import wording
from plans.models import Artifact, Gate, Plan, SpotCheck
from tests.approvals.notifications.support import chat
from tests.plangate.test_visibility import ACROSS_PLANS, OF_NO_PLAN, OF_ONE_PLAN
from tests.support.allowances import STANDING, grant, payments, terms, tools
from tests.support.api import USERS, pay, step
from tests.support.pages import page_of, post
from tests.support.slack import CHANNEL
from tests.translation.catalogs import KEYWORDS, catalog, set_translation, translation_of
from tests.translation.support import Prose, in_chinese

NOT_WORDS = r"%\(\w+\)s|\{[^{}]*\}|<[^>]*>|&\w+;"
NAMES = {"Plangate", "JSON", "Slack", "Webhook", "UTC", "null", "plangate", "timeout"}  # the last three are codes
# What the test's own users wrote, where `tests.support` writes it for them.
WRITTEN = "A goal, A reason, Checked, It broke, Agreed by phone, Wrong customer, Routine, Pay USD"
NO_PROSE = re.compile(r"^api/|\^api/|csv$|/export/$|/json/$|^metrics|^healthz|logout")
POLICY = {
    "edited_by": "one_admin",
    "tools": tools(allowances=STANDING) | {"send": {"risk": "high", "formats": {"body": "markdown"}}},
    "agents": {"agent": {"delegates_to": ["careful"]}, "ghost": {"seen_by": ["finance"]}},
    "values": {"limit": {"value": 100, "min": 1, "max": 999, "set_by": "finance"}},
    "rules": [
        {
            "id": "large",
            "tool": "pay",
            "when": "args.amount > values.limit",
            "require": {"group": "finance", "quorum": 2, "escalate": {"after": "1h", "group": "board"}},
        },
        {"id": "daily", "tool": "pay", "sum": "args.amount", "window": "1d", "when": "total > 900", "require": {}},
        {"id": "never", "tool": "put", "when": "has(args.zz)", "deny": "Zz"},
    ],
}


@pytest.fixture
def _pseudo_language(settings, tmp_path):
    """It stands in for Chinese, so that Django's own words and formats are translated too."""
    folder = tmp_path / "zh_Hans/LC_MESSAGES"
    folder.mkdir(parents=True)
    for domain in KEYWORDS:
        source, pseudo = catalog(domain), polib.POFile()
        pseudo.metadata = source.metadata
        for entry in source:
            blocks = re.sub(f"({NOT_WORDS})|[A-Za-z]+", lambda part: part[1] or "▒", entry.msgid_plural or entry.msgid)
            set_translation(entry, translation_of(entry) if entry.msgid.startswith("j ") else blocks)  # a date's format
            pseudo.append(entry)
        pseudo.save_as_mofile(folder / f"{domain}.mo")
    settings.LOCALE_PATHS = [tmp_path]
    wording._phrasebook.cache_clear()
    yield
    wording._phrasebook.cache_clear()


@pytest.fixture
def english_in(api, monkeypatch, _pseudo_language):
    """Finds the texts that have a word which no user wrote."""
    written, send = [WRITTEN, *USERS, *POLICY["tools"], *POLICY["agents"], *POLICY["values"]], api.send

    def keep(value, key=""):
        if isinstance(value, dict):
            for name, each in value.items():
                written.extend([name] * (key in ("args", "output", "facts", "assumptions")))
                keep(each, name)
        elif isinstance(value, list):
            for each in value:
                keep(each, key)
        elif key not in ("decision", "kind", "op", "on_failure", "reason", "role", "risk", "status"):
            written.append(str(value))

    keep(POLICY["rules"])
    monkeypatch.setattr(api, "send", lambda *request: keep(request[3:4] and request[3]) or send(*request))

    def english_in(texts):
        known = NAMES | set(re.findall("[A-Za-z]+", " ".join(written)))
        # An address, a hash, an id or a code is no prose, and nor is a word that was cut short.
        no_prose = r"https?://\S+|[\w.-]*[\d_][\w.-]*|\w+[.\[]\w\S*|\w+…"
        return {text for text in texts if set(re.findall("[A-Za-z]{2,}", re.sub(no_prose, "", text))) - known}

    return english_in


def seed(api):
    """Plans with every kind of gate, and steps in most states."""
    steps = [
        step("a1", objective="Zz", estimate=90, checkpoint={"rules": [{"text": "Zz"}]}),
        pay("p1", 500, compensate={"tool": "write"}),
        pay("p2", 6, ["a1"]),
        pay("p3", 7),
        pay("p4", 8),
        pay("p5", 9),
        step("w1", "write", budget={"timeout": 5}),
        step("q1", on_failure="clarify"),
        step("f1"),
        step("f2", after=["f1"]),
        step("n1", "put", args={"zz": "${steps.r1.zz}"}),
        step("r1"),
        {"id": "d1", "delegate": "careful", "objective": "Zz"},
    ]
    plan = api.submit(
        steps, plan_id="main1", constraints=[{"text": "Zz"}], assumptions={"zz": "Zz"}, budget={"max_cost": 9}
    )
    plan.run("a1")
    plan.run("r1", {"zz": "Zz"})
    plan.decide(plan.gate("p1"), who="finance-1")
    plan.decide(plan.gate("p3"), "reject")
    plan.edit(plan.gate("p4"), {"amount": 4})
    plan.revoke(plan.decide(plan.gate("p5")))
    plan.claim("w1")
    plan.fail(plan.claim("q1"))
    plan.fail(plan.claim("f1"))
    plan.post("/messages", {"messages": [{"id": "1", "role": "user", "text": "Zz"}]})
    api.wait(60)
    plan.replan({"op": "cancel", "id": "f2"}, {"op": "insert", "step": pay("p6", 950)})
    api.submit([pay("p1", 500), step("w1", "write")], "careful", plan_id="reviewed1")
    allowed = payments(api, 10, 11, 60, 61, 62, plan_id="allowed1")
    grant(allowed)
    allowed.run("s0")
    allowed.decide(allowed.gate("s2"), allow=[terms(args={"amount": {"equals": 77}}, standing=True)])
    ended = api.submit([pay("p1", 3)], plan_id="ended1", success_checks=[{"text": "Zz"}])
    ended.decide(ended.gate("p1"))
    ended.run("p1")
    for number, (tool, args) in enumerate([("read", {}), ("put", {"zz": 1}), ("send", {"body": "# Zz\n\nZz"})]):
        api.call("agent", "POST", "/calls", {"plan_id": "run1", "call_id": f"c{number}", "tool": tool, "args": args})
    api.call("admin", "POST", "/halts", {"agent": "careful", "reason": "Zz"})
    result = Artifact.objects.filter(plan__plan_id="main1").first()
    return {"result_id": result.pk, "check_id": SpotCheck.objects.create(plan=result.plan, attempt=result.attempt).pk}


def addresses(known):
    """Of every page, for each plan or gate that it can be about."""
    routes = [route for route, body in OF_ONE_PLAN.items() if body is None]
    for route in sorted(each for each in (*routes, *ACROSS_PLANS, *OF_NO_PLAN) if not NO_PROSE.search(each)):
        subjects = [{}]
        if route == "gates/<int:gate_id>/":
            subjects = [{"gate_id": pk} for pk in Gate.objects.values_list("pk", flat=True)]
        elif route.startswith("gates/"):
            subjects = [{"gate_id": Gate.objects.open().get(step__step_id="s3").pk}]
        elif route.startswith(("plans/<plan_id>/history/", "plans/<plan_id>/report/")) or route == "plans/<plan_id>/":
            subjects = [{"plan_id": id} for id in Plan.objects.of_work().values_list("plan_id", flat=True)]
        elif "<name>" in route:
            subjects = [{"name": name} for name in ("agent", "finance-1", "limit")]
        for subject in subjects:
            values = {"plan_id": "main1", "name": "completion", "number": 1, **known, **subject}
            path = re.sub(r"<(?:\w+:)?(\w+)>", lambda part, values=values: str(values.get(part[1], 1)), route)
            yield from (f"/{path}?{query}" for query in ACROSS_PLANS.get(route, ["show=all"]))
    yield from (f"/plans/main1/?tab={tab}" for tab in ("steps", "goal", "timeline", "effects"))
    yield from (f"/plans/main1/panel/?step={id}" for id in ("a1", "p1", "p2", "p3", "p5", "w1", "q1", "f1", "n1", "d1"))
    yield from ("/plans/run1/?tab=calls", "/plans/main1/history/?at=9", "/plans/reviewed1/amend/?step=p1")


@pytest.mark.slow
def test_every_page_report_and_graph(api, english_in, monkeypatch):
    monkeypatch.setattr(live, "WAIT_SECONDS", 0)
    api.apply_policy(**POLICY)
    known, browser, found = seed(api), in_chinese(api, "admin"), {}
    rejected = api.call("admin", "GET", "/gates?state=rejected")["items"][0]
    loosened = json.dumps({**POLICY, "rules": [], "review": "never", "self_approval": "allow"})
    answers = {path: browser.get(path) for path in addresses(known)} | {
        "a refusal": post(browser, rejected),
        "a viewer's refusal": in_chinese(api, "viewer").get(reverse("people")),
        "a trial": browser.post("/policy/edit/", {"version": 2, "text": loosened}),
        "a bad policy": browser.post("/policy/edit/", {"version": 2, "text": "rules: 3"}),
        "a bad plan": browser.post("/new/", {"document": "goal: Zz\nsteps: [{id: a1, depends_on: [b1]}]", "check": 1}),
        "a bad form": browser.post(page_of(rejected, "revoke/")),
    }
    shown = {path: b"".join(each).decode() for path, each in answers.items()}
    for path, html in shown.items():
        html = re.sub(r'<div id="paint".*?</div>|<!--.*', "", html, flags=re.DOTALL)  # data, and a report's record
        found |= dict.fromkeys(english_in(Prose(html).texts), path)
    assert found == {}
    assert sum("▒" in html for html in shown.values()) > 100
    assert english_in(["▒ Zz", "▒ waits for Zz"]) == {"▒ waits for Zz"}


def test_every_message(api, english_in, outside, slack, subscribe, mailbox, later, link, press):
    link("finance-1", "U1")
    in_chinese(api, "finance-1").post("/accounts/language/", {"language": "zh-hans"})
    subscribe("finance-1")
    rules = [{**rule, "require": {**rule["require"], "via": ["page", "token", "chat"]}} for rule in POLICY["rules"][:1]]
    notify = [chat(outside, language="zh-hans"), {"slack": CHANNEL, "language": "zh-hans"}]
    api.apply_policy(**POLICY | {"rules": rules, "notify": notify})
    plan = api.submit([pay("p1", 500), pay("p2", 600)], plan_id="main1")
    api.submit([step("a1")], plan_id="stuck1")
    api.submit([step("a1")], "careful", plan_id="reviewed1")
    later()
    first, second = plan.gate("p1"), plan.gate("p2")
    said = [slack.about(first).text, press(slack.about(first), "▒", "U9")]
    plan.decide(second, "reject", "finance-2")
    later(3700)
    later()
    said += [slack.about(second).text, *(f"{mail['Subject']}\n{mail.get_content()}" for mail in mailbox.mails)]
    said += [f"{call.args['title']}\n{call.args['message']}" for call in outside.calls]
    assert len(mailbox.mails) > 2
    assert len(outside.calls) > 2
    assert english_in([line for each in said for line in each.splitlines() if not line.startswith(" ")]) == set()
