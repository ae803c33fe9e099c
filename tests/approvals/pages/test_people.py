import re

import pytest
from django.test import Client

from accounts.models import Token, User
from ledger.models import Event
from tests.support.pages import Fields, words


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r"<pre>(.*?)</pre>", response.text)[1]


def works(token):
    return Client().get("/api/v1/plans", headers={"Authorization": f"Bearer {token}"}).status_code == 200


@pytest.mark.parametrize("who", ["agent", "viewer", "reviewer"])
def test_only_admins_manage_people(api, who):
    client, events = api.signed_in(who), Event.objects.count()
    token = Token.objects.get(user__name=who)
    own = [f"/people/{who}/{tail}" for tail in ("", "active/", "link/", "tokens/", f"tokens/{token.pk}/revoke/")]
    assert {client.get(address).status_code for address in ("/people/", own[0], "/people/absent/")} == {403}
    assert {client.post(address, {"name": "new", "role": "admin"}).status_code for address in ["/people/", *own]} == {
        403
    }
    assert Event.objects.count() == events


def test_a_new_person_gets_a_link_and_a_new_agent_a_token(api):
    admin, newcomer = api.signed_in("admin"), Client()
    newcomer.post(secret_in(admin.post("/people/", {"name": "legal-1", "role": "reviewer", "groups": "legal, audit"})))
    assert newcomer.get("/").context["user"].groups == ["audit", "legal"]
    assert works(secret_in(admin.post("/people/", {"name": "bot", "role": "agent"})))


@pytest.mark.parametrize(("name", "cause"), [("Viewer", "is taken"), ("two words", "A name is made of")])
def test_a_refused_name_stays_in_the_form(api, name, cause):
    response = api.signed_in("admin").post("/people/", {"name": name, "role": "viewer"})
    assert (response.status_code, cause in response.text, Fields(response).values["name"]) == (422, True, name)


def test_changing_a_role_and_groups(api):
    admin = api.signed_in("admin")
    assert Fields(admin.get("/people/finance-1/")).values["groups"] == "finance"
    admin.post("/people/finance-1/", {"role": "viewer", "groups": ""})
    assert User.objects.values_list("role", "permanent_groups").get(name="finance-1") == ("viewer", [])


def test_a_form_left_open_does_not_undo_a_later_change(api):
    admin = api.signed_in("admin")
    left_open = Fields(admin.get("/people/finance-1/")).values
    admin.post("/people/finance-1/", left_open | {"role": "viewer"})
    answer = admin.post("/people/finance-1/", left_open | {"groups": "finance, ops"})
    assert (answer.status_code, Fields(answer).values["role"]) == (409, "viewer")
    assert User.objects.values_list("role", "permanent_groups").get(name="finance-1") == ("viewer", ["finance"])


def test_deactivating_ends_sessions_and_tokens_until_it_is_taken_back(api):
    admin, reviewer = api.signed_in("admin"), api.signed_in("reviewer")
    admin.post("/people/reviewer/active/", {"active": "no"})
    assert (reviewer.get("/").status_code, works(api.tokens["reviewer"])) == (302, False)
    assert admin.post("/people/reviewer/link/").status_code == 422
    admin.post("/people/reviewer/active/", {"active": "yes"})
    assert works(api.tokens["reviewer"])


@pytest.mark.parametrize(("tail", "fields"), [("", {"role": "viewer"}), ("active/", {"active": "no"})])
def test_the_last_admin_stays(api, tail, fields):
    response = api.signed_in("admin").post(f"/people/admin/{tail}", fields)
    assert (response.status_code, "only active admin" in response.text) == (422, True)


def test_a_token_is_shown_once_and_can_be_revoked(api):
    admin = api.signed_in("admin")
    token = secret_in(admin.post("/people/agent/tokens/", {"label": "Staging"}))
    assert works(token)
    assert token not in admin.get("/people/agent/").text
    admin.post(f"/people/agent/tokens/{Token.objects.get(label='Staging').pk}/revoke/")
    assert (works(token), works(api.tokens["agent"])) == (False, True)


def test_audit_and_a_persons_page_say_who_changed_what(api):
    api.call("admin", "PATCH", "/users/finance-1", {"groups": ["legal"], "role": "admin"})
    api.call("admin", "POST", "/users/finance-1/tokens", {"label": "<b>CI</b>"}, 201)
    api.signed_in("admin").post("/people/finance-1/link/")
    api.call("admin", "PATCH", "/users/finance-1", {"active": False})
    viewer = api.signed_in("viewer")
    for page in (api.signed_in("admin").get("/people/finance-1/"), viewer.get("/audit/people/")):
        for sentence in (
            "The operator added finance-1 as reviewer, in finance",
            "admin put finance-1 into legal",
            "admin took finance-1 out of finance",
            "admin changed the role of finance-1 from reviewer to admin",
            "(“<b>CI</b>”) for finance-1",
            "admin issued a sign-in link for finance-1",
            "admin deactivated finance-1",
        ):
            assert sentence in words(page)
    assert "put finance-1" not in words(viewer.get("/audit/people/?person=finance-2"))


def test_an_agents_page_has_its_grant_plans_and_calls(api):
    terms = {"capabilities": ["books"], "seen_by": ["finance"]}
    api.apply_policy(tools={"wire": {"risk": "high", "capabilities": ["bank"]}}, agent_defaults=terms)
    api.submit([{"id": "a", "tool": "read", "args": {"page": 7}}], goal="Close the month").run("a")
    page = words(api.signed_in("admin").get("/people/agent/"))
    for part in ("Capabilities books", "Seen by finance", "Close the month", "Call read with page 7"):
        assert part in page
    assert "wire" not in page
