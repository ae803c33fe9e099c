"""What each release wrote, opened as a user would after an upgrade. Mend the code, never the fixtures."""

import gzip
import html
import json
import re
import shutil
from pathlib import Path

import pytest

from plans.runtime.actions.apply_policy import apply_policy
from tests.plangate.backup.support import unused
from tests.releases.names import public_names
from tests.releases.write import LARGE_TIP, TIP, WAITING_CALL
from tests.support.api import PlanDriver

pytestmark = pytest.mark.long

STATES = {"finished": "succeeded", "purged": "succeeded", "gated": "running", "midway": "running"}


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def access(release):
    return json.loads((release / "access.json").read_text())


@pytest.fixture(params=["upgraded", "restored on sqlite", "restored on postgresql"])
def opened(request, release, access, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if "postgresql" in request.param else None
    with unused(tmp_path / "home", url) as server:
        if request.param == "upgraded":
            database = gzip.decompress((release / "plangate.sqlite3.gz").read_bytes())
            (server.home / "plangate.sqlite3").write_bytes(database)
            for path in (*release.glob("*.key"), release / "seals.jsonl"):
                shutil.copy(path, server.home)
        else:
            server.cli("restore", release / "backup.zip", "--source-stopped")
        server.tokens = access["tokens"]
        server.start()
        yield server


def read_pages(server, password):
    """Sign in, and follow the links to one page for each address, with each set of parameters."""
    form = {"username": "reviewer", "password": password}
    server.http.get("/accounts/login/")
    server.http.post("/accounts/login/", data=form | {"csrfmiddlewaretoken": server.http.cookies["plangate_csrf"]})
    waiting, seen = ["/", *(f"/plans/{id}/" for id in STATES)], set()
    while waiting:
        if (kind := re.sub(r"=[^&]*", "", address := waiting.pop())) not in seen:
            seen.add(kind)
            page = server.http.get(address, follow_redirects=True)
            assert (page.status_code, "login" in page.url.path) == (200, False), address
            links = re.findall(r'<a [^>]*href="(/(?:plans|gates|audit|insights)/[^"#]*)', page.text)
            waiting += [link for link in map(html.unescape, links) if link.count("=") <= 1]
    return seen


def carry_on_with_the_tree(server):
    below, run = PlanDriver(server, "child", "agent"), PlanDriver(server, "run", "agent")
    assert below.run("second")["args"]["key"] == "s3cret-key"
    assert PlanDriver(server, "root", "agent").state == "succeeded"
    run.decide(run.gates()[0])
    assert server.call("agent", "POST", "/calls", WAITING_CALL)["args"] == WAITING_CALL["args"]


def carry_on_with_the_conversation(server):
    chat, amended = PlanDriver(server, "chat", "agent"), PlanDriver(server, "amended", "agent")
    amended.decide(amended.gate(kind="review"))
    assert (amended.run("draft")["args"], amended.state) == ({"to": "zoe@example.com"}, "succeeded")
    assert [each["text"] for each in chat.get("/messages")["items"]] == ["Tip them 5, and then 70."]
    (check,) = server.call("reviewer", "GET", "/spot-checks")["items"]
    server.call("reviewer", "POST", f"/spot-checks/{check['id']}/verdict", {"verdict": "fine"})
    chat.decide(chat.gates()[0])  # as one who is in the group until a date
    assert server.call("agent", "POST", "/calls", LARGE_TIP)["args"] == LARGE_TIP["args"]
    more = [TIP | {"call_id": str(amount), "args": {"amount": amount}} for amount in (7, 8)]
    assert [server.call("agent", "POST", "/calls", call)["state"] for call in more] == ["run", "waiting"]


@pytest.mark.slow
def test_it_verifies_reads_and_carries_on(opened, release, access):
    plans = {id: PlanDriver(opened, id, "agent") for id in STATES}
    assert {id: plan.state for id, plan in plans.items()} == STATES
    finished = plans["finished"].get()
    assert (finished["version"], [effect["step_id"] for effect in finished["effects"]]) == (2, ["pay", "tell"])
    assert plans["finished"].step("lookup")["output"] == {"total": 42.5, "reference": 2**70}
    assert plans["purged"].get()["steps"] == []
    assert read_pages(opened, access["password"]) >= {f"/plans/{id}/history/" for id in STATES}

    plans["gated"].decide(plans["gated"].gate("pay"), who="finance-1")
    assert plans["gated"].run("pay", {"status": "refunded"})["args"] == {"order": "W1042", "amount": 42.5}
    for id in ("gated", "midway"):
        plans[id].run("tell")
        assert plans[id].state == "succeeded"
    if (release / "tree.jsonl").exists():
        carry_on_with_the_tree(opened)
    if (release / "signed.jsonl").exists():
        assert PlanDriver(opened, "signed", "agent").run("send")["tool"] == "wire"
    if (release / "chat.jsonl").exists():
        carry_on_with_the_conversation(opened)
    assert "With no seal" not in opened.cli("verify").stdout


@pytest.mark.slow
def test_its_export_verifies_offline_with_the_first_key(release, access, tmp_path):
    with unused(tmp_path) as offline:
        for export in {*release.glob("*.jsonl")} - {release / "seals.jsonl"}:
            assert "is intact" in offline.cli("verify", export, "--key", access["first_key"]).stdout
        if (signed := release / "signed.jsonl").exists():
            account = offline.cli("verify", signed, "--key", access["first_key"], "--people", release / "people.txt")
            assert "finance-1 with the passkey" in account.stdout


def test_its_policy_and_documents_are_valid(release, api):
    apply_policy((release / "policy.yaml").read_bytes())
    yaml = {"Content-Type": "application/yaml"}
    reports = [api.call("agent", "POST", "/validate", path.read_bytes(), 200, yaml) for path in release.glob("plans/*")]
    assert [report["valid"] for report in reports] == [True] * len(STATES)


def test_no_public_name_is_gone(release):
    assert set((release / "names.txt").read_text().splitlines()) - public_names() == set()
