"""Reads the manual, so that tests can try its examples."""

import re
from pathlib import Path
from textwrap import dedent

DOCS = Path(__file__).parents[2] / "docs"


def page(name):
    """The text of `guides/guard`, or of one of its main sections, as in `guides/guard#Frameworks`."""
    path, _, heading = name.partition("#")
    text = (DOCS / f"{path}.md").read_text(encoding="utf-8")
    return text.split(f"\n## {heading}\n")[1].partition("\n## ")[0] if heading else text


def blocks(name, language):
    return [
        dedent(code) for code in re.findall(rf"^ *```{language}\n(.*?)^ *```", page(name), re.MULTILINE | re.DOTALL)
    ]
