"""A worker that freezes inside a transaction on PostgreSQL."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.api import pay, step
from tests.support.databases import migrated_postgres
from tests.support.services import until

pytestmark = pytest.mark.slow

FREEZING = """
import os, signal, threading
from plangate.cli import main
from django.db.backends.base.base import BaseDatabaseWrapper as Database

def commit(self, commit=Database.commit, one_thread=threading.Lock()):
    with one_thread:
        if os.path.exists(mark := os.environ["MARK"]):
            os.remove(mark)
            signal.raise_signal(signal.SIGSTOP)
    commit(self)

Database.commit = commit
main()
"""


def test_others_are_served_and_the_plan_can_be_cancelled(new_server, postgres, new_redis, outside, tmp_path):
    server = new_server(migrated_postgres(), {"PLANGATE_DB_POOL": "3"}, new_redis().url)
    server.worker_count = 0
    server.populate()
    server.program = [sys.executable, "-c", FREEZING]
    server.workers = [worker := server.spawn("worker", env={"MARK": str(mark := tmp_path / "freeze")})]
    server.apply_policy(tools={"send": outside.tool("/send", "write", lambda call: mark.touch() or (200, {}))})
    other, plan = server.submit([pay("p")]), server.submit([step("a", "send"), step("b", after=["a"])])
    until(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED, 60)

    with ThreadPoolExecutor(12) as pool:
        retries = [pool.submit(plan.claim) for _ in range(12)]
        assert other.decide(other.gate("p"))["state"] == "approved"
        assert plan.post("/cancel")["state"] == "cancelled"
        assert [retry.result() for retry in retries] == [None] * 12

    worker.send_signal(signal.SIGCONT)
    until(lambda: plan.events("effect.recorded"))
    assert len(outside.calls) == 1
    assert "Traceback" not in server.log
