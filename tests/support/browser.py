"""Chromium, from PATH."""

import os
import re
import shutil

from axe_playwright_python.base import AXE_SCRIPT, AxeResults

from tests.support.api import PASSWORD
from tests.support.services import Missing

# The headless shell is the same engine, and opens a page in half the time.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
WCAG_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
COLOURS = ["color-contrast", "link-in-text-block"]  # the rules that a theme can break
WIDE, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}


def launch(playwright):
    found = (shutil.which(name) for name in PROGRAMS)
    if not (path := os.environ.get("CHROMIUM") or next(filter(None, found), None)):
        raise Missing("Chromium is not on PATH: apt-get install chromium, or set CHROMIUM to the program")
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def sign_in(page, server, name):
    page.goto(f"{server.url}/accounts/login/?next=/healthz")
    page.fill("[name=username]", name)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")
    page.wait_for_url(f"{server.url}/healthz")


def start_session(page, server, name):
    """Sign in with the page's cookies but without drawing the form, which takes longer than many a test."""
    address = f"{server.url}/accounts/login/"
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.request.get(address).text())[1]
    form = {"csrfmiddlewaretoken": token, "username": name, "password": PASSWORD}
    answer = page.request.post(address, form=form, max_redirects=0)
    assert answer.status == 302, f"{name} could not sign in"


def assert_accessible(page, rules=None):
    """No axe violation at WCAG AA or of these `rules`, and no sideways scrolling."""
    assert "/login/?next=" not in page.url, "This is the sign-in page, not the page that was asked for."
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"{{ {AXE_SCRIPT} \n}}")
    # Describing what passed, and carrying that out of the browser, takes longer than the checks.
    options = {"runOnly": rules or WCAG_AA, "resultTypes": ["violations"]}
    results = AxeResults({"violations": page.evaluate("async options => (await axe.run(options)).violations", options)})
    assert not results.violations_count, f"{page.url}\n{results.generate_report()}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} scrolls sideways"


def assert_accessible_in_both_themes(page):
    page.emulate_media(color_scheme="light")
    assert_accessible(page)
    page.emulate_media(color_scheme="dark")
    page.evaluate("Promise.allSettled(document.getAnimations().filter(a => a.transitionProperty).map(a => a.finished))")
    assert_accessible(page, COLOURS)
