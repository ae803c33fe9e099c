"""Writes this release's fixtures, which every later one must open: `uv run python -m tests.releases.write`.

Run it once the release's migrations are final, and never for a release that is out. Its keys and tokens guard nothing.
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import django

from tests.support.api import PASSWORD, PlanDriver, step
from tests.support.server import Server
from tests.support.trees import child, handed

POLICY = """\
review: never
tools:
  get_order: {risk: read, cost: 0.1}
  send_mail: {risk: write}
  charge: {risk: high, capabilities: [payments]}
  refund:
    risk: high
    capabilities: [payments]
    summary: "Refund {amount:,.2f} on order {order}"
    args_schema: {type: object, required: [amount, order]}
  deploy: {risk: high, secret: [key], allowances: {max_calls: 5, expires: 36500d}}
  wire: {risk: high}
  tip: {risk: high, spot_check: 1, allowances: {max_calls: 5, expires: 36500d, standing: 36500d}}
values:
  tip_limit: {value: 50, min: 0, max: 100, set_by: finance}
rules:
  # No gate may expire while the fixtures are in use.
  - {id: payments, capability: payments, sum: args.amount, window: 24h, require: {group: finance, expires: 36500d}}
  - {id: deploys, tool: deploy, require: {allowances: true, expires: 36500d}}
  - {id: wires, tool: wire, require: {via: [passkey], expires: 36500d}}
  - id: tips
    tool: tip
    when: args.amount > values.tip_limit
    require: {group: cover, expires: 36500d, escalate: [{after: 36000d, group: finance}, {after: 36400d, group: legal}]}
"""
WAITING_CALL = {"plan_id": "run", "call_id": "waits", "tool": "deploy", "args": {"key": "other-key"}}
LETTER = "Dear Zoë, your refund is on its way. " * 100  # long enough to be stored apart
TIP = {"plan_id": "chat", "tool": "tip"}
LARGE_TIP = TIP | {"call_id": "large", "args": {"amount": 70, "letter": LETTER, "password": "an-undeclared-secret"}}
PLAN = """\
plan_id: {id}
goal: Refund order W1042 and tell Zoë
facts: {{order: W1042}}
success_checks:
  - {{id: paid, check: steps.pay.status == "refunded"}}
steps:
  - id: lookup
    tool: get_order
    args: {{order: "${{facts.order}}"}}
    checkpoint: {{id: found, rules: [{{id: total, check: output.total > 0}}]}}
  - id: pay
    tool: refund
    args: {{order: "${{facts.order}}", amount: "${{steps.lookup.total}}"}}
    compensate: {{tool: charge, args: {{amount: "${{steps.lookup.total}}"}}}}
  - {{id: tell, tool: send_mail, args: {{to: zoe@example.com}}, depends_on: [pay]}}
"""


def at_gate(server, folder, id):
    (path := folder / "plans" / f"{id}.yaml").write_text(PLAN.format(id=id), encoding="utf-8")
    server.call("agent", "POST", "/plans", path.read_bytes(), 201, {"Content-Type": "application/yaml"})
    plan = PlanDriver(server, id, "agent")
    plan.run("lookup", {"total": 42.5, "reference": 2**70})
    return plan


def paid(server, folder, id):
    plan = at_gate(server, folder, id)
    plan.decide(plan.gate("pay"), who="finance-1")
    plan.run("pay", {"status": "refunded"}, receipt={"refund": "r-1"})
    return plan


def play(server, folder):
    (folder / "policy.yaml").write_text(POLICY)
    server.cli("policy", "apply", folder / "policy.yaml")
    paid(server, folder, "purged").run("tell")
    server.cli("purge", "purged")

    finished = paid(server, folder, "finished")
    finished.fail(finished.claim("tell"), message="The address bounced")
    server.cli("seal")
    server.cli("key", "rotate")
    finished.replan({"op": "replace", "step": {"id": "tell", "tool": "send_mail", "args": {"to": "z@example.com"}}})
    finished.run("tell")

    at_gate(server, folder, "gated")
    paid(server, folder, "midway")
    grow_a_tree(server)
    sign_a_call(server, folder)
    amend_a_plan(server)
    hold_a_conversation(server)


def amend_a_plan(server):
    plan = server.submit(
        [step("draft", "send_mail", args={"to": "nobody"}), step("spam", "send_mail")], plan_id="amended"
    )
    changes = {"drop": ["spam"], "step_args": {"draft": {"to": "zoe@example.com"}}}
    plan.post("/edit", {"base_version": 1, "comment": "Only to Zoë", **changes}, 201, "reviewer")


def hold_a_conversation(server):
    """A standing allowance has covered one tip, which waits for a spot check. A larger one waits at its gate."""
    server.call("finance-1", "PUT", "/policy/values/tip_limit", {"value": 60, "why": "Prices rose"})
    server.call("admin", "POST", "/users/reviewer/memberships", {"group": "cover", "until": "2120-01-01T00:00:00Z"})
    said = {"messages": [{"id": "1", "role": "user", "text": "Tip them 5, and then 70."}], "on_behalf_of": "Zoë"}
    small, traced = TIP | {"call_id": "small", "args": {"amount": 5}}, {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    gate = server.call("agent", "POST", "/calls", small | said, headers=traced)["gate"]
    terms = {"tool": "tip", "args": {"amount": {"max": 9}}, "max_calls": 2, "expires": "36500d", "standing": True}
    chat = PlanDriver(server, "chat", "agent")
    chat.decide(gate, allow=[terms])
    for call in (small, TIP | {"call_id": "covered", "args": {"amount": 6}}):
        chat.finish(server.call("agent", "POST", "/calls", call))
    server.call("agent", "POST", "/calls", LARGE_TIP)


def sign_a_call(server, folder):
    from tests.support.passkeys import remote_holder  # it needs Django to have been set up

    signed = server.submit([step("send", "wire")], plan_id="signed")
    remote_holder(server, "finance-1").decide(signed.gate("send"))
    (folder / "people.txt").write_text(server.cli("passkey", "export").stdout)


def grow_a_tree(server):
    """Its child has a secret, and an allowance with one call left. Its run has one call made, and one that waits."""
    root = server.submit([handed(to="agent", budget={"timeout": "36500d"})], plan_id="root")
    steps = [step(id, "deploy", args={"key": "s3cret-key", "to": id}) for id in ("first", "second")]
    below = child(root, steps, who="agent", plan_id="child")
    terms = {"tool": "deploy", "args": {"key": {"any": True}, "to": {"any": True}}, "max_calls": 2, "expires": "36500d"}
    below.decide(below.post("/allowances", terms, 201))
    below.run("first")
    run = PlanDriver(server, "run", "agent")
    run.finish(server.call("agent", "POST", "/calls", {"plan_id": "run", "call_id": "made", "tool": "get_order"}))
    server.call("agent", "POST", "/calls", WAITING_CALL)


def keep(server, folder, first_key):
    server.cli("seal")
    server.cli("backup", folder / "backup.zip")
    (folder / "export.jsonl").write_text(server.cli("export", "finished").stdout, encoding="utf-8")
    (folder / "tree.jsonl").write_text(server.cli("export", "root", "--tree").stdout, encoding="utf-8")
    (folder / "signed.jsonl").write_text(server.cli("export", "signed").stdout, encoding="utf-8")
    (folder / "chat.jsonl").write_text(server.cli("export", "chat").stdout, encoding="utf-8")
    access = {"first_key": first_key, "password": PASSWORD, "tokens": server.tokens}
    (folder / "access.json").write_text(json.dumps(access, indent=2) + "\n")
    env = server.env | {"DJANGO_SETTINGS_MODULE": "plangate.settings"}
    (folder / "names.txt").write_bytes(subprocess.check_output([sys.executable, "-m", "tests.releases.names"], env=env))
    for name in ("ledger.key", "secret.key", "seals.jsonl"):
        shutil.copyfile(server.home / name, folder / name)
    with closing(sqlite3.connect(server.home / "plangate.sqlite3")) as database:
        database.execute("VACUUM INTO ?", [str(whole := server.home / "whole.sqlite3")])
    (folder / "plangate.sqlite3.gz").write_bytes(gzip.compress(whole.read_bytes(), mtime=0))


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as draft:
        server, folder = Server(home), Path(draft)
        (folder / "plans").mkdir()
        try:
            first_key = server.populate().cli("key", "show").stdout.strip()
            play(server, folder)
        finally:
            server.kill()
        keep(server, folder, first_key)
        target = Path(__file__).with_name(version("plangate"))
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)


if __name__ == "__main__":
    main()
