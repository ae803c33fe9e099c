import re
from datetime import timedelta
from uuid import uuid4

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.template.loader import render_to_string
from django.test import Client
from django.urls import URLResolver, get_resolver

from accounts.links import issue_link
from accounts.models import User
from tests.support.api import PASSWORD

NEW = {"new_password1": "another-long-password-2", "new_password2": "another-long-password-2"}


def sign_in(name, password=PASSWORD):
    return Client().post("/accounts/login/", {"username": name, "password": password})


def link_for(name):
    return issue_link(None, User.objects.get(name=name))


def addresses(resolver, prefix="/"):
    for entry in resolver.url_patterns:
        address = prefix + re.sub(r"<[^>]+>", "1", re.sub(r"<uuid:\w+>", str(uuid4()), str(entry.pattern))).lstrip("^")
        yield from addresses(entry, address) if isinstance(entry, URLResolver) else [address]


def test_nothing_else_is_open_without_signing_in(api):
    def is_open(address, method):
        response = Client().generic(method, address)
        asks = response.status_code == 302 and response.url.startswith("/accounts/login/")
        return not asks and response.status_code not in (401, 405)

    every = set(addresses(get_resolver()))
    assert {"/gates/1/decide/", "/api/v1/plans"} <= every
    found = {address for address in every for method in ("GET", "POST", "PATCH", "DELETE") if is_open(address, method)}
    nowhere = {"/api/", "/api/v1/"}
    assert {Client().get(address).status_code for address in nowhere} <= {401, 404}
    assert found - nowhere == {"/healthz", "/accounts/login/", "/accounts/link/1/"}


def test_a_token_opens_no_page_and_an_agent_has_no_password(api):
    assert Client().get("/", headers={"Authorization": f"Bearer {api.tokens['admin']}"}).status_code == 302
    assert sign_in("agent", api.tokens["agent"]).status_code == 200


def test_a_link_works_once(api):
    link, first, second = link_for("reviewer"), Client(), Client()
    assert first.post(link, follow=True).context["user"].name == "reviewer"
    assert [second.get(link).status_code, second.post(link).status_code] == [410, 410]
    assert second.get("/").status_code == 302


def test_fetching_a_link_neither_spends_it_nor_signs_in(api):
    link, scanner = link_for("reviewer"), Client(enforce_csrf_checks=True)
    assert [ask(link).status_code for ask in (scanner.head, scanner.get, scanner.post)] == [200, 200, 403]
    assert scanner.get("/").status_code == 302
    assert Client().post(link, follow=True).context["user"].name == "reviewer"


def test_reactivating_a_person_revives_no_browser(api):
    old, others = api.signed_in("reviewer"), api.signed_in("viewer")
    api.call("admin", "PATCH", "/users/reviewer", {"active": True, "groups": ["finance"]})
    assert old.get("/").status_code == 200
    for active in (False, True):
        api.call("admin", "PATCH", "/users/reviewer", {"active": active})
    assert [client.get("/").status_code for client in (old, others, api.signed_in("reviewer"))] == [302, 200, 200]


def test_nor_one_of_a_person_whom_an_earlier_release_deactivated(api):
    old = api.signed_in("reviewer")
    User.objects.filter(name="reviewer").update(is_active=False)
    api.call("admin", "PATCH", "/users/reviewer", {"active": True})
    assert old.get("/").status_code == 302


def test_a_link_expires(api):
    link = link_for("reviewer")
    api.wait(24 * 3600 + 1)
    assert [Client().get(link).status_code, Client().post(link).status_code] == [410, 410]


def test_guesses_are_throttled_by_name_for_a_while(api):
    for spelling in ("reviewer", " reviewer", "reviewer ", "ｒeviewer", "reviewer"):
        sign_in(spelling, "a guess")
    refused = sign_in("reviewer")
    assert (refused.status_code, "Too many attempts" in refused.text) == (429, True)
    assert sign_in("viewer").status_code == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))  # axes has its own clock
    assert sign_in("reviewer").status_code == 302


@pytest.mark.parametrize("by_link", [True, False])
def test_a_new_password_takes_the_old_one_or_a_link(api, by_link):
    client = api.signed_in("reviewer")
    if by_link:
        client.post(link_for("reviewer"))
    client.post("/accounts/password/", NEW)
    assert (sign_in("reviewer", NEW["new_password1"]).status_code == 302) == by_link


def test_signing_out(api):
    client = api.signed_in("reviewer")
    client.post("/accounts/logout/")
    assert client.get("/").status_code == 302


def test_the_error_page_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")


def test_the_demo_says_that_it_is_invented(api, settings):
    assert "invented" not in Client().get("/accounts/login/").text
    settings.PLANGATE_DEMO = True
    assert "invented" in Client().get("/accounts/login/").text
