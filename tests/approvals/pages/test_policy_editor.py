"""Editing the policy in the browser."""

import importlib
import json

import pytest
from django.apps import apps
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from accounts.links import issue_link
from accounts.models import User
from approvals.policy_admin.literal_credentials import literal_credentials
from approvals.policy_admin.merge import clashes, merged
from approvals.policy_admin.policy_warnings import policy_warnings
from ledger.models import Event
from plans.core.policy.document import Policy
from plans.core.policy.loading import load_policy
from plans.models import PolicyProposal, PolicyVersion
from plans.models.in_force import in_force
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.api import PASSWORD, pay
from tests.support.pages import words

POLICY = """\
edited_by: one_admin
review: never  # a comment
tools:
  pay: {risk: high}
  look: {risk: read, run: {http: {url: "https://books.example.com/"}}}
limits:
  max_steps: 10
"""
LOOSER = POLICY.replace("risk: high", "risk: write")


@pytest.fixture
def admin(api):
    apply_policy(POLICY.encode())
    return api.signed_in("admin")


def send(client, text, step="apply", version=None, reason="A reason"):
    version = in_force().number if version is None else version
    return client.post("/policy/edit/", {"text": text, "version": version, "step": step, "reason": reason})


def whole(response):
    return b"".join(response).decode()


def test_problems_then_the_trial_then_apply(api, admin):
    plan, number = api.submit([pay("p")]), in_force().number
    broken = send(admin, POLICY.replace("high", "hihg"), "check")
    assert (broken.status_code, 'id="line-4"' in broken.text, "hihg" in broken.context["written"]) == (422, True, True)
    page = whole(send(admin, LOOSER, "check"))
    assert page.index("+  pay: {risk: write}") < page.index("<progress") < page.index(f"/plans/{plan.id}/?step=p")
    assert json.loads(whole(send(admin, LOOSER, "download")))["changes"][0]["step_id"] == "p"
    assert [send(admin, LOOSER, reason=" ").status_code, send(admin, POLICY).status_code] == [422, 422]
    assert in_force().number == number
    assert (send(admin, LOOSER, reason="Small sums").status_code, in_force().text) == (302, LOOSER)
    event = Event.objects.filter(type="policy.applied").last()
    assert (event.actor, event.data["why"]) == ("admin", "Small sums")
    assert "By admin: “Small sums”" in words(api.signed_in("viewer").get("/policy/"))


def test_only_an_admin_and_only_if_the_policy_says_so(api, admin):
    assert send(api.signed_in("reviewer"), LOOSER).status_code == 403
    apply_policy(POLICY.replace("edited_by: one_admin\n", "").encode())
    assert [admin.get("/policy/edit/").status_code, send(admin, LOOSER).status_code] == [403, 403]
    assert "/policy/edit/" not in admin.get("/policy/").text


def test_a_new_installation_has_it_on_and_an_upgraded_one_does_not(api):
    PolicyVersion.objects.all().delete()
    client = api.signed_in("admin")
    assert client.get("/policy/edit/").status_code == 200
    importlib.import_module("plans.migrations.0002_since_0_1_0")._keep_starter(
        PolicyVersion, apps.get_model("accounts.User")
    )
    assert (client.get("/policy/edit/").status_code, client.get("/policy/").status_code) == (403, 200)
    assert "edited_by: one_admin" not in client.get("/policy/").context["written"]


@pytest.mark.parametrize(
    "text",
    [
        POLICY.replace("books.example", "evil.example"),
        POLICY.replace("high}", "high, run: {python: 'os:system'}}"),
        POLICY.replace("  look:", "  peek:"),
        POLICY.replace("one_admin", "two_admins"),
        POLICY + "mcpServers: {x: {command: sh}}\n",
        POLICY + "notify: [{apprise: 'json://example.com'}]\n",
    ],
)
def test_code_hosts_and_credentials_are_the_operators(admin, text):
    response = send(admin, text)
    assert {problem.code for problem, _ in response.context["problems"]} == {"operator_only"}
    assert in_force().text == POLICY


def test_restoring_keeps_the_operators_parts_as_they_are_today(admin):
    old = in_force().number
    send(admin, LOOSER)
    assert admin.get(f"/policy/edit/?restore={old}").context["written"] == POLICY
    moved = LOOSER.replace("books.", "new.").replace("limits", "  more: {risk: read, run: {python: 'a:b'}}\nlimits")
    apply_policy(moved.encode())
    assert send(admin, POLICY).status_code == 422
    assert send(admin, admin.get(f"/policy/edit/?restore={old}").context["written"]).status_code == 302
    tools = in_force().policy.tools
    assert (tools["pay"].risk, tools["look"].run.http.url, "more" in tools) == (
        "high",
        "https://new.example.com/",
        True,
    )
    assert admin.get("/policy/edit/?restore=99").status_code == 404


BLOCKS = """\
# Läuft 💶
edited_by: one_admin  # who
tools:
  pay:
    risk: high  # money
    run:
      python: books:pay
  look: {risk: read, run: {python: "books:look"}}

# The end.
review: never
"""
RECEIVER = "notify:\n  - apprise: ${env.CHAT}\n    group: ops\n"


@pytest.mark.parametrize(
    "other",
    [
        BLOCKS.replace("one_admin", "two_admins"),
        BLOCKS + RECEIVER,
        BLOCKS.replace("books:", "accounts:"),
        BLOCKS.replace("    run:\n      python: books:pay\n", "").replace(', run: {python: "books:look"}', ""),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_restoring_changes_no_other_line(admin, other, order):
    then, today = [BLOCKS, other][::order]
    old = apply_policy(then.replace("never", "risky").encode()).number
    apply_policy(today.encode())
    assert admin.get(f"/policy/edit/?restore={old}").context["written"] == today.replace("never", "risky")


@pytest.mark.parametrize(
    ("then", "is_rewritten"),
    [
        ('{"tools": {"pay": {"risk": "read"}}, "notify": [{"apprise": "json://a"}]}', False),
        ("tools:\n    pay: {run: {python: 'a:b'}, risk: read}", False),
        ("review: risky", True),
    ],
)
def test_any_spelling_can_be_restored(admin, then, is_rewritten):
    old = apply_policy(then.encode()).number
    apply_policy(BLOCKS.encode())
    page = admin.get(f"/policy/edit/?restore={old}")
    assert ("written anew" in page.text, send(admin, page.context["written"]).status_code) == (is_rewritten, 302)
    assert in_force().policy.review != "never"


def test_two_editors_do_not_overwrite_each_other(admin):
    base = in_force().number
    send(admin, LOOSER)
    late = send(admin, POLICY.replace("10", "20"), version=base)
    assert (late.status_code, late.context["written"], in_force().text) == (409, LOOSER.replace("10", "20"), LOOSER)
    clash = send(admin, POLICY.replace("risk: high", "risk: read"), version=base).context["written"]
    assert [problem.code for problem, _ in send(admin, clash).context["problems"]] == ["clash"]


@given(*[st.lists(st.sampled_from("abcd"), max_size=8).map("\n".join)] * 3)
def test_merging_loses_no_change(base, yours, theirs):
    assert (merged(base, yours, base), merged(base, base, theirs), merged(base, yours, yours)) == (yours, theirs, yours)
    both = merged(base, f"{yours}\nY", f"T\n{theirs}")
    assert {"Y", "T"} <= set(both.split("\n"))
    assert bool(clashes(both)) == ("=======" in both)


class TestTwoAdmins:
    TEXT = LOOSER.replace("one_admin", "two_admins")

    @pytest.fixture(autouse=True)
    def _two(self, api):
        apply_policy(POLICY.replace("one_admin", "two_admins").encode())
        api.add_user("second", "admin")

    def propose(self, client):
        assert (send(client, self.TEXT).status_code, in_force().text != self.TEXT) == (302, True)
        return f"/policy/proposals/{PolicyProposal.objects.last().pk}/"

    def agrees(self, client, address):
        client.post(address, {"step": "apply"})
        return in_force().text == self.TEXT

    def by_link(self, by, name):
        client, link = Client(), issue_link(by and User.objects.get(name=by), User.objects.get(name=name))
        client.post("/accounts/" + link.partition("/accounts/")[2])
        return client

    def test_it_takes_another_admin(self, api):
        address = self.propose(api.signed_in("admin"))
        assert not any(self.agrees(api.signed_in(who), address) for who in ("admin", "reviewer"))
        assert "Agree and apply" in whole(api.signed_in("second").get(address))
        assert self.agrees(api.signed_in("second"), address)
        assert "By admin and second" in words(api.signed_in("second").get(address, follow=True))

    def test_nobody_is_the_second_on_credentials_from_the_first(self, api):
        address = self.propose(api.signed_in("admin"))
        api.call("admin", "POST", "/users", {"name": "puppet", "role": "admin", "password": PASSWORD}, 201)
        assert not self.agrees(api.signed_in("puppet"), address)
        assert not self.agrees(borrowed := self.by_link("admin", "second"), address)
        assert "goes back to a link, token or password from admin" in whole(borrowed.get(address))
        assert self.agrees(self.by_link(None, "puppet"), address)

    def test_nor_can_one_admin_be_behind_the_first_or_behind_both(self, api):
        api.add_user("third", "admin")
        address = self.propose(self.by_link("admin", "second"))
        assert not self.agrees(api.signed_in("admin"), address)
        assert not self.agrees(self.by_link("admin", "third"), address)

    def test_a_proposal_falls_with_its_author_its_base_or_a_withdrawal(self, api):
        second, address = api.signed_in("second"), self.propose(api.signed_in("admin"))
        api.call("second", "PATCH", "/users/admin", {"role": "reviewer"})
        assert not self.agrees(second, address)
        api.call("second", "PATCH", "/users/admin", {"role": "admin"})
        apply_policy(f"{in_force().text}# more\n".encode())
        assert not self.agrees(second, address)
        assert second.get(address).context["written"] == f"{self.TEXT}# more\n"
        second.post(address, {"step": "withdraw"})
        assert not PolicyProposal.objects.exists()


@pytest.mark.parametrize(
    ("part", "is_literal"),
    [
        ("mcp_servers: {x: {url: 'https://a.example', headers: {Authorization: 'Bearer hunter2'}}}", True),
        ("mcp_servers: {x: {url: 'https://a.example', headers: {Authorization: 'Bearer ${env.KEY}'}}}", False),
        ("mcp_servers: {x: {url: 'https://me:hunter2@a.example'}}", True),
        ("mcp_servers: {x: {url: 'https://me:${env.KEY}@a.example/?token=${env.KEY}'}}", False),
        ("mcp_servers: {x: {command: run, args: [--api-key, hunter2]}}", True),
        ("mcp_servers: {x: {command: run, env: {DB_PASSWORD: hunter2}}}", True),
        ("mcp_servers: {x: {command: run, args: [--port, '80'], env: {AUTHOR: me}}}", False),
        ("tools: {t: {risk: read, run: {http: {url: 'https://a.example/?api_key=hunter2'}}}}", True),
        ("notify: [{apprise: 'slack://hunter2/b/c'}]", True),
        ("notify: [{webhook: 'https://a.example', secret: hunter2}]", True),
        ("review: never  # ghp_hunter2hunter2hunter2", True),
    ],
)
def test_a_literal_credential_gets_one_warning_that_does_not_quote_it(part, is_literal):
    found = [str(warning) for warning in literal_credentials(load_policy(part.encode()), part)]
    assert (len(found), "hunter2" in "".join(found)) == (is_literal, False)


@pytest.mark.parametrize(
    ("require", "is_warned"),
    [({"group": "finance"}, False), ({"group": "finance", "quorum": 9}, True), ({"via": ["passkey"]}, True)],
)
def test_a_rule_that_nobody_can_meet_is_warned_of(api, require, is_warned):
    policy = Policy.parse(
        {"tools": {"pay": {"risk": "high"}}, "rules": [{"id": "r", "tool": "pay", "require": require}]}
    )
    assert ("cannot_be_met" in [each.code for each in policy_warnings(policy)]) is is_warned
