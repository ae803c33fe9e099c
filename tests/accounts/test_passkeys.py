"""Whose a passkey is, when it counts, and the ways round that an admin might try."""

import json

import pytest
from django.test import Client

from accounts.links import issue_link
from accounts.models import Passkey, User
from accounts.passkeys import keys
from accounts.users import add_user, change_user
from ledger.models import SYSTEM, Event
from tests.accounts.test_credentials import behind, by_link, by_password, choose_password
from tests.support.pages import payment, words
from tests.support.passkeys import ASKING, PRESENT, Device, Holder, holder, rule, stored

ADD, UNLOCK, LOGIN = "/accounts/passkeys/", "/accounts/passkeys/unlock/", "/accounts/login/"
NOTICE = "Your passkeys have changed"


def user(name):
    return User.objects.get(name=name)


def borrowed(name, by="admin"):
    return Holder(by_link(issue_link(user(by), user(name))))


def told(person):
    return words(person.client.get("/accounts/"))


def confirm(by, owner):
    by.signed(f"{ADD}{stored(owner.device).pk}/confirm/")
    return stored(owner.device).counts


def remove(by, owner):
    by.post(f"{ADD}{stored(owner.device).pk}/remove/")
    return stored(owner.device).removed_at is not None


def signs_in(device):
    visitor = Holder(Client(), device)
    visitor.signed(LOGIN)
    return visitor if visitor.client.get("/plans/").status_code == 200 else None


def test_a_first_key_counts_once_another_confirmed_key_has_signed_for_it(api):
    new, other = (holder(api, name, confirmed=False) for name in ("finance-1", "finance-2"))
    assert f"plangate passkey confirm finance-1 {new.device.code}" in told(new)
    assert not confirm(other, new)
    assert "Only a passkey that has itself been confirmed" in told(other)
    assert not confirm(new, new)
    keys.confirm(stored(other.device), None)
    assert new.device.code in told(other)
    assert confirm(other, new)
    last = Event.objects.filter(stream__name=SYSTEM).latest("seq")
    assert (last.fields["type"], last.fields["actor"]) == ("passkey.confirmed", "finance-2")
    assert last.data["passkey"]["key"] == other.device.key


def test_a_signature_for_one_key_confirms_no_other(api):
    first, second = (holder(api, name, confirmed=False) for name in ("finance-1", "finance-2"))
    admin = holder(api, "admin")
    form = admin.touch(f"{ADD}{stored(first.device).pk}/confirm/", {"sign": ""})
    admin.post(f"{ADD}{stored(second.device).pk}/confirm/", form)
    assert not stored(second.device).counts


def test_a_further_key_needs_an_existing_one_each_time(api):
    owner = holder(api, "finance-1")
    assert not stored(borrowed("finance-1").enrol().device)
    owner.signed(UNLOCK)
    assert not stored(borrowed("finance-1").enrol().device)
    assert stored(Holder(owner.client).enrol().device).counts
    assert not stored(Holder(owner.client).enrol().device)
    owner.signed(UNLOCK)
    api.wait(301)
    assert not stored(Holder(owner.client).enrol().device)


def test_a_key_that_was_removed_meanwhile_adds_no_confirmed_one(api):
    owner = holder(api, "finance-1")
    owner.signed(UNLOCK)
    keys.remove(None, stored(owner.device))
    assert not stored(Holder(owner.client).enrol().device).counts


def _by_password(_):
    choose_password(borrowed("finance-1").client)
    return Holder(by_password("finance-1")).enrol()


def _through_a_puppet_admin(_):
    add_user(user("admin"), "puppet", "admin")
    puppet = borrowed("puppet").client.get("/plans/").wsgi_request.user
    return Holder(by_link(issue_link(puppet, user("finance-1")))).enrol()


def _as_a_further_key(_):
    first = signs_in(borrowed("finance-1").enrol().device)
    first.signed(UNLOCK)
    return Holder(first.client).enrol()


def _after_removing_its_own_first(_):
    first = signs_in(borrowed("finance-1").enrol().device)
    assert remove(first, first)
    return Holder(first.client).enrol()


def _in_place_of_theirs(api):
    assert remove(Holder(api.signed_in("admin")), holder(api, "finance-1"))
    return borrowed("finance-1").enrol()


@pytest.mark.parametrize(
    "enrolled",
    [
        lambda _: borrowed("finance-1").enrol(),
        _by_password,
        _through_a_puppet_admin,
        _as_a_further_key,
        _after_removing_its_own_first,
        _in_place_of_theirs,
    ],
)
def test_an_admin_gains_nothing_by_enrolling_a_key_for_someone_else(api, enrolled):
    api.apply_policy(rules=[rule(group="finance")])
    admin, planted = holder(api, "admin"), enrolled(api)
    assert not confirm(admin, planted)
    assert "came through you" in told(admin)
    add_user(user("admin"), "straw", "reviewer")
    straw = borrowed("straw").enrol()
    assert not confirm(admin, straw)
    assert not confirm(straw, planted)
    plan, gate = payment(api, 9000)
    assert planted.decide(gate).status_code == 403
    assert plan.claim("pay") is None


def test_the_owner_is_told_in_a_way_that_a_borrowed_sign_in_cannot_clear(api):
    planted = borrowed("finance-1").enrol()
    told(planted)
    api.wait(30 * 86400)
    owner = Holder(api.signed_in("finance-1"))
    assert NOTICE in words(owner.client.get("/plans/"))
    assert "with a sign-in that came through admin" in told(owner)
    assert NOTICE not in words(owner.client.get("/plans/"))
    keys.confirm(stored(planted.device), None)
    assert NOTICE in words(owner.client.get("/plans/"))


def test_only_its_owner_or_an_admin_removes_a_key(api):
    owner = holder(api, "finance-1")
    assert not remove(holder(api, "finance-2"), owner)
    assert remove(borrowed("finance-1"), owner)
    assert Event.objects.filter(stream__name=SYSTEM).latest("seq").data["vouchers"] == ["admin"]
    assert "has been enrolled before" in told(Holder(api.signed_in("reviewer"), owner.device).enrol())


def test_a_sign_in_has_a_keys_vouchers_until_it_is_confirmed(api):
    device = borrowed("finance-1").enrol().device
    assert behind(signs_in(device).client) == {"finance-1", "admin"}
    keys.confirm(stored(device), None)
    assert behind(signs_in(device).client) == {"finance-1"}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda device: keys.remove(None, stored(device)),
        lambda _: change_user(None, user("finance-1"), is_active=False),
        lambda _: User.objects.filter(name="finance-1").update(sso_issuer="https://id.example", sso_subject="7"),
        lambda device: setattr(device, "flags", PRESENT),
        lambda device: setattr(device, "origin", "http://localhost:8001"),
        lambda device: setattr(device, "count", 4),
    ],
    ids=["removed", "deactivated", "single sign-on", "not verified", "another site", "a copied device"],
)
def test_who_may_not_sign_in(api, spoil):
    device = holder(api, "finance-1").device
    device.count = 5
    assert signs_in(device)
    device.count = 6
    spoil(device)
    assert not signs_in(device)


def test_a_sign_in_cannot_be_replayed(api):
    first, second = (Holder(Client(), holder(api, name).device) for name in ("finance-1", "finance-2"))
    form = first.touch(LOGIN, {"sign": ""})
    first.post(LOGIN, form)
    first.post("/accounts/logout/")
    second.post(LOGIN, {"sign": ""}, ASKING)
    for visitor in (first, second):
        visitor.post(LOGIN, form)
        assert visitor.client.get("/plans/").status_code == 302


@pytest.mark.parametrize("path", [ADD, UNLOCK, LOGIN])
def test_nonsense_in_place_of_an_answer_is_refused_in_words(api, path):
    owner = holder(api, "finance-1")
    id = json.loads(owner.touch(UNLOCK, {"sign": ""})["passkey"])["id"]
    parts = dict.fromkeys(["clientDataJSON", "authenticatorData", "signature", "attestationObject"], "e30")
    shaped = [{"id": id, "rawId": id, "type": "public-key", "response": each} for each in ({}, parts)]
    for answer in ["", "{", "[" * 9999, '{"id": "\\u0000", "response": {}}', *map(json.dumps, shaped)]:
        owner.post(path, {"sign": ""}, ASKING)
        assert owner.post(path, {"sign": "", "passkey": answer}).status_code == 302
        assert [message.level_tag for message in owner.client.get("/accounts/").context["messages"]][-1] == "error"
    assert Passkey.objects.count() == 1


def test_a_device_that_does_not_verify_its_person_is_not_enrolled(api):
    device = Device()
    device.flags = PRESENT
    assert not stored(Holder(api.signed_in("reviewer"), device).enrol().device)


def test_nobody_is_offered_a_passkey_where_there_are_none(api):
    plan, gate = payment(api)
    pages = [Client().get(LOGIN), *map(api.signed_in("reviewer").get, [f"/gates/{gate['id']}/", f"/plans/{plan.id}/"])]
    assert [page.status_code for page in pages if "passkey" not in words(page).lower()] == [200] * 3
    holder(api, "admin")
    assert "Use a passkey" in words(Client().get(LOGIN))


@pytest.mark.parametrize(
    ("origin", "cause"),
    [
        ("https://192.0.2.7", "Passkeys need a host name"),
        ("http://plangate.example", "Passkeys need HTTPS"),
        ("https://plangate.example", "Passkeys work only at https://plangate.example"),
    ],
)
def test_an_address_that_cannot_have_passkeys_says_so(api, settings, origin, cause):
    settings.PLANGATE_PASSKEY_ORIGIN = origin
    person = Holder(api.signed_in("reviewer"))
    assert cause in told(person)
    assert cause in person.post(ADD, {"sign": ""}, ASKING).json()["error"]
