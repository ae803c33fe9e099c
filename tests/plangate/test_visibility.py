"""There is one way to read. A new route goes into one of the three tables below."""

import ast
import re
import uuid
from collections import defaultdict
from pathlib import Path

import pytest
from django.urls import get_resolver

from approvals.pages import live
from plans.models import Artifact, SpotCheck
from tests.support.allowances import STANDING, terms, tools
from tests.support.api import pay, step

ROOT = Path(__file__).parents[2]
MARK = "zanzibar"
TEAMS = {
    "agents": {"agent": {"seen_by": ["finance"]}},
    "rules": [{"id": "board", "tool": "put", "require": {"group": "board"}}],
}
DECISION = {"decision": "approve", "digest": "0"}

# Routes that name a plan or a part of one, with the body to POST, or None for a GET. An outsider gets 404.
OF_ONE_PLAN = {
    "api/v1/attempts/<int:attempt_id>/heartbeat": {},
    "api/v1/attempts/<int:attempt_id>/result": {"status": "succeeded"},
    "api/v1/calls/withdraw": {"plan_id": MARK, "call_id": "1"},
    "api/v1/claims": {"plan_id": MARK},
    "api/v1/gates/<int:gate_id>": None,
    "api/v1/gates/<int:gate_id>/comments": {"text": "Why?", "first_line": 1},
    "api/v1/gates/<int:gate_id>/decisions": DECISION,
    "api/v1/gates/<int:gate_id>/edit": {"args": {}, "digest": "0"},
    "api/v1/gates/<int:gate_id>/reveal": {},
    "api/v1/gates/<int:gate_id>/revoke": {"comment": "No"},
    "api/v1/plans/<plan_id>": None,
    "api/v1/plans/<plan_id>/allowances": None,
    "api/v1/plans/<plan_id>/cancel": {},
    "api/v1/plans/<plan_id>/close": {},
    "api/v1/plans/<plan_id>/constraints": {"text": "Be polite"},
    "api/v1/plans/<plan_id>/constraints/<int:constraint_id>/lift": {},
    "api/v1/plans/<plan_id>/diff": None,
    "api/v1/plans/<plan_id>/edit": {"base_version": 9},
    "api/v1/plans/<plan_id>/events": None,
    "api/v1/plans/<plan_id>/export": None,
    "api/v1/plans/<plan_id>/messages": None,
    "api/v1/plans/<plan_id>/pause": {},
    "api/v1/plans/<plan_id>/report": None,
    "api/v1/plans/<plan_id>/resume": {},
    "api/v1/plans/<plan_id>/triggers": {"reason": "goal_changed", "evidence": "They rang"},
    "api/v1/plans/<plan_id>/triggers/<int:trigger_id>": None,
    "api/v1/plans/<plan_id>/triggers/<int:trigger_id>/withdraw": {},
    "api/v1/plans/<plan_id>/versions": {},
    "api/v1/plans/<plan_id>/versions/<int:number>": None,
    "api/v1/plans/<plan_id>/versions/<int:number>/comments": {"text": "Why?"},
    "api/v1/spot-checks/<int:check_id>/verdict": {"verdict": "fine"},
    "spot-checks/<int:check_id>/": None,
    "gates/<int:gate_id>/": None,
    "gates/<int:gate_id>/allow/": None,
    "gates/<int:gate_id>/terms/": None,
    "gates/<int:gate_id>/argument/": None,
    "gates/<int:gate_id>/comments/": {},
    "gates/<int:gate_id>/decide/": DECISION,
    "gates/<int:gate_id>/edit/": None,
    "gates/<int:gate_id>/json/": None,
    "gates/<int:gate_id>/live/": None,
    "gates/<int:gate_id>/renew/": {},
    "gates/<int:gate_id>/reveal/": {},
    "gates/<int:gate_id>/revoke/": {},
    "gates/<int:gate_id>/similar/": None,
    "gates/<int:gate_id>/similar/approve/": {},
    "plans/<plan_id>/": None,
    "plans/<plan_id>/triggers/<int:trigger_id>/withdraw/": {},
    "plans/<plan_id>/amend/": None,
    "plans/<plan_id>/amend/draft/": {},
    "plans/<plan_id>/document/": None,
    "plans/<plan_id>/cancel/": {},
    "plans/<plan_id>/comments/": {},
    "plans/<plan_id>/constraints/": {},
    "plans/<plan_id>/constraints/<int:constraint_id>/lift/": {},
    "plans/<plan_id>/conversation/": None,
    "plans/<plan_id>/results/<int:result_id>/": None,
    "plans/<plan_id>/diff/": None,
    "plans/<plan_id>/diff/live/": None,
    "plans/<plan_id>/gates/": None,
    "plans/<plan_id>/gates/approve/": {},
    "plans/<plan_id>/history/": None,
    "plans/<plan_id>/history/chain/": None,
    "plans/<plan_id>/history/export/": None,
    "plans/<plan_id>/live/": None,
    "plans/<plan_id>/panel/": None,
    "plans/<plan_id>/pause/": {},
    "plans/<plan_id>/report/": None,
    "plans/<plan_id>/resume/": {},
    "plans/<plan_id>/triggers/": {},
    "plans/<plan_id>/triggers/<int:trigger_id>/retry/": {},
}
# Routes that list or count, with the queries to try. An outsider's answer is the same with the plan as without it.
ACROSS_PLANS = {
    "": ["tab=mine", "tab=open", "tab=decided", "tab=stuck", "tab=undecidable", "tab=open&q=pay"],
    "allowances/": [""],
    "api/v1/allowances": [""],
    "api/v1/audit": ["", "q=pay", "agent=agent"],
    "api/v1/audit.csv": [""],
    "api/v1/gates": [""],
    "api/v1/insights": ["", "agent=agent"],
    "api/v1/insights/<figure>/plans": [""],
    "api/v1/plans": [""],
    "api/v1/spot-checks": [""],
    "spot-checks/": [""],
    "audit.csv": [""],
    "audit/": [""],
    "inbox/live/": [""],
    "insights/": [""],
    "insights/report.csv": [""],
    "insights/report.html": [""],
    "insights/<slug:name>/": [""],
    "metrics": [""],
    "plans/": [""],
}
# Routes that show nothing of a plan.
OF_NO_PLAN = {
    "^api/",
    "accounts/link/<secret>/",
    "accounts/language/",
    "accounts/login/",
    "accounts/logout/",
    "accounts/password/",
    "accounts/",
    "accounts/away/",
    "accounts/away/end/",
    "api/v1/users/<name>/memberships",
    "people/<name>/memberships/",
    "people/<name>/memberships/end/",
    "accounts/passkeys/",
    "accounts/passkeys/<int:key_id>/confirm/",
    "accounts/passkeys/<int:key_id>/remove/",
    "accounts/passkeys/unlock/",
    "accounts/slack/",
    "accounts/slack/confirm/",
    "accounts/slack/unlink/",
    "api/v1/",
    "api/v1/calls",  # only ever of the caller's own
    "api/v1/docs",
    "api/v1/halts",  # whom these may name is tested with halts
    "api/v1/halts/lift",
    "api/v1/halts/reject",
    "api/v1/hooks/<assistant>",  # only ever of the caller's own
    "api/v1/ledger/key",
    "api/v1/openapi.json",
    "api/v1/tools",
    "api/v1/users",
    "api/v1/users/<name>",
    "api/v1/users/<name>/tokens",
    "api/v1/users/<name>/tokens/<int:token_id>",
    "api/v1/validate",
    "audit/people/",
    "halts/",
    "halts/<name>/reject/",
    "halts/lift/",
    "halts/live/",
    "healthz",
    "new/",
    "notifications/",  # but to admins, who see every plan, it names those whose messages failed
    "notifications/retry/",
    "notifications/retry/<uuid:delivery_id>/",
    "notifications/stop/",
    "notifications/test/<receiver_key>/",
    "people/",
    "people/<name>/",
    "people/<name>/active/",
    "people/<name>/link/",
    "people/<name>/slack/unlink/",
    "people/<name>/sso/",
    "people/<name>/tokens/",
    "people/<name>/tokens/<int:token_id>/revoke/",
    "policy/",
    "policy/edit/",  # its trial names plans, to admins
    "api/v1/suggestions",  # it counts only the decisions that its reader may see
    "policy/rate/",
    "policy/suggestions/<slug:suggestion_id>/",
    "policy/suggestions/<slug:suggestion_id>/dismiss/",
    "policy/values/<name>/",  # its trial has only the calls that its reader may see
    "api/v1/policy/values/<name>",
    "policy/proposals/<int:proposal_id>/",
    "policy/<int:number>/",
}


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        yield from routes(each.url_patterns, route) if hasattr(each, "url_patterns") else [route]


def test_every_route_is_known():
    assert set(routes(get_resolver().url_patterns)) == {*OF_ONE_PLAN, *ACROSS_PLANS, *OF_NO_PLAN}


@pytest.fixture
def ask(api, monkeypatch):
    """Asks as `outsider` or `insider`, who differ only in their group."""
    api.add_user("outsider", "reviewer", ["platform", "Finance"])
    api.add_user("insider", "reviewer", ["finance"])
    api.reader = "insider"
    api.apply_policy(**TEAMS, tools=tools(allowances=STANDING))
    monkeypatch.setattr(live, "WAIT_SECONDS", 0)
    browsers = {who: api.signed_in(who) for who in ("outsider", "insider")}

    def ask(who, route, known, body=None, query=""):
        path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(known[part[1]]), route) + f"?{query}"
        method, browser = "GET" if body is None else "POST", browsers[who]
        if path.startswith("/api/v1/"):
            return api.send(who, method, path.removeprefix("/api/v1"), body)
        if body is None:
            return browser.get(path, headers={"Authorization": f"Bearer {api.tokens[who]}"})
        return browser.post(path, body)

    return ask


def secret_plan(api):
    """One that is in every list: decided, open, undecidable and stuck, with a refused document beside it."""
    plan = api.submit(
        [step("a"), step("b"), pay("p"), pay("q", 6), step("u", "put"), step("r")], plan_id=MARK, goal=MARK
    )
    plan.decide(plan.gate("q"), who="insider", allow=[terms(args={"amount": {"equals": MARK}}, standing=True)])
    trigger = plan.post("/triggers", {"reason": "new_information", "evidence": MARK, "steps": ["b"]}, 201)
    stuck = api.submit([step("a")], goal=MARK)
    stuck.fail(stuck.claim("a"))
    api.call("agent", "POST", "/plans", {"goal": MARK, "steps": [step("a", after=["a"])]}, 422)
    ids = {"gate_id": plan.gate("p")["id"], "attempt_id": plan.claim("a")["attempt_id"], "trigger_id": trigger["id"]}
    constraint = plan.post("/constraints", {"text": MARK}, 201, "insider")
    plan.post("/messages", {"messages": [{"id": "1", "role": "user", "text": MARK}]})
    plan.run("r", MARK)
    result = Artifact.objects.get(plan__plan_id=MARK)
    ids |= {"result_id": result.pk, "check_id": SpotCheck.objects.create(plan=result.plan, attempt=result.attempt).pk}
    return plan, {"plan_id": MARK, "number": 1, "constraint_id": constraint["id"], **ids}


def test_to_an_outsider_a_plan_and_its_parts_do_not_exist(api, ask):
    plan, known = secret_plan(api)
    before = plan.events()
    got = {route: ask("outsider", route, known, body).status_code for route, body in OF_ONE_PLAN.items()}
    assert got == dict.fromkeys(OF_ONE_PLAN, 404)
    assert plan.events() == before
    # Each address was a real one.
    assert [route for route, body in OF_ONE_PLAN.items() if ask("insider", route, known, body).status_code == 404] == []


@pytest.mark.slow
def test_no_route_gives_an_outsider_a_word_of_the_plan(api, ask):
    _, known = secret_plan(api)
    known |= {"name": "agent", "figure": "plans", "secret": "x", "token_id": 1, "receiver_key": "x"}
    known = defaultdict(lambda: 1, known | {"delivery_id": uuid.uuid4(), "plan_id": "payroll"})
    api.submit([pay("p", objective=MARK)], plan_id="payroll", goal=MARK)

    def marked(who):
        found = set()
        for route in {*OF_ONE_PLAN, *ACROSS_PLANS, *OF_NO_PLAN} - {"^api/", "accounts/logout/"}:
            tries = [(None, query) for query in ACROSS_PLANS.get(route, [""])]
            for body, query in tries + ([(OF_ONE_PLAN.get(route) or {}, "")] if who == "outsider" else []):
                if MARK in b"".join(ask(who, route, known, body, query)).decode():
                    found.add(route)
        return found

    assert marked("outsider") == set()
    assert {"", "plans/", "plans/<plan_id>/", "api/v1/plans", "audit.csv"} <= marked("insider")


def test_to_an_outsider_a_plan_is_in_no_list_or_count(api, ask):
    # What differs from one moment to the next, and the metrics of the process and of the installation's health.
    noise = re.compile(
        r'csrfmiddlewaretoken" value="\w+|(?:seen|rest)=[\w.]+|X-CSRFToken[^}]+|this file on [^U]+|signature: \S+'
        r"|^(?!plangate_(plans|stuck|open_gates|oldest|steps|ready_steps))\w+[{ ].*|^# .*",
        re.MULTILINE,
    )

    def answers(who):
        found = {}
        for route, queries in ACROSS_PLANS.items():
            for query in queries:
                response = ask(who, route, {"figure": "plans", "name": "plans"}, query=query)
                assert response.status_code == 200, (route, query)
                text = b"".join(response).decode()
                found[route, query] = noise.sub("", text).split()
        return found

    before = {who: answers(who) for who in ("outsider", "insider")}
    secret_plan(api)
    assert answers("outsider") == before["outsider"]
    assert [asked for asked, answer in answers("insider").items() if answer == before["insider"][asked]] == []


READERS = ("approvals", "audit", "plangate", "plans/api")
TABLES = {
    *("Plan", "Version", "Step", "Trigger", "Constraint", "Attempt", "Artifact", "Effect", "Gate", "Decision"),
    *("Allowance", "Comment", "Record", "Measure", "Event", "Stream"),
}
# Work that shows nothing to a user.
FOR_NOBODY = (
    "approvals/notifications/batches.py",
    "approvals/notifications/notices.py",
    "approvals/notifications/unattended.py",
    "audit/index.py",
    "audit/purge.py",
    "audit/telemetry/",
    "plangate/backup/",
    "plangate/cli/",
    "plangate/monitoring/backlog.py",
    "plangate/monitoring/checks.py",
)
# Queries that are safe for a reason that their text does not show.
EXCUSED = {
    ("approvals/queries/inbox.py", "Trigger"): "a condition on plans that are visible",
    ("approvals/notifications/payload.py", "Plan"): "each receiver decides whether it hears of it",
    ("approvals/queries/ledger_details.py", "Event"): "the streams of plans that were found",
    ("audit/insights.py", "Event"): "narrowed by `refusals_seen_by`",
    ("audit/search.py", "Plan"): "a condition on records that are visible",
    ("audit/search.py", "Record"): "a page of those that were found",
    ("audit/story.py", "Event"): "the stream of a plan that was found",
    ("plangate/monitoring/metrics.py", "Stream"): "the size of the ledger",
    ("plans/api/common.py", "Plan"): "`get_plan` asks `is_visible_to`",
    ("plans/api/claims.py", "Attempt"): "`_own_attempt` gives it only to whoever claimed it",
    ("plans/api/claims.py", "Plan"): "`_plan_to_claim_from` gives it only to its owner or a delegate",
    ("plans/api/hooks/reports.py", "Plan"): "the run of the agent that sends the event",
    ("plans/api/delegation.py", "Attempt"): "the one that a sub-agent's token is signed for",
    ("audit/reports/plan_report.py", "Stream"): "the streams of plans that were found",
    ("audit/downloads.py", "Stream"): "the streams of plans that were found",
}
TO_A_PARENT = re.compile(r"(\w+__)?(plan|version|step|attempt|gate)(__in)?=|name=[\w.(]*plan_id|pk=\w+\.(pk|\w+_id)\b")


def direct_queries(source):
    """The tables that are queried neither through `visible_to`, nor from a row that is already in hand."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Name) and node.id in TABLES):
            continue
        query = parents[node]
        if isinstance(query, ast.Call) and re.search(r"_or_404|statements\.", ast.unparse(query.func)):
            yield node.id
        elif isinstance(query, ast.Attribute) and query.attr in ("objects", "_default_manager", "_base_manager"):
            while isinstance(outer := parents[query], ast.Attribute) or getattr(outer, "func", None) is query:
                query = outer
            text = ast.unparse(query)
            is_prefetch = isinstance(outer, ast.Call) and ast.unparse(outer.func) == "Prefetch"
            if not (".visible_to(" in text or TO_A_PARENT.search(text) or is_prefetch):
                yield node.id


def test_no_reader_queries_a_plans_tables_directly():
    files = {path.relative_to(ROOT).as_posix(): path for top in READERS for path in (ROOT / top).rglob("*.py")}
    found = {
        (name, table)
        for name, path in files.items()
        if not name.startswith(FOR_NOBODY)
        for table in direct_queries(path.read_text())
    }
    assert found == set(EXCUSED)


@pytest.mark.parametrize(
    ("source", "is_direct"),
    [
        ("Gate.objects.open().count()", True),
        ("Gate.objects.filter(plan__state='running')", True),
        ("Gate.objects.get(pk=gate_id)", True),
        ("get_object_or_404(Plan, plan_id=name)", True),
        ("Gate.objects.visible_to(user).open()", False),
        ("Decision.objects.filter(gate__plan=plan)", False),
    ],
)
def test_what_counts_as_direct(source, is_direct):
    assert bool(list(direct_queries(source))) == is_direct
