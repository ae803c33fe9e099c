"""Whether what a person pasted is a plan document, which runs, or a text in Markdown, which is only read."""

import re

from markdown_it import MarkdownIt

_STEPS = re.compile(r"""(^|[{,])\s*["']?steps["']?\s*:""", re.MULTILINE)
_PLAN_KEY = re.compile(r"""\A\s*(\{|\[\s*\{)|^["']?(goal|steps|plan_id)["']?\s*:""", re.MULTILINE)
_WORDS = re.compile(r"\w \w")
_MARKUP = re.compile(r"^(#{1,6}|[-*+]|\d+[.)]) +\S", re.MULTILINE)


def document_in(text: str) -> str:
    """The one fenced plan document in the prose, on the lines where it stood, or else all of it."""
    fences = [token for token in MarkdownIt().parse(text) if token.type == "fence" and token.level == 0]
    plans = [fence for fence in fences if _STEPS.search(fence.content) and "goal" in fence.content]
    if len(plans) != 1 or not plans[0].map:
        return text
    start, end = plans[0].map
    lines = text.split("\n")
    if any(re.match(r"steps\s*:", line) for line in lines[:start] + lines[end:]):  # the fence is in a YAML value
        return text
    return "\n" * (start + 1) + plans[0].content


def guess(text: str) -> str | None:
    """`document` or `markdown`, or None if it could be either. A broken document is still a document."""
    if document_in(text) != text:
        return "document"
    has_key, has_markup = bool(_PLAN_KEY.search(text)), bool(_MARKUP.search(text))
    if has_key:
        return None if has_markup and not _STEPS.search(text) else "document"
    return "markdown" if has_markup else None if _WORDS.search(text) else "document"
