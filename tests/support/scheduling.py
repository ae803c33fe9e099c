"""A pytest plugin: which tests run, in what order, and in how many processes."""

import os
import re

import pytest
from django.conf import settings

MAX_PROCESSES = 8  # each may hold a PostgreSQL, a Chromium and a few servers
_SLOW_FILE = re.compile(rb"^pytestmark = [\[\s]*pytest\.mark\.slow\b", re.MULTILINE)


def pytest_addoption(parser):
    group = parser.getgroup("plangate")
    group.addoption("--all", dest="tier", action="store_const", const="all", help="also run the tests marked slow")
    group.addoption("--slow", dest="tier", action="store_const", const="slow", help="run only the tests marked slow")


def pytest_xdist_auto_num_workers(config):
    """More than there are cores, since tests wait for leases and timers. Named tests run without any."""
    return 0 if _names_tests(config) else min((os.cpu_count() or 1) + 2, MAX_PROCESSES)


def pytest_ignore_collect(collection_path, config):
    """A file that is slow as a whole is not even imported, since some take seconds for their libraries."""
    if _tier(config) == "default" and collection_path.match("test_*.py"):
        return True if _SLOW_FILE.search(collection_path.read_bytes()) else None
    return None


def pytest_collection_modifyitems(config, items):
    chosen = {item: _is_in_tier(item, _tier(config)) and _suits_setup(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not chosen[item]])
    items[:] = filter(chosen.get, items)
    long_files = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long_files)


def pytest_terminal_summary(terminalreporter, config):
    if _tier(config) == "default":
        terminalreporter.line("The tests marked slow were left out. Add --all to run them too.")


def _names_tests(config):
    return config.args_source == pytest.Config.ArgsSource.ARGS or bool(config.option.keyword)


def _tier(config):
    return config.option.tier or ("all" if _names_tests(config) or config.option.markexpr else "default")


def _is_in_tier(item, tier):
    return tier in ("all", "slow" if item.get_closest_marker("slow") else "default")


def _suits_setup(item):
    """TEST_SETUP=scaled is a second pass, so it leaves out a test that starts a server on its own PostgreSQL."""
    if not settings.SCALED_OUT:
        return True
    uses = set(item.fixturenames)
    in_process = uses & {"db", "transactional_db"} or item.get_closest_marker("django_db")
    served = "new_server" in uses
    return bool(in_process or (served and "postgres" not in uses)) and not item.get_closest_marker("once")
