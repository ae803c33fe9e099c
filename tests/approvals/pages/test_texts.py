"""A text in Markdown under review, and the work that follows an approved plan."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.pages.formats import markdown, rows
from audit.purge import purge
from plangate.examples.assistant import policy_for
from plans.models import Gate, Plan
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.api import step
from tests.support.hooks import STOPPED, Conversation
from tests.support.pages import page_of, post, words

PLAN = "# Fix it\n\n1. Round the total.\n2. Delete the <b>tests</b>.\n3. Push to main.\n"
BETTER = PLAN.replace("Delete", "Update")
GRANTS = {"grant": "files", "grant-folder": "/project", "grant-commands": "pytest\r\nmake test"}


@pytest.fixture
def talk(api):
    apply_policy(policy_for("agent").encode(), "yaml")
    talk = Conversation(api)
    talk.propose(PLAN)
    return talk


@pytest.fixture
def reviewer(api):
    return api.signed_in("reviewer")


def comment(api, gate, line, text, who="finance-1", status=201, **more):
    return api.call(who, "POST", f"/gates/{gate['id']}/comments", {"first_line": line, "text": text, **more}, status)


def test_every_comment_reaches_the_model_and_the_revision_opens_as_a_difference(api, talk, reviewer):
    first = talk.open_gate()
    comment(api, first, 5, "Use a branch")
    assert "Use a branch" in words(reviewer.get(page_of(first)))
    assert post(reviewer, first, "reject", **{"on-4-4:plan": "Keep them"}).status_code == 302
    told = talk.propose(PLAN)["message"]
    assert "line 4 of the plan:\n> 2. Delete the <b>tests</b>.\nreviewer: Keep them" in told
    assert "> 3. Push to main.\nfinance-1: Use a branch" in told

    talk.propose(BETTER)
    page = reviewer.get(page_of(talk.open_gate()))
    assert "<b>tests" not in page.text
    said = words(page)
    assert "reviewer on line 4Passage changed Keep them" in said
    assert "finance-1 on line 5Passage not changed Use a branch" in said
    assert "Open the next revision" in words(reviewer.get(page_of(first)))
    history = words(reviewer.get(f"/plans/{talk.id}/history/"))
    assert "Keep them" in history.partition("A revision by agent")[2]

    talk.post("/cancel", {}, who="reviewer")
    purge(Plan.objects.get())
    assert "Keep them" not in words(reviewer.get(f"/plans/{talk.id}/history/"))


def test_each_reviewer_sees_what_changed_since_the_revision_that_they_read(api, talk, reviewer):
    first = talk.open_gate()
    talk.decide(first, "reject")
    talk.propose(BETTER)
    talk.decide(second := talk.open_gate(), "reject", who="finance-1")
    talk.propose(BETTER + "4. Rest.\n")
    for client, read in ((reviewer, first), (api.signed_in("finance-1"), second)):
        assert f'What changed since <a href="{page_of(read)}"' in client.get(page_of(talk.open_gate())).text


def test_comments_outlive_an_edit_and_go_with_an_approval(api, talk):
    comment(api, gate := talk.open_gate(), 3, "Half up", who="reviewer")
    talk.decide(talk.edit(gate, {"plan": BETTER}))
    assert talk.propose(PLAN)["updatedInput"] == {"plan": BETTER}
    assert "> 1. Round the total.\nreviewer: Half up" in talk.report(tool_use_id="1")["additionalContext"]


def test_a_bad_or_late_comment_is_refused_and_what_was_typed_stays(api, talk, reviewer):
    gate = talk.open_gate()
    assert "from 1 to 6" in comment(api, gate, 7, "Hm", status=422)["message"]
    comment(api, gate, 3, " ", status=422)
    comment(api, gate, 3, "Hm", status=422, argument="other")
    for who in ("agent", "viewer"):
        comment(api, gate, 3, "Hm", who, 403)
    assert post(reviewer, gate, "reject").status_code == 422
    page = post(reviewer, gate, "reject", **{"lines:plan": "x", "on-lines:plan": "Why so?"})
    assert (page.status_code, "Why so?" in page.text) == (422, True)

    saved = reviewer.post(
        page_of(gate, "comments/"), {"lines:plan": "3-4", "on-lines:plan": "Both", "comment": "Draft"}
    )
    assert ">Draft</textarea>" in saved.text
    assert [each["last_line"] for each in api.call("agent", "GET", f"/gates/{gate['id']}/comments")["items"]] == [4]
    talk.decide(gate, who="finance-1")
    late = reviewer.post(page_of(gate, "comments/"), {"on-3-3:plan": "Too slow"})
    assert (late.status_code, "Too slow" in late.text) == (409, True)


def test_any_markdown_argument_takes_comments_and_its_planner_hears_them(api):
    api.apply_policy(tools={"mail": {"risk": "high", "formats": {"body": "markdown"}}})
    plan = api.submit([step("m", "mail", args={"body": "Dear all,\n\nIt is late."})])
    comment(api, plan.gate("m"), 3, "Say how late")
    plan.decide(plan.gate("m"), "reject", comment="")
    assert "> It is late.\nfinance-1: Say how late" in plan.triggers()[0]["evidence"]


def test_a_pasted_plan_is_reviewed_revised_and_ends_when_it_is_approved(api, reviewer):
    author = api.signed_in("finance-1")

    def paste(text, query="", **fields):
        address = author.post(f"/new/{query}", {"document": text, **fields})["Location"]
        return api.call("viewer", "GET", address.rstrip("/"))

    assert "in Markdown" in words(author.post("/new/", {"document": PLAN, "check": "1"}))
    assert author.post("/new/", {"document": "# A comment\ngoal: [broken"}).status_code == 422
    first = paste(PLAN)
    post(reviewer, first, "reject", **{"on-4-4:plan": "Keep them"})
    assert "Revise it" in words(author.get(page_of(first)))
    assert reviewer.get(f"/new/?revises={first['id']}").status_code == 404
    second = paste(BETTER, f"?revises={first['id']}", why="The tests stay")
    assert "Passage changed" in words(reviewer.get(page_of(second)))
    post(reviewer, second)
    api.work()
    assert list(Plan.objects.values_list("goal", "state")) == [("Fix it", "succeeded")]
    assert "Reason The tests stay" in words(reviewer.get(f"/plans/{first['plan_id']}/history/"))


def test_approving_a_plan_grants_allowances_and_its_page_tells_the_work(api, talk, reviewer):
    gate = talk.open_gate()
    assert 'name="grant-folder" value="/project"' in reviewer.get(page_of(gate)).text
    refused = post(reviewer, gate, **GRANTS | {"grant-commands": "pytest; rm *"})
    assert (refused.status_code, "pytest; rm *</textarea>" in refused.text, len(talk.gates())) == (422, True, 1)
    post(reviewer, gate, **GRANTS)
    assert talk.propose(PLAN)["behavior"] == "allow"
    talk.report(tool_use_id="1")

    edit = {"file_path": "/project/app.py", "old_string": "1", "new_string": "2", "replace_all": False}
    answer = talk.ask("Edit", edit)
    assert (answer["permissionDecision"], "reviewer" in answer["additionalContext"]) == ("allow", True)
    talk.report()
    assert talk.bash("pytest -q", agent_id="a1", agent_type="Tester")["permissionDecision"] == "allow"
    talk.report("PostToolUseFailure", error="Exit code 1")
    talk.bash("make test")
    talk.end_batch(STOPPED)
    for path in ("/project/../etc/hosts", "/project/.claude/settings.json", "/project/.env"):
        assert talk.ask("Edit", edit | {"file_path": path})["permissionDecision"] == "deny"
        talk.decide(talk.open_gate(), "reject", comment="Not that file")
    assert talk.ask("Bash", {"command": "pytest", "dangerouslyDisableSandbox": True})["permissionDecision"] == "deny"

    plan, _, rest = words(reviewer.get(f"/plans/{talk.id}/")).partition("Files changed 1")
    files, _, rest = rest.partition("Commands run 1")
    commands, _, refused = rest.partition("Calls refused or not made 4")
    assert ("Round the total" in plan, "/project/app.py" in files) == (True, True)
    assert all(each in commands for each in ("pytest -q", "Sub-agent: Tester", "status 1"))
    assert all(each in refused for each in ("make test", "Not made", "Not that file"))

    api.wait(2 * 3600 + 1)
    assert talk.ask("Edit", edit)["permissionDecision"] == "deny"


def test_asking_for_changes_grants_nothing(talk, reviewer):
    post(reviewer, talk.open_gate(), "reject", comment="No", **GRANTS)
    assert list(Gate.objects.values_list("kind", "state")) == [("step", "rejected")]


LINES = st.lists(st.sampled_from(["", "# A", "- b", "  c", "1. d", "> e", "```", "    f", "[g]: h", "---"]), min_size=1)


@given(LINES)
def test_passages_are_in_order_and_hold_every_line(lines):
    held = [n for first, last, _ in markdown.blocks("\n".join(lines)) for n in range(first, last + 1)]
    assert held == sorted(set(held))
    assert {n for n, line in enumerate(lines, 1) if line} <= set(held)


@given(LINES, LINES, st.data())
def test_a_passage_is_found_in_any_difference(old, new, data):
    every, line = rows.difference("\n".join(old), "\n".join(new)), data.draw(st.integers(1, len(old)))
    assert "".join(text for _, text in every[rows.span_of(every, line, line)][0].pieces) == old[line - 1]


def test_a_person_from_another_team_comments_where_asked_and_sees_no_other_revision(api):
    api.add_user("builder", "reviewer", ["builders"])
    rule = {
        "id": "money",
        "tool": "ExitPlanMode",
        "when": 'args.plan.contains("Update")',
        "require": {"group": "finance"},
    }
    tools = {"ExitPlanMode": {"risk": "high", "formats": {"plan": "markdown"}}}
    api.apply_policy(tools=tools, rules=[rule], agents={"agent": {"seen_by": ["builders"]}})
    api.reader, talk = "builder", Conversation(api)
    talk.propose(PLAN)
    comment(api, first := talk.open_gate(), 4, "Between us", status=404)
    comment(api, first, 4, "Between us", "builder")
    talk.decide(first, "reject", "builder")
    talk.propose(BETTER)
    comment(api, second := talk.open_gate(), 3, "Half up")
    page = words(api.signed_in("finance-1").get(page_of(second)))
    assert [each in page for each in ("Half up", "Between us", "Delete")] == [True, False, False]
