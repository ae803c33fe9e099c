"""How soon a gate with a huge argument can be read. Run `python -m benchmarks.values`."""

import time
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.report import report
from benchmarks.servers import serving
from tests.support import browser
from tests.support.api import step
from tests.support.pages import page_of

LINES = "".join(f"    total_{n} = price[{n}] * count if count > {n} else 0\n" for n in range(5000))
CALLS = {
    "a change to each of 5,000 lines": ({"old": LINES, "new": LINES.replace(">", ">=")}, 1),
    "an argument of 9 MB": ({"data": "a short line of text\n" * 430_000}, 3),
}


def seconds_to_open(page, address):
    """From navigation until the frame after the page has loaded."""
    start = time.perf_counter()
    page.goto(address)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - start
    assert page.url == address, "led elsewhere, as to the sign-in page"
    return seconds


if __name__ == "__main__":
    with serving() as server, sync_playwright() as playwright:
        server.apply_policy(tools={"edit": {"risk": "high", "formats": {"old": {"before": "new"}}}})
        page = browser.launch(playwright).new_page(viewport=browser.WIDE)
        browser.sign_in(page, server, "reviewer")
        for name, (args, target) in CALLS.items():
            address = server.url + page_of(server.submit([step("a", "edit", args=args)]).gate("a"))
            report(f"a gate with {name}", median(seconds_to_open(page, address) for _ in range(5)), "s", target=target)
