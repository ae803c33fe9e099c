import runpy

import pytest
from django.urls import get_resolver

from plangate.settings import sso
from tests.support.sso import variables


@pytest.fixture
def configure(monkeypatch, settings):
    """Reads the settings again, with the usual variables and these."""
    get_resolver().check()  # first, or the routes would import allauth, which this process has not installed

    def configure(**changes):
        for name, value in (variables() | {f"PLANGATE_OIDC_{name}": value for name, value in changes.items()}).items():
            monkeypatch.setenv(name, value)
        settings.PLANGATE_OIDC = runpy.run_path(sso.__file__)["PLANGATE_OIDC"]
        return settings.PLANGATE_OIDC

    return configure
