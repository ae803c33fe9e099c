"""Generated requests, valid and not, against a real server. `FUZZ_EXAMPLES=300` runs it for longer, unseeded."""

import os
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.api import pay, step

pytestmark = [pytest.mark.slow, pytest.mark.long]

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def operations(server):
    server.apply_policy(unlisted_tools="approve", self_approval="allow")
    server.add_user("spare", "viewer")
    description = server.call("agent", "GET", "/openapi.json")
    for path in description["paths"].values():
        for operation in path.values():
            del operation["security"]  # or a fifth of the cases would only be sent without their token
    return [found.ok() for found in schemathesis.openapi.from_dict(description).get_all_operations()]


def real_values(server, who):
    """What a generator could not guess, from a new plan with a gate, an attempt and a trigger."""
    plan = server.submit([step("a"), step("b"), step("c"), pay("p")], who)
    gate, trigger = plan.gate("p"), plan.post("/triggers", {"reason": "new_information", "evidence": "Rang"}, 201)
    return {
        "plan_id": plan.id,
        "plan": plan.id,
        "step_id": "b",
        "gate_id": gate["id"],
        "digest": gate["digest"],
        "attempt_id": plan.claim("a")["attempt_id"],
        "trigger_id": trigger["id"],
        "resolves": [trigger["id"]],
        "number": 1,
        "base_version": 1,
        "name": "spare",
        "figure": "completion",
    }


def fuzz(server, who, operation, statuses):
    real = {}

    @settings(
        max_examples=EXAMPLES or 4,
        derandomize=not EXAMPLES,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.randoms())
    def send(case, random):
        if not real:
            real.update(real_values(server, who))
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                part.update({key: real[key] for key in sorted(part.keys() & real.keys()) if random.random() < 0.85})
                if is_long(part.get("wait")):
                    part["wait"] = 0.01
        response = case.call(server.url, headers={"Authorization": f"Bearer {server.tokens[who]}"}, timeout=60)
        case.validate_response(response, checks=CHECKS)
        statuses[response.status_code] += 1
        if EXAMPLES and case.method != "GET" and response.status_code < 300:
            real.clear()

    send()


def is_long(wait):
    try:
        return float(wait[-1] if isinstance(wait, list) else wait) > 0.01
    except (TypeError, ValueError, IndexError, OverflowError):
        return False


@pytest.mark.parametrize("who", ["agent", "reviewer", "admin"])
def test_no_answer_is_a_500_or_breaks_the_description(server, operations, who, subtests):
    statuses = Counter()
    for operation in operations:
        with subtests.test(operation.label):
            fuzz(server, who, operation, statuses)
    print(f"{statuses.total()} cases: {sorted(statuses.items())}")
    assert {200, 404, 422} <= statuses.keys()
