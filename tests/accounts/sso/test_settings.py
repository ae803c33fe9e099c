import os
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.support.services import free_port
from tests.support.sso import variables


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ISSUER", ""),
        ("ISSUER", "http://id.example.com"),
        ("CLIENT_SECRET", ""),
        ("ROLES", "bots=agent"),
        ("ROLES", "owners"),
        ("ROLES", '{"owners": ["admin"]}'),
        ("GROUPS", "=finance"),
        ("GROUPS", '{"money": "a,b"}'),
        ("SESSION_HOURS", "0"),
    ],
)
def test_a_bad_variable_is_named(configure, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"PLANGATE_OIDC_{name}"):
        configure(**{name: value})


def test_without_the_extra_the_message_says_what_to_install(configure, monkeypatch):
    monkeypatch.setitem(sys.modules, "allauth", None)
    with pytest.raises(ImproperlyConfigured, match=r"plangate\[sso\]"):
        configure()


def test_allauth_is_not_imported_unless_it_is_used():
    code = "import sys, plangate.asgi, plangate.urls; sys.exit('allauth' in sys.modules)"
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "plangate.settings"}
    assert subprocess.run([sys.executable, "-c", code], env=env).returncode == 0


def test_a_provider_that_is_down_stops_nothing_else(new_server):
    server = new_server(env=variables(f"http://127.0.0.1:{free_port()}"))
    server.start()
    answer = server.http.get("/accounts/sso/")
    assert (answer.status_code, "gave no usable answer" in answer.text) == (502, True)
    assert "Connection refused" in server.log
    assert server.http.get("/accounts/login/").status_code == 200
