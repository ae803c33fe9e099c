"""How soon Chromium paints a plan's graph. Run it with `python -m benchmarks.graph [GRAPH.json]`.

GRAPH.json is `{"tasks": [{"id": ..., "parents": [...]}]}`, and is measured after the generated graphs.
"""

import gzip
import json
import random
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.report import report
from benchmarks.servers import serving
from tests.support import browser as chromium
from tests.support.api import step

GRIDS, ROUNDS = ((10, 10), (40, 25), (100, 50)), 3

# A task that is queued from a frame's callback runs once that frame has been painted.
CLOCK = """
window.whenPainted = (selector) => new Promise((resolve) => {
  const look = () => document.querySelector(selector)
    ? setTimeout(() => resolve({ sinceNavigation: performance.now(), epoch: Date.now() }))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
window.firstNode = whenPainted(".node");
window.usable = whenPainted("svg.graph[data-ready]");
"""


def layered(depth, width):
    """Rows of steps, each step needing two of the row before."""
    chance = random.Random(1)
    rows = [[f"s{row}-{column}" for column in range(width)] for row in range(depth)]
    return [
        step(id, after=chance.sample(rows[number - 1], 2) if number else ())
        for number, row in enumerate(rows)
        for id in row
    ]


def from_file(path):
    return [step(task["id"], after=task["parents"]) for task in json.loads(path.read_text())["tasks"]]


def report_median(name, samples, **about):
    report(name, statistics.median(samples), "ms", most=round(max(samples)), **about)


def view(page, address):
    """Milliseconds from navigation until the first node is painted, and until the graph's tools work."""
    page.goto("about:blank")
    page.goto(address)
    return [page.evaluate(f"window.{moment}")["sinceNavigation"] for moment in ("firstNode", "usable")]


def change_to_paint(page, plan):
    """Milliseconds from sending a claim until its node is painted as running, for steps that are drawn."""
    page.reload()  # a large plan is drawn around a step that is still to run
    page.evaluate("window.usable")
    ready = page.locator(".node", has_text="Ready").first.get_attribute("data-step")
    page.evaluate("(id) => { window.changed = whenPainted(`[data-step='${id}'] use[href='#i-running']`) }", ready)
    sent = time.time() * 1000
    claim = plan.claim(ready)
    took = page.evaluate("window.changed")["epoch"] - sent
    plan.finish(claim)
    page.wait_for_selector(f".node.succeeded[data-step='{ready}']", state="attached")
    return took


def measure(server, page, graph, steps):
    plan = server.submit(steps)
    address, first, cached = f"{server.url}/plans/{plan.id}/", [], []
    for _ in range(ROUNDS):
        # A new server has no layout and no process to make one. Another page loads what all pages share.
        server.kill()
        server.start()
        page.goto(f"{server.url}/plans/")
        first.append(view(page, address))
        cached.append(view(page, address))
    edges = sum(len(each["depends_on"]) for each in steps)
    about = {"graph": graph, "steps": len(steps), "edges": edges, "drawn": page.locator(".node").count()}
    for name, samples in (("first_view", first), ("cached_view", cached)):
        report_median(f"{name}_first_node", [painted for painted, _ in samples], **about)
        report_median(f"{name}_usable", [usable for _, usable in samples], **about)
    report_median("change_to_paint", [change_to_paint(page, plan) for _ in range(ROUNDS)], **about)


def javascript_size(server, page):
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    scripts = {address for address in loaded if address.endswith(".js")}
    size = sum(len(gzip.compress(server.http.get(address).content)) for address in scripts)
    report("javascript_gzipped", size / 1000, "kB", files=len(scripts))


def main(paths):
    graphs = [*(("layered", layered(*grid)) for grid in GRIDS), *((path.stem, from_file(path)) for path in paths)]
    with serving() as server, sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page(viewport=chromium.WIDE)
        page.add_init_script(CLOCK)
        chromium.sign_in(page, server, "viewer")
        for name, steps in graphs:
            measure(server, page, name, steps)
        javascript_size(server, page)


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
