"""Takes the README's screenshots from a fresh demo: uv run python docs/screenshots.py"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).with_name("images")


@contextmanager
def demo() -> Iterator[str]:
    """Yields the newcomer's sign-in link."""
    with tempfile.TemporaryDirectory() as home:
        command = [str(Path(sys.executable).with_name("plangate")), "serve", "--demo", "--port", "0"]
        environment = os.environ | {"PLANGATE_HOME": home, "PLANGATE_URL": ""}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:  # noqa: S603
            try:
                yield next(line.strip() for line in server.stdout or () if "/link/" in line)
            finally:
                server.terminate()


def save(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.evaluate("document.fonts.ready")
    page.screenshot(path=IMAGES / name, animations="disabled")


def tour(page: Page, link: str) -> None:
    page.goto(link)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name=re.compile("Review the plan.*A-1042")).click()
    page.get_by_role("button", name="Approve v1").click()
    refund = page.get_by_role("link", name=re.compile(r"Refund \$.* on order A-1042")).first
    refund.wait_for()
    page.goto(urljoin(link, "/plans/refund-A-1042/?step=refund"))
    save(page, "plan.png")

    page.goto(urljoin(link, "/"))
    refund.click()
    page.get_by_role("button", name="Approve these values").wait_for()
    save(page, "gate.png")

    page.goto(urljoin(link, "/"))
    page.get_by_role("row").filter(has_text="csv-export").filter(has_text="Review v2").wait_for()
    page.goto(urljoin(link, "/plans/csv-export/diff/"))
    save(page, "diff.png")

    run = page.get_by_role("row").filter(has_text="a cent out").filter(has_text="Succeeded")
    while page.goto(urljoin(link, "/plans/")) and not run.count():
        page.wait_for_timeout(1000)
    run.get_by_role("link").first.click()
    page.get_by_role("heading", name="Files changed").wait_for()
    save(page, "assistant.png")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with demo() as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900}, locale="en-GB")
        page.set_default_timeout(90_000)
        tour(page, link)
