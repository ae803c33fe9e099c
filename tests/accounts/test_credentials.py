"""Who is behind a token or a sign-in."""

import importlib

from django.apps import apps
from django.test import Client

from accounts.credentials import hands
from accounts.links import issue_link
from accounts.models import Token, User
from accounts.tokens import holder_of
from tests.support.api import PASSWORD


def behind(client):
    return hands(client.get("/plans/").wsgi_request.user)


def by_link(link):
    client = Client()
    client.post("/accounts/" + link.partition("/accounts/")[2])
    return client


def by_password(name):
    client = Client()
    client.post("/accounts/login/", {"username": name, "password": PASSWORD})
    return client


def choose_password(client, **old):
    fields = {"new_password1": PASSWORD, "new_password2": PASSWORD, **old}
    assert client.post("/accounts/password/", fields).status_code == 302


def test_a_token_has_its_issuers_behind_it_however_far_it_is_passed_on(api):
    assert hands(holder_of(api.tokens["admin"])) == {"admin"}
    api.tokens["b"] = api.call("admin", "POST", "/users", {"name": "b", "role": "admin"}, 201)["token"]
    own, other = (api.call("b", "POST", f"/users/{name}/tokens", {}, 201)["token"] for name in ("b", "reviewer"))
    assert (hands(holder_of(own)), hands(holder_of(other))) == ({"admin", "b"}, {"admin", "b", "reviewer"})


def test_a_password_has_whoever_led_to_it_until_the_operator_gives_a_link(api):
    admin, reviewer = (User.objects.get(name=name) for name in ("admin", "reviewer"))
    assert behind(by_password("reviewer")) == {"reviewer"}
    client = by_link(issue_link(admin, reviewer))
    assert behind(client) == {"reviewer", "admin"}
    choose_password(client)
    choose_password(by_password("reviewer"), old_password=PASSWORD)
    assert behind(by_password("reviewer")) == {"reviewer", "admin"}
    choose_password(by_link(issue_link(None, reviewer)))
    assert behind(by_password("reviewer")) == {"reviewer"}


def test_a_password_that_an_admin_chose_has_them_behind_it(api):
    api.call("admin", "POST", "/users", {"name": "b", "role": "admin", "password": PASSWORD}, 201)
    assert behind(by_password("b")) == {"admin", "b"}


def test_an_upgrade_finds_them_in_the_ledger(api):
    api.tokens["b"] = api.call("admin", "POST", "/users", {"name": "b", "role": "admin"}, 201)["token"]
    token = api.call("b", "POST", "/users/reviewer/tokens", {}, 201)["token"]
    Token.objects.update(vouchers=[])
    User.objects.update(sign_in_vouchers=[])
    importlib.import_module("accounts.migrations.0002_since_0_1_0").find_vouchers(apps, None)
    assert hands(holder_of(token)) == {"admin", "b", "reviewer"}
    assert {user.name: user.sign_in_vouchers for user in User.objects.all() if user.sign_in_vouchers} == {
        "b": ["admin"]
    }
