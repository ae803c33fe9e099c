import pytest
from playwright.sync_api import expect

from tests.approvals.notifications.support import Mailbox, chat, hook
from tests.support.browser import PHONE, WIDE, assert_accessible
from tests.support.outside import Outside
from tests.support.services import until

pytestmark = [pytest.mark.slow, pytest.mark.once]


@pytest.fixture(scope="module")
def inbox():
    with Mailbox() as box:
        yield box


@pytest.fixture(scope="module")
def receiver():
    with Outside() as service:
        yield service
        service.shutdown()


@pytest.fixture(scope="module")
def server(new_server, inbox, receiver):
    server = new_server(env={"EMAIL_URL": f"smtp://127.0.0.1:{inbox.port}"}).populate()
    server.apply_policy(notify=[chat(receiver, group="finance"), hook(receiver)])
    server.add_user("operator", "admin")
    return server


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_an_admin_sends_a_test_sees_it_fail_and_retries_it(server, receiver, new_page, viewport, scheme):
    page = new_page(server, "operator", viewport=viewport, color_scheme=scheme)
    page.goto(f"{server.url}/notifications/")
    receiver.answers["/hook"] = (502, {})
    page.get_by_role("button", name="Send a test").nth(1).click()
    expect(page.get_by_text("The receiver answered 502.")).to_be_visible()
    assert_accessible(page)

    receiver.answers.clear()
    page.get_by_role("button", name="Retry now").click()
    expect(page.get_by_text("Delivered")).to_be_visible()
    assert_accessible(page)


def test_a_person_chooses_their_mail_without_javascript(server, inbox, new_page):
    page = new_page(server, "operator", viewport=PHONE, java_script_enabled=False)
    page.goto(f"{server.url}/notifications/")
    page.get_by_label("Your address").fill("operator@example.com")
    page.get_by_label("A plan is stuck").uncheck()
    page.get_by_role("button", name="Turn on e-mail").click()
    expect(page.get_by_label("A gate opens")).to_be_checked()
    expect(page.get_by_label("A plan is stuck")).not_to_be_checked()

    page.get_by_role("button", name="Send a test").last.click()
    assert until(inbox.take) == ["operator"]
    page.get_by_role("button", name="Turn off").click()
    expect(page.get_by_label("Your address")).to_be_empty()
