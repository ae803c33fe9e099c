"""Enrolling, signing in and approving, with Chromium's virtual authenticator."""

import pytest
from playwright.sync_api import expect

from tests.support import allowances
from tests.support.api import PASSWORD, step
from tests.support.browser import PHONE, assert_accessible
from tests.support.pages import page_of, payment
from tests.support.passkeys import rule

pytestmark = [pytest.mark.slow, pytest.mark.once]

DEVICE = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}


class Person:
    """Someone new, at the address that a default start prints, who has enrolled a device."""

    def __init__(self, server, new_page, name, **options):
        server.add_user(name, "reviewer")
        self.server, self.name = server, name
        self.page = page = new_page(base_url=server.public_url, **options)
        self.devtools = page.context.new_cdp_session(page)
        self.devtools.send("WebAuthn.enable")
        self.plug_in()
        page.goto("/accounts/")
        page.fill("[name=username]", name)
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.get_by_label("Which device it is on").fill("Phone")
        self.press("Add a passkey", "Ask someone to confirm it")
        self.code = page.locator("main .row code").first.inner_text()

    def plug_in(self):
        self.device = self.devtools.send(
            "WebAuthn.addVirtualAuthenticator", {"options": DEVICE | {"isUserVerified": True}}
        )

    def confirmed(self):
        self.server.cli("passkey", "confirm", self.name, self.code)
        self.page.reload()
        return self

    def press(self, button, answer):
        self.page.get_by_role("button", name=button).click()
        expect(self.page.get_by_text(answer)).to_be_visible()


@pytest.fixture(scope="module")
def server(server):
    server.apply_policy(tools=allowances.tools(), rules=[rule(allowances=True)])
    return server


def account_of(server, plan, tmp_path):
    (tmp_path / "people").write_text(server.cli("passkey", "export").stdout)
    (tmp_path / "export").write_text(server.cli("export", plan.id).stdout)
    key = server.call("viewer", "GET", "/ledger/key")["public_key"]
    return server.cli("verify", tmp_path / "export", "--key", key, "--people", tmp_path / "people").stdout


def test_a_key_is_enrolled_confirmed_signs_in_and_approves(server, new_page, tmp_path):
    ada, ben = Person(server, new_page, "ada", viewport=PHONE), Person(server, new_page, "ben")
    assert_accessible(ada.page)
    plan, gate = payment(server, 9000)
    ada.page.goto(page_of(gate))
    expect(ada.page.get_by_text("Yours has not been confirmed yet")).to_be_visible()
    assert_accessible(ben.confirmed().page)
    ben.press("Confirm the passkey of ada", "The passkey of ada is confirmed")

    ada.page.context.clear_cookies()
    ada.page.goto(page_of(gate))
    ada.press("Use a passkey", "Your passkeys have changed")
    assert_accessible(ada.page)
    ada.page.get_by_label("Comment").fill("As invoiced")
    ada.press("Approve with a passkey", "Approved: Pay 9,000.00")
    plan.run("pay")
    assert f"ada with the passkey {ada.code}" in account_of(server, plan, tmp_path)


def test_a_device_that_refuses_decides_nothing_and_loses_nothing(server, new_page):
    cy, (plan, gate) = Person(server, new_page, "cy").confirmed(), payment(server, 9000)
    cy.page.goto(page_of(gate))
    cy.page.get_by_label("Comment").fill("As invoiced")
    cy.devtools.send("WebAuthn.setUserVerified", cy.device | {"isUserVerified": False})
    cy.press("Approve with a passkey", "No passkey answered")
    assert plan.claim() is None
    cy.devtools.send("WebAuthn.setUserVerified", cy.device | {"isUserVerified": True})
    cy.press("Approve with a passkey", "Approved: Pay")
    assert plan.events("gate.decided")[0]["data"]["comment"] == "As invoiced"


def test_one_touch_approves_a_ticked_batch(server, new_page, tmp_path):
    dee, plan = Person(server, new_page, "dee").confirmed(), allowances.payments(server, 500, 510, 520, 530)
    dee.page.goto(f"/plans/{plan.id}/gates/")
    dee.press("Approve the ticked calls with a passkey", "Tick the calls that you approve first")
    for id in ("s0", "s1", "s3"):
        dee.page.check(f"[name=gate][value='{plan.gate(id)['id']}']")
    dee.press("Approve the ticked calls with a passkey", "Approved 3 of the 3")
    assert len({event["data"]["passkey"]["signature"] for event in plan.events("gate.decided")}) == 1
    assert allowances.let_through(plan) == [500, 510, 530]
    assert "against the people's keys: 3." in account_of(server, plan, tmp_path)


def test_an_allowance_is_signed_with_an_approval(server, new_page, tmp_path):
    eve, plan = Person(server, new_page, "eve").confirmed(), allowances.payments(server, 500, 400, 600, 550)
    eve.page.goto(page_of(plan.gate("s0"), "allow/?fit=all"))
    eve.press("Approve and allow, with a passkey", "Granted: Allow up to")
    assert allowances.let_through(plan) == [400, 500, 550, 600]
    assert "against the people's keys: 2." in account_of(server, plan, tmp_path)


def test_a_further_key_counts_at_once_and_signs_a_review(server, new_page):
    fay = Person(server, new_page, "fay").confirmed()
    fay.press("Add another passkey", "Now add the new one")
    fay.press("Add a passkey", "This device already has one")
    fay.devtools.send("WebAuthn.removeVirtualAuthenticator", fay.device)
    fay.plug_in()
    fay.press("Add a passkey", "with a confirmed passkey.")
    plan = server.submit([step("a", "write")], "careful")
    fay.page.goto(f"/plans/{plan.id}/")
    fay.press("Approve with a passkey", "Approved: v1")
    assert plan.events("gate.decided")[0]["data"]["passkey"]["confirmed"]


def test_a_stray_tap_removes_no_key(server, new_page):
    gus = Person(server, new_page, "gus", viewport=PHONE).confirmed()
    expect(gus.page.get_by_role("button", name="Remove")).to_have_count(0)
    gus.page.get_by_text("Remove it…").click()
    expect(gus.page.get_by_text("This cannot be taken back")).to_be_visible()
    assert_accessible(gus.page)
    gus.press(f"Remove the passkey {gus.code}", "is removed")
