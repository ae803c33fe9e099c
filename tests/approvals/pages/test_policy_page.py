import pytest

from plans.runtime.actions.apply_policy import apply_policy
from tests.support.pages import words

POLICY = """\
# the key was SECRET-comment
tools:
  items: {risk: read}
  refund:
    risk: high
    run: {http: {url: "https://u:SECRET-url@pay.example.com/", headers: {Authorization: SECRET-header}}}
rules:
  - {id: large, tool: refund, sum: args.amount, window: 24h, when: total > 500, require: {group: finance, quorum: 2}}
notify:
  - {webhook: "https://ops.example.com/SECRET-path", secret: SECRET-signature}
"""


@pytest.mark.parametrize("who", ["viewer", "reviewer", "admin"])
def test_only_admins_see_credentials_in_any_version(api, who):
    apply_policy(POLICY.encode())
    apply_policy(POLICY.replace("SECRET-header", "SECRET-new").encode())
    for address in ("/policy/", "/policy/2/", "/policy/3/"):
        assert ("SECRET" in api.signed_in(who).get(address).text) == (who == "admin")


def test_the_policy_in_words_and_what_changed(api):
    apply_policy(POLICY.encode())
    apply_policy(POLICY.replace("500", "400").encode())
    client = api.signed_in("viewer")
    page = words(client.get("/policy/"))
    assert "A call to refund for which total > 400 needs two people from finance" in page
    assert "refund High Plangate" in page
    assert "- when: total > 500 + when: total > 400" in page
    assert "Policy v2No longer in force" in words(client.get("/policy/2/"))
    assert "People may approve their own plans" in words(client.get("/policy/0/"))
    assert client.get("/policy/4/").status_code == 404


def test_it_warns_of_names_that_lead_nowhere_until_they_do(api):
    escalating = {"group": "finnace", "escalate": {"after": "1h", "group": "board"}}
    api.apply_policy(
        agents={"Agent": {"capabilities": []}},
        rules=[{"id": "large", "tool": "pay", "require": escalating}],
        notify=[{"group": "ops", "webhook": "https://example.com/", "secret": "c2hvcnQ="}],
    )
    public = [
        "No user is named 'Agent', so this entry limits nobody. Did you mean 'agent'?",
        "No active user is in the group 'finnace'. Did you mean 'finance'?",
        "No active user is in the group 'board'.",
    ]

    def warnings(who, path="/policy/"):
        return [message for _, message in api.signed_in(who).get(path).context["warnings"]]

    assert warnings("viewer") == public
    assert [message[:36] for message in warnings("admin")[3:]] == [
        "No active user is in the group 'ops'",
        "The secret is short enough to guess.",
        "This looks like a credential. Put it",
    ]
    assert public[0] in words(api.signed_in("viewer").get("/policy/"))
    assert warnings("admin", "/policy/1/") == []
    api.add_user("director", "reviewer", ["board"])
    assert warnings("viewer") == public[:2]
    api.call("admin", "PATCH", "/users/director", {"active": False})
    assert warnings("viewer") == public


def test_it_says_what_holds_for_each_agent(api):
    api.add_user("helper", "agent")
    agents = {"agent": {"delegates_to": ["helper"]}, "helper": {"delegated_only": True, "seen_by": ["legal"]}}
    tools = {"deploy": {"risk": "high", "secret": ["key"], "secret_output": ["token"]}}
    api.apply_policy(review="always", agent_defaults={"review": "never"}, agents=agents, tools=tools)
    admin, below = api.signed_in("admin"), "een by whoever sees the plan above, and read by legal"
    page = words(admin.get("/policy/"))
    assert "Review Versions start without review. An agent’s line below can say otherwise." in page
    assert all(part in page for part in ("It may delegate to helper.", below, "Secret: key, token"))
    assert below in words(admin.get("/people/helper/"))
