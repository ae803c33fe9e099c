from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from accounts import user_changes
from accounts.links import issue_link, redeem_link
from accounts.memberships import add_until
from accounts.models import User
from accounts.sso.errors import NotSignedIn
from accounts.sso.people import admit
from approvals.policy_admin.policy_warnings import policy_warnings
from ledger.models import Event
from plans.core.policy.document import Policy
from plans.models import Gate
from plans.runtime.actions.decide import decide
from tests.support.pages import payment


def claims(name="ada", groups=("approvers",), **more):
    return {"sub": "id-1", "preferred_username": name, "groups": list(groups), **more}


def changes():
    return [(event.data["role"], event.data["groups"]) for event in Event.objects.filter(type="user.changed")]


@pytest.mark.parametrize("name", ["admin", "ADMIN", "ａdmin", "agent", "plangate", "two words", "a\0", "x" * 129, ""])
def test_a_name_that_is_taken_or_unfit_gets_no_account(api, configure, name):
    with pytest.raises(NotSignedIn, match="which is id-1"):
        admit(configure(), claims(name))
    assert not User.objects.exclude(sso_subject="").exists()


def test_a_person_is_known_by_issuer_and_id_alone(api, configure):
    ada = admit(configure(), claims())
    assert admit(configure(), claims("renamed")) == ada
    for config, subject in [(configure(), "id-2"), (configure(ISSUER="https://other.example.com"), "id-1")]:
        with pytest.raises(NotSignedIn, match="already has an account"):
            admit(config, claims(sub=subject))


def test_only_a_change_is_recorded_and_even_the_last_admin_follows_the_provider(db, configure):
    for groups in (["owners"], ["owners", "chess"], ["staff", "money"]):
        admit(configure(), claims(groups=groups))
    assert changes() == [("viewer", ["finance"])]


def test_a_deactivated_person_stays_out(api, configure):
    admit(configure(), claims())
    api.call("admin", "PATCH", "/users/ada", {"active": False})
    with pytest.raises(NotSignedIn, match="deactivated"):
        admit(configure(), claims(groups=["owners"]))


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"GROUPS_CLAIM": "realm_access.roles"}, {"realm_access": {"roles": ["owners"]}}),
        ({"GROUPS_CLAIM": "https://example.com/groups"}, {"https://example.com/groups": ["owners", {}]}),
        ({}, {"groups": "owners"}),
        ({"ROLES": '{"cn=a,dc=b": "admin"}'}, {"groups": ["cn=a,dc=b"]}),
    ],
)
def test_the_ways_that_providers_give_groups(db, configure, variables, said):
    assert admit(configure(**variables), claims(groups=[]) | said).role == "admin"


@pytest.mark.parametrize("groups", [None, "not-owners", {"owners": True}, ["Owners"], ["admin"]])
def test_groups_that_only_look_right_give_no_role(db, configure, groups):
    with pytest.raises(NotSignedIn, match="None of your groups"):
        admit(configure(), claims() | {"groups": groups})


def test_no_way_in_can_be_added_that_would_outlast_the_provider(api, configure):
    ada = admit(configure(), claims())
    api.call("admin", "POST", "/users/ada/tokens", status=422)
    api.call("admin", "PATCH", "/users/ada", {"groups": ["finance"]}, 422)
    pages = api.signed_in("admin")
    assert [pages.post(f"/people/ada/{action}/").status_code for action in ("link", "tokens")] == [422, 422]
    assert api.signed_in("ada").post("/accounts/password/").status_code == 403
    assert not ada.has_usable_password()


def test_linking_ends_every_other_way_in_and_can_be_undone(api, configure):
    configure()
    admin, session = api.signed_in("admin"), api.signed_in("reviewer")
    link = issue_link(None, User.objects.get(name="reviewer"))
    assert admin.post("/people/reviewer/sso/", {"subject": "id-1"}).status_code == 302
    with pytest.raises(ValidationError, match="single sign-on"):
        issue_link(None, User.objects.get(name="reviewer"))
    admin.post("/people/reviewer/sso/", {"subject": ""})
    events = Event.objects.filter(type="user.changed").order_by("pk")
    assert [event.data["sso_subject"] for event in events] == ["id-1", None]
    assert (session.get("/plans/").status_code, redeem_link(link.split("/")[-2])) == (302, None)
    api.call("reviewer", "GET", "/tools", status=401)
    assert not User.objects.get(name="reviewer").has_usable_password()


@pytest.mark.parametrize(
    ("who", "name", "subject", "status"),
    [
        ("reviewer", "viewer", "id-2", 403),
        ("admin", "agent", "id-2", 422),
        ("admin", "viewer", "id-1", 422),
        ("admin", "viewer", "a\0", 422),
    ],
)
def test_what_cannot_be_linked(api, configure, who, name, subject, status):
    admit(configure(), claims())
    assert api.signed_in(who).post(f"/people/{name}/sso/", {"subject": subject}).status_code == status
    assert changes() == []


ELSEWHERE = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.example.com"}}}


@pytest.mark.parametrize("overage", [ELSEWHERE, {"hasgroups": True}])
def test_too_many_groups_are_not_taken_for_none(api, configure, overage):
    admit(configure(), claims(groups=["approvers", "money"]))
    browser = api.signed_in("ada")
    with pytest.raises(NotSignedIn, match="groups were not sent"):
        admit(configure(), {"sub": "id-1", **overage})
    assert (changes(), browser.get("/").status_code) == ([], 200)
    assert admit(configure(GROUPS_CLAIM="roles"), {"sub": "id-1", "roles": ["owners"], **overage}).role == "admin"


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"email": "ada@example.com", "hd": "example.com"}, ("admin", ["finance"])),
        ({"email": "bo@example.com", "hd": "example.com"}, ("viewer", [])),
        ({"email": "cy@gmail.com"}, ("reviewer", [])),
        ({"email": "cy@gmail.com", "email_verified": False}, None),
        ({"email": "ada@example.com"}, None),
        ({"email": "di@example.org", "hd": "example.org"}, None),
    ],
)
def test_at_google_a_domain_or_an_address_stands_for_a_group(db, configure, said, expected):
    roles = "example.com=viewer,ada@example.com=admin,cy@gmail.com=reviewer"
    config = configure(ISSUER="https://accounts.google.com", ROLES=roles, GROUPS="ada@example.com=finance")
    said = {"sub": "1", "email_verified": True, **said}
    if expected:
        user = admit(config, said)
        assert (user.name, user.role, user.groups) == (said["email"], *expected)
    else:
        with pytest.raises(NotSignedIn, match="None of your groups"):
            admit(config, said)


@pytest.mark.parametrize(
    ("name", "said", "is_admitted"),
    [
        (None, {}, False),
        (None, {"email_verified": False}, False),
        (None, {"email_verified": "false"}, False),
        ("CFO@example.com", {"email_verified": False}, False),
        (None, {"email_verified": True}, True),
        (None, {"email_verified": "true"}, True),
        (None, {"xms_edov": True}, True),
        ("cfo@example.com", {}, True),
        ("ada", {"email_verified": False}, True),
    ],
)
def test_only_a_verified_address_names_an_account(db, configure, name, said, is_admitted):
    said = claims(name, email="cfo@example.com", **said)
    if is_admitted:
        assert admit(configure(), said).name == (name or "cfo@example.com")
    else:
        with pytest.raises(NotSignedIn, match=r"not been verified.* id-1"):
            admit(configure(), said)
        assert not User.objects.exists()


def test_a_group_that_the_provider_gives_is_known_before_anyone_signs_in(db, configure):
    policy = Policy.parse({"rules": [{"id": "all", "require": {"group": "finance"}}]})
    assert [warning.code for warning in policy_warnings(policy)] == ["unknown_group"]
    configure()
    assert policy_warnings(policy) == []


@pytest.mark.parametrize("left", [["approvers"], ["staff", "money"], ["money"]], ids=["group", "role", "every role"])
def test_an_approval_is_counted_again_when_the_provider_takes_something_away(api, configure, left):
    api.apply_policy(rules=[{"id": "payments", "tool": "pay", "require": {"group": "finance"}}])
    plan, gate = payment(api)
    ada = admit(configure(), claims(groups=["approvers", "money"]))
    decide(Gate.objects.get(pk=gate["id"]), ada, "approve", gate["digest"])
    assert plan.states() == {"pay": "ready"}
    with suppress(NotSignedIn):
        admit(configure(), claims(groups=left))
    assert plan.states() == {"pay": "waiting_approval"}


def test_a_group_until_a_date_outlasts_a_sign_in_but_not_the_loss_of_every_role(api, configure):
    add_until(None, admit(configure(), claims()), "legal", timezone.now() + timedelta(days=1))
    assert admit(configure(), claims(groups=["approvers", "money"])).groups == ["finance", "legal"]
    assert [(each.code, each.by_provider) for each in user_changes.changes("ada")[:2]] == [
        ("joined", True),
        ("membership.set", False),
    ]
    with pytest.raises(NotSignedIn):
        admit(configure(), claims(groups=[]))
    assert admit(configure(), claims()).groups == []
