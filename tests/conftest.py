import gc
import os
import re
import sqlite3
from contextlib import closing

import pytest
from django.conf import settings as django_settings
from django.db import connection
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import expect, sync_playwright

from tests.support import browser as chromium
from tests.support.databases import migrated_postgres, postgres_template, sqlite_template
from tests.support.local import Local
from tests.support.outside import Outside
from tests.support.server import Server
from tests.support.services import Missing, Redis, start_postgres

pytest_plugins = ["tests.support.scheduling"]

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis_settings.load_profile("seeded")
Server.forking = True


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that any test has imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """On CI nothing may be skipped, or a missing program would pass unnoticed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    """Django's test database starts as a copy of a migrated one, so Django finds nothing left to migrate."""
    if django_settings.SCALED_OUT:
        connection.settings_dict["TEST"]["TEMPLATE"] = postgres_template().rpartition("/")[2]
        yield
        return
    name = connection.settings_dict["TEST"]["NAME"] = "file:tests?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory:  # which lasts as long as any connection to it
        with closing(sqlite3.connect(f"{sqlite_template().as_uri()}?immutable=1", uri=True)) as template:
            template.backup(memory)
        yield


@pytest.fixture
def api(db, monkeypatch):
    return Local(monkeypatch)


@pytest.fixture
def outside():
    with Outside() as service:
        yield service
        service.shutdown()


@pytest.fixture(scope="session")
def postgres():
    try:
        return start_postgres()
    except Missing as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def new_redis():
    made = []

    def make():
        try:
            made.append(Redis())
        except Missing as error:
            pytest.skip(str(error))
        return made[-1]

    yield make
    for broker in made:
        broker.crash()


@pytest.fixture
def redis(new_redis):
    return new_redis()


@pytest.fixture(scope="module")
def new_server(tmp_path_factory, new_redis):
    """Makes servers that have not been started, in the set-up that the suite is run on unless a database is given."""
    made = []

    def make(database_url=None, env=None, broker_url=None):
        if django_settings.SCALED_OUT and database_url is None:
            database_url, broker_url = migrated_postgres(), new_redis().url
        made.append(Server(tmp_path_factory.mktemp("home"), database_url, env, broker_url).with_tables())
        return made[-1]

    yield make
    for server in made:
        server.kill()


@pytest.fixture(scope="module")
def server(new_server):
    return new_server().populate()


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so a module that uses it drives a `server`, never `api`."""
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        try:
            yield chromium.launch(playwright)
        except Missing as error:
            pytest.skip(str(error))


@pytest.fixture
def new_page(browser):
    """Makes pages, each in its own browser profile. A script error, a CSP violation or a lost update fails the test."""
    contexts, complaints = [], []

    def make(server=None, name=None, **options):
        contexts.append(browser.new_context(**{"viewport": chromium.WIDE, **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "console",
            lambda line: re.search("Content Security Policy|htmx:oob", line.text) and complaints.append(line.text),
        )
        if name:
            chromium.start_session(page, server, name)
        return page

    yield make
    for context in contexts:
        context.close()
    assert not complaints
