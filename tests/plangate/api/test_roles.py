"""Each action as each role. `careful` is another agent, to whom the plan does not exist."""

import pytest

from tests.support.api import pay, step

ROLES = [None, "careful", "agent", "viewer", "reviewer", "admin"]
OK = "ok"
READ = [401, 404, OK, OK, OK, OK]
STEER = [401, 404, OK, 403, OK, OK]
JUDGE = [401, 404, 403, 403, OK, OK]
WORK = [401, 404, OK, 403, 403, 403]
MANAGE = [401, 403, 403, 403, 403, OK]

ACTIONS = [
    ("GET", "/plans/{plan}", None, READ),
    ("GET", "/plans/{plan}/events", None, READ),
    ("GET", "/plans/{plan}/versions/1", None, READ),
    ("GET", "/plans/{plan}/diff", None, READ),
    ("GET", "/gates/{gate}", None, READ),
    ("POST", "/plans", {"goal": "A goal", "steps": [step("a")]}, [401, OK, OK, 403, OK, OK]),
    ("POST", "/plans/{plan}/pause", None, STEER),
    ("POST", "/plans/{plan}/resume", None, STEER),
    ("POST", "/plans/{plan}/close", None, STEER),
    ("POST", "/plans/{plan}/cancel", None, STEER),
    ("POST", "/plans/{plan}/constraints", {"text": "Be polite"}, STEER),
    ("POST", "/plans/{plan}/triggers", {"reason": "goal_changed", "evidence": "They rang"}, STEER),
    ("POST", "/plans/{plan}/versions", {"base_version": 1, "why": "Why", "patch": {"op": "cancel", "id": "b"}}, STEER),
    ("POST", "/plans/{plan}/versions/1/comments", {"text": "Why?"}, JUDGE),
    ("POST", "/gates/{gate}/decisions", {"decision": "approve", "digest": ...}, JUDGE),
    ("POST", "/gates/{gate}/edit", {"args": {"amount": 4}, "digest": ...}, JUDGE),
    ("POST", "/gates/{gate}/revoke", {"comment": "No"}, JUDGE),
    ("POST", "/claims", {"plan_id": ...}, WORK),
    ("POST", "/attempts/{attempt}/heartbeat", None, WORK),
    ("POST", "/attempts/{attempt}/result", {"status": "succeeded"}, WORK),
    ("GET", "/users", None, MANAGE),
    ("POST", "/users", {"name": "new", "role": "admin"}, MANAGE),
    ("PATCH", "/users/viewer", {"role": "admin"}, MANAGE),
    ("POST", "/users/viewer/tokens", None, MANAGE),
]


@pytest.mark.parametrize(("method", "path", "body", "expected"), ACTIONS, ids=[f"{a[0]} {a[1]}" for a in ACTIONS])
@pytest.mark.slow
def test_each_action_as_each_role(api, method, path, body, expected):
    got = []
    for who in ROLES:
        plan = api.submit([step("a"), step("b"), pay("p")])
        gate, claim = plan.gate("p"), plan.claim("a")
        known, before = {"digest": gate["digest"], "plan_id": plan.id}, len(plan.events())
        filled = body and {key: known[key] if value is ... else value for key, value in body.items()}
        address = path.format(plan=plan.id, gate=gate["id"], attempt=claim["attempt_id"])
        status = api.send(who, method, address, filled).status_code
        got.append(OK if status in (200, 201) else status)
        assert got[-1] == OK or len(plan.events()) == before
    assert got == expected


def test_an_agent_lists_and_claims_only_its_own(api):
    api.submit([step("a"), pay("p")])
    assert [api.call("careful", "GET", path)["items"] for path in ("/plans", "/gates")] == [[], []]
    api.call("careful", "POST", "/claims", status=204)


def test_a_revoked_token_or_a_deactivated_user_gets_401(api):
    users = {user["name"]: user for user in api.call("admin", "GET", "/users")["items"]}
    api.call("admin", "DELETE", f"/users/agent/tokens/{users['agent']['tokens'][0]['id']}", status=204)
    api.call("admin", "PATCH", "/users/careful", {"active": False})
    assert [api.send(who, "GET", "/tools").status_code for who in ("agent", "careful", "viewer")] == [401, 401, 200]


def test_a_session_is_no_key_to_the_api_and_a_token_none_to_the_pages(api, client):
    assert api.signed_in("admin").get("/api/v1/plans").status_code == 401
    assert client.get("/plans/", headers={"Authorization": f"Bearer {api.tokens['admin']}"}).status_code == 302


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/users", {"name": "Viewer", "role": "viewer"}, 409),
        ("POST", "/users", {"name": "Plangate", "role": "viewer"}, 422),
        ("POST", "/users", {"name": "new", "role": "viewer", "password": "short"}, 422),
        ("PATCH", "/users/agent", {"role": "reviewer"}, 422),
        ("PATCH", "/users/admin", {"active": False}, 422),
    ],
)
def test_what_an_admin_cannot_do(api, method, path, body, status):
    api.call("admin", method, path, body, status)
