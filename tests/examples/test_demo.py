import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import httpx
import pytest

from plangate.examples.assistant.stories import SLOW_TESTS
from tests.examples.demo import start_demo
from tests.examples.stage import stored
from tests.support.links import use_link
from tests.support.server import Server
from tests.support.services import free_port, until

pytestmark = [pytest.mark.slow, pytest.mark.long]

SEEDING_SECONDS = 400


def query(server, sql):
    with closing(sqlite3.connect(server.home / "demo" / "plangate.sqlite3")) as database:
        return database.execute(sql).fetchall()


def states(server):
    return dict(query(server, "SELECT plan_id, state FROM plans_plan"))


def test_the_demo_keeps_to_itself_and_takes_up_where_it_stopped(tmp_path, request):
    unused = f"127.0.0.1:{free_port()}"
    server = Server(tmp_path, env={"DATABASE_URL": f"postgres://{unused}/x", "CELERY_BROKER_URL": f"redis://{unused}"})
    request.addfinalizer(server.kill)
    first_links = start_demo(server)
    assert states(server)["refund-A-1042"] == "in_review"
    assert "invented" in server.log

    until(lambda: "csv-stepwise" in states(server), SEEDING_SECONDS)
    server.process.terminate()
    assert server.process.wait(60) == 0
    links = start_demo(server)
    until(lambda: states(server).get("refund-A-1034") == "failed", SEEDING_SECONDS)

    assert not {*links} & {*first_links}
    assert "invented" in use_link(httpx.Client(trust_env=False, follow_redirects=True), links[0]).text
    assert Counter(states(server).values()) == {
        "succeeded": 13,
        "cancelled": 3,
        "failed": 1,
        "in_review": 1,
        "running": 8,
        "needs_replan": 2,
    }
    waiting = "SELECT p.plan_id FROM plans_gate g JOIN plans_plan p ON p.id = g.plan_id WHERE g.state = 'open'"
    inbox = [plan_id for (plan_id,) in query(server, f"{waiting} ORDER BY g.expires_at")]
    assert inbox == [
        "refund-A-1042",
        "chat-A-1044",
        "return-A-1043",
        SLOW_TESTS.planner.plan_id,
        "trousers",
        "csv-export",
        *["postage"] * 14,
        "recall-refunds",
        "double-charges",
    ]
    assert stored(tmp_path / "demo", "shop", "SELECT count(*) FROM refunds") == [(73,)]
    assert query(server, "SELECT count(*) FROM plans_policyversion") == [(1,)]
    assert query(server, "SELECT count(*) - count(DISTINCT user_id) FROM accounts_token") == [(0,)]
    assert query(server, "SELECT name FROM accounts_user WHERE password NOT LIKE '!%'") == []
    assert not (tmp_path / "plangate.sqlite3").exists()
    assert "Traceback" not in server.log
    assert "has stopped" not in server.log


def test_an_example_runs_by_itself_beside_a_package_named_examples(tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "__init__.py").write_text("raise ImportError('This one is not Plangate’s')", "utf-8")
    command = [sys.executable, "-m", "plangate.examples.shopping"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=SEEDING_SECONDS)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("=> succeeded") == 3


def test_the_postage_example_goes_through_with_no_replan(tmp_path):
    command = [sys.executable, "-m", "plangate.examples.postage"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=SEEDING_SECONDS)
    assert (done.returncode, done.stdout.count("=> succeeded")) == (0, 1), done.stderr


def test_the_recall_example_has_its_helpers_finish(tmp_path):
    command = [sys.executable, "-m", "plangate.examples.recall"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=SEEDING_SECONDS)
    assert (done.returncode, done.stdout.count("=> succeeded")) == (0, 1), done.stderr
