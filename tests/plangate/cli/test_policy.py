import json

import pytest

from tests.support.api import TOOLS, pay, policy_text

pytestmark = pytest.mark.slow


def test_trying_applying_and_restoring(server, tmp_path):
    plan = server.submit([pay("p")])
    (file := tmp_path / "new.json").write_text(policy_text(tools={"pay": {**TOOLS["pay"], "risk": "write"}}))
    before = server.cli("policy", "show").stdout
    assert "Loosened: Would newly run with no person (1)" in server.cli("policy", "try", file).stdout
    (entry,) = json.loads(server.cli("policy", "try", file, "--json", "--strict", status=1).stdout)["changes"]
    assert (entry["plan_id"], entry["step_id"], server.cli("policy", "show").stdout) == (plan.id, "p", before)
    server.cli("policy", "apply", file, "--why", "Small sums")
    file.write_text(before)
    assert "Would newly stop for a person (1)" in server.cli("policy", "try", file, "--strict").stdout
    assert "Policy v3 is in force" in server.cli("policy", "restore", "1").stdout
    assert server.cli("policy", "show").stdout == before != server.cli("policy", "show", "2").stdout
    assert "no policy v9" in server.cli("policy", "restore", "9", status=1).stderr
    file.write_text(policy_text(examples=[{"tool": "read", "expect": "stops"}]))
    assert "example_failed" in server.cli("policy", "try", file, status=1).stderr
