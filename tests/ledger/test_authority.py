"""Exports that someone who holds the server's key has written, held against the people's keys."""

import copy
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from audit.purge import purge
from ledger import assertions
from ledger.canonical import canonical, digest, sha256
from ledger.keys import signer
from plangate.cli.root import plangate
from plans.models import Decision, Plan
from tests.ledger.support import exported, paid_plan
from tests.support import allowances, trees
from tests.support.api import PlanDriver, pay
from tests.support.pages import payment
from tests.support.passkeys import Device, holder, rule, stored
from tests.support.server import ROOT


def resigned(events):
    """A whole export of these events, as sound as the server's own."""
    rows, prev = [], None
    for seq, event in enumerate(events, 1):
        data = event["data"] and canonical(event["data"])
        text = canonical({**event["fields"], "seq": seq, "prev": prev, "data_hash": sha256(data or "")})
        prev = sha256(text)
        rows.append({"event": text, "data": data, "hash": prev, "sig": signer().sign(text), "key": signer().public.id})
    return rows


def parsed(rows):
    return [{"fields": json.loads(row["event"]), "data": json.loads(row["data"])} for row in rows]


def of(events, type):
    return [event["data"] for event in events if event["fields"]["type"] == type]


@pytest.fixture
def verify(tmp_path):
    def verify(rows, *options, people=None):
        (tmp_path / "export").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        if people is not None:
            (tmp_path / "people").write_bytes(people.encode() if isinstance(people, str) else people)
            options = (*options, "--people", str(tmp_path / "people"))
        return CliRunner().invoke(
            plangate, ["verify", str(tmp_path / "export"), "--key", signer().public.text, *options]
        )

    return verify


@pytest.fixture
def paid(api):
    """Two people of finance have signed a payment, and it was made."""
    api.apply_policy(rules=[rule(group="finance", quorum=2)])
    signers, (plan, gate) = [holder(api, name) for name in ("finance-1", "finance-2")], payment(api, 90_000)
    for each in signers:
        each.decide(gate)
    plan.run("pay")
    people = "".join(f"{stored(each.device).line}\n" for each in signers)
    return SimpleNamespace(api=api, rows=exported(plan), people=people, devices=[each.device for each in signers])


def test_an_honest_export_gives_an_account(paid, verify):
    for rows in (paid.rows, resigned(parsed(paid.rows))):
        done = verify(rows, people=paid.people)
        assert done.exit_code == 0, done.output
        assert "It needed 2 from finance with a passkey" in done.output
        assert f"finance-2 with the passkey {paid.devices[1].code}" in done.output
        assert "against the people's keys: 2." in done.output
        assert "only the server vouches" not in done.output


def sign(events, decided, device):
    decided["passkey"] |= device.assertion(assertions.decision(events[0]["fields"]["stream"], decided))


def require(events, **fields):
    of(events, "gate.opened")[0]["requires"][0] |= fields


def unsigned(events, _):
    for decided in of(events, "gate.decided"):
        decided["via"] = "page"
        del decided["passkey"]


def way_dropped(events, _):
    unsigned(events, _)
    require(events, via=None)


def as_the_first_release_wrote(events, _):
    way_dropped(events, _)
    for decided in of(events, "gate.decided"):
        del decided["via"]
    del of(events, "gate.approved")[0]["approvers"]


def quorum_of_nobody(events, _):
    way_dropped(events, _)
    require(events, quorum=0)


def no_requirement(events, _):
    way_dropped(events, _)
    require(events, group=None, quorum=1)
    at = next(n for n, event in enumerate(events) if event["fields"]["type"] == "gate.approved")
    events.insert(at, changed := copy.deepcopy(events[at]))
    changed["fields"]["type"], changed["data"]["requires"] = "gate.changed", []


def own_key(events, _):
    sign(events, of(events, "gate.decided")[1], Device())


def own_key_unconfirmed(events, _):
    own_key(events, _)
    require(events, via=None)
    of(events, "gate.decided")[1]["passkey"]["confirmed"] = False


def own_signature_under_their_key(events, devices):
    own_key(events, devices)
    of(events, "gate.decided")[1]["passkey"]["key"] = devices[1].key


def one_key_for_both(events, devices):
    sign(events, of(events, "gate.decided")[1], devices[0])


def signature_copied(events, _):
    first, second = of(events, "gate.decided")
    second["passkey"] = first["passkey"]


def one_person_twice(events, devices):
    one_key_for_both(events, devices)
    [event for event in events if event["fields"]["type"] == "gate.decided"][1]["fields"]["actor"] = "finance-1"
    del of(events, "gate.approved")[0]["approvers"]["finance-2"]


def rejection_turned(events, devices):
    decided = of(events, "gate.decided")[1]
    decided["decision"] = "reject"
    sign(events, decided, devices[1])
    decided["decision"] = "approve"


def signed_at_another_kind_of_gate(events, devices):
    decided = of(events, "gate.decided")[1]
    decided["kind"] = "checkpoint"
    sign(events, decided, devices[1])
    decided["kind"] = "step"


def other_values(events, _):
    preview = of(events, "gate.opened")[0]["preview"]
    preview["args"]["amount"] = of(events, "attempt.started")[0]["args"]["amount"] = 990_000
    for event in events:
        if "digest" in event["data"]:
            event["data"]["digest"] = digest(preview)


def outside_the_group(events, _):
    of(events, "gate.decided")[1]["groups"] = []


def passed_off_as_purged(events, _):
    purge = {"fields": events[-2]["fields"] | {"type": "plan.purged"}, "data": {"events": len(events) - 1}}
    for event in events[:-1]:
        event["data"] = None
    events.insert(-1, purge)


# Each with whether the export alone gives it away, and what is said against the people's keys.
FORGERIES = {
    unsigned: (True, "it needed 2 from finance with a passkey, and had 0"),
    way_dropped: (False, "none of the people's keys signed the approval of finance-1"),
    as_the_first_release_wrote: (False, "none of the people's keys signed"),
    quorum_of_nobody: (True, "not a well-formed event"),
    no_requirement: (False, "none of the people's keys signed"),
    own_key: (False, "is not among the people's keys"),
    own_key_unconfirmed: (False, "none of the people's keys signed the approval of finance-2"),
    own_signature_under_their_key: (True, "is not what its passkey signed"),
    one_key_for_both: (True, "belongs to finance-1"),
    signature_copied: (True, "a signature that was used before"),
    one_person_twice: (True, "and had 1"),
    rejection_turned: (True, "is not what its passkey signed"),
    signed_at_another_kind_of_gate: (True, "is not what its passkey signed"),
    other_values: (True, "is not what its passkey signed"),
    outside_the_group: (True, "none of the groups"),
    passed_off_as_purged: (False, "was purged"),
}


@pytest.mark.parametrize("forge", FORGERIES, ids=lambda forge: forge.__name__)
@pytest.mark.slow
def test_a_forged_approval_fails_against_the_peoples_keys(paid, verify, forge):
    is_plain, complaint = FORGERIES[forge]
    forge(events := parsed(paid.rows), paid.devices)
    done = verify(resigned(events), people=paid.people)
    assert (done.exit_code, complaint in done.stderr, done.stdout) == (1, True, ""), done.output
    assert verify(resigned(events)).exit_code == int(is_plain)


def test_a_call_that_is_written_with_no_gate_shows_in_the_account(paid, verify):
    events = [event for event in parsed(paid.rows) if not event["fields"]["type"].startswith("gate.")]
    of(events, "attempt.started")[0]["gate"] = None
    assert "Attempts behind no gate: pay 1." in verify(resigned(events), people=paid.people).output


def test_unsigned_approvals_pass_only_when_asked_and_are_then_counted(api, verify):
    rows = exported(paid_plan(api))
    assert verify(rows, people="").exit_code == 1
    done = verify(rows, "--allow-unsigned", people="")
    assert (done.exit_code, "only the server vouches: 1." in done.output) == (0, True)


def test_a_long_account_gives_totals(api, verify):
    plan = allowances.payments(api, *range(21))
    for gate in plan.gates():
        plan.decide(gate)
    lines = verify(exported(plan)).output.splitlines()
    assert lines[3:5] == ["  Of pay, needing 1 from the reviewers: 21", "  reviewer with a token: 21"]


def test_an_answer_that_was_changed_afterwards_fails(api, verify):
    ada, (plan, gate) = holder(api, "finance-1"), payment(api)
    ada.decide(gate)
    plan.fail(plan.claim(), "unknown")
    ada.decide(plan.gate("pay", "in_doubt"), output='{"paid": 5}')
    events = parsed(exported(plan))
    assert verify(resigned(events)).exit_code == 0
    of(events, "gate.decided")[1]["output"] = {"paid": 50}
    assert "is not what its passkey signed" in verify(resigned(events)).stderr


@pytest.mark.parametrize("is_signed", [True, False])
def test_an_inherited_allowance_is_proven_by_the_tree(api, verify, is_signed):
    api.add_user("helper", "agent")
    trees.apply_policy(api, tools=allowances.tools())
    ada, root = holder(api, "finance-1"), api.submit([trees.handed()], open=True)
    gate = root.edit(allowances.ask(root), {"delegable": True})
    (ada if is_signed else root).decide(gate)
    child = trees.child(root, [pay("a")])
    child.run("a")
    tree = api.send("viewer", "GET", f"/plans/{root.id}/export?tree=true")
    rows, people = list(map(json.loads, b"".join(tree.streaming_content).splitlines())), stored(ada.device).line
    assert verify(rows, people=people).exit_code == int(not is_signed)
    assert "Export the tree" in verify(exported(child), people=people).stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("ada", "line 3 is not"),
        ("ada {code}", "line 3 is not"),
        ("ada {other:.80}", "line 3 is not a name and a whole public key"),
        ("ada {key}", "line 3 gives ada a key that an earlier line gives to finance-1"),
        ("finance-1 {other} # {code}, on the phone", "to a key whose code is"),
    ],
)
def test_a_bad_file_of_keys_is_named(paid, verify, line, said):
    first = paid.devices[0]
    done = verify(paid.rows, people=paid.people + line.format(key=first.key, code=first.code, other=Device().key))
    assert (done.exit_code, said in done.stderr) == (1, True)


def test_files_of_keys_from_windows_can_be_joined(paid, verify):
    first, second = paid.people.replace(" #", "= # from").splitlines()
    files = [f"{first}\r\n\r\n", first, second]
    assert verify(paid.rows, people=b"".join(each.encode("utf-8-sig") for each in files)).exit_code == 0
    assert "not text in UTF-8" in verify(paid.rows, people=first.encode("utf-16")).stderr


def test_the_script_that_the_first_release_printed_accepts_a_signed_export(paid, verify, tmp_path):
    verify(paid.rows)
    script = ROOT / "tests" / "releases" / "verifying-0.1.0.txt"
    subprocess.run([sys.executable, script, tmp_path / "export", signer().public.text], check=True)


def test_a_purge_takes_the_signatures_with_it(paid, verify):
    plan = Plan.objects.get()
    purge(plan)
    rows = exported(PlanDriver(paid.api, plan.plan_id, "agent"))
    assert paid.devices[0].key not in json.dumps(rows)
    assert (Decision.objects.count(), stored(paid.devices[0]).counts) == (0, True)
    assert "Nothing can be said of the approvals in purged events" in verify(rows).output
