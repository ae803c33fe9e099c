"""Every link between the project's pages, and every page that the source names, leads somewhere."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from markdown_it import MarkdownIt

from tests.support.docs import DOCS

ROOT = DOCS.parent
READMES = ["*.md", "client/README.md", "client/typescript/README.md", "examples/**/README.md"]
PAGES = sorted([*DOCS.rglob("*.md"), *(path for pattern in READMES for path in ROOT.glob(pattern))])
SOURCE = ["accounts", "approvals", "audit", "benchmarks", "ledger", "plangate", "plans", "templates"]


def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def anchors(path):
    """As GitHub makes them from headings."""
    found, seen = set(), Counter()
    for opening, heading in pairwise(tokens(path)):
        if opening.type == "heading_open":
            slug = re.sub(r"[^\w\- ]", "", heading.content.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def links(path):
    inline = (child for token in tokens(path) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


def resolves(path, link):
    name, _, anchor = link.partition("#")
    target = path.parent / name if name else path
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_every_link_resolves(path):
    assert [link for link in links(path) if not resolves(path, link)] == []


def test_a_missing_page_or_anchor_is_noticed(tmp_path):
    path = tmp_path / "a.md"
    path.write_text("# A `b`\n```sh\n# c\n```\n\n| x |\n|---|\n| [1](#a-b) [2](#c) [3](d.md) ![4](e.png) |\n")
    assert [link for link in links(path) if not resolves(path, link)] == ["#c", "d.md", "e.png"]


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(DOCS.rglob("*.md")) - listed == set()


def test_every_page_that_the_source_names_exists():
    files = [path for folder in SOURCE for kind in ("py", "html") for path in (ROOT / folder).rglob(f"*.{kind}")]
    texts = (path.read_text(encoding="utf-8") for path in [*files, ROOT / "compose.yaml"])
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert {name for name in named if not (ROOT / name).exists()} == set()
