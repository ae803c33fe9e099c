"""A reviewer goes away while an agent waits, and an admin finds cover."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, assert_accessible, start_session
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.once]

LEVELS = [{"after": "4h", "group": "legal"}, {"after": "1d", "group": "board"}]


def test_cover_for_someone_who_is_away(server, new_page):
    require = {"group": "finance", "quorum": 2, "escalate": LEVELS}
    defaults = {"expires": "2d", "escalate": LEVELS}
    server.apply_policy(rules=[{"id": "pay", "tool": "pay", "require": require}], gate_defaults=defaults)
    call = {"tool": "pay", "args": {"amount": 5}, "call_id": "1", "plan_id": "run"}

    def ask(wait=0):
        return server.call("agent", "POST", "/calls", call | {"wait": wait})

    gate = ask()["gate"]
    day, address = f"{datetime.now(UTC) + timedelta(days=5):%Y-%m-%d}", f"{server.url}/gates/{gate['id']}/"
    away, admin = new_page(), new_page()
    start_session(away, server, "finance-1")
    server.add_user("ada", "admin")
    start_session(admin, server, "ada")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(until, lambda: (now := ask(wait=5))["state"] != "waiting" and now, 120)
        away.set_viewport_size(PHONE)
        away.goto(f"{server.url}/accounts/away/")
        away.get_by_label("Until").fill(day)
        away.get_by_role("button", name="Mark me as away").click()
        expect(away.get_by_text("You are away until")).to_be_visible()
        assert_accessible(away)
        away.go_back()
        expect(away.get_by_role("button", name="I am back")).to_be_visible()

        admin.goto(address)
        expect(admin.get_by_text("Those present cannot meet this gate.")).to_be_visible()
        admin.get_by_role("link", name="Add someone to a group until a date").click()
        admin.get_by_role("link", name="reviewer", exact=True).click()
        admin.get_by_label("Group", exact=True).fill("finance")
        admin.get_by_label("Until").fill(day)
        admin.get_by_role("button", name="Add to the group").click()
        expect(admin.get_by_role("button", name="End now")).to_be_visible()
        assert_accessible(admin)
        admin.go_back()
        expect(admin.get_by_role("button", name="End now")).to_be_visible()

        decision = {"decision": "approve", "digest": gate["digest"]}
        for who in ("finance-2", "reviewer"):
            server.call(who, "POST", f"/gates/{gate['id']}/decisions", decision)
        assert answer.result()["state"] == "run"
