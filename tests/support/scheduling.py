"""A pytest plugin: how many processes run the tests, in what order, and which tests TEST_SETUP=scaled repeats."""

import os

import pytest
from django.conf import settings

MAX_PROCESSES = 8  # each may hold a PostgreSQL, a Chromium and a few servers


def pytest_xdist_auto_num_workers(config):
    """More than there are cores, since tests wait for leases and timers. Named files run without any."""
    if config.args_source == pytest.Config.ArgsSource.ARGS or config.option.keyword:
        return 0
    return min((os.cpu_count() or 1) + 2, MAX_PROCESSES)


def pytest_collection_modifyitems(config, items):
    long_files = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long_files)
    if settings.SCALED_OUT:
        config.hook.pytest_deselected(items=[item for item in items if not _follows_setup(item)])
        items[:] = filter(_follows_setup, items)


def _follows_setup(item):
    """A test that starts a server on a PostgreSQL of its own choosing has done so in the first pass."""
    uses = set(item.fixturenames)
    in_process = uses & {"db", "transactional_db"} or item.get_closest_marker("django_db")
    served = "new_server" in uses
    return bool(in_process or (served and "postgres" not in uses)) and not item.get_closest_marker("once")
