"""Markdown as HTML in which nothing is hidden and nothing is live."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape

from django.utils.translation import gettext
from markdown_it import MarkdownIt
from markdown_it.token import Token

from plans.core.base.invisible import as_markup

_TAGS = {"p", "ul", "li", "blockquote", "em", "strong", "s", "table", "thead", "tbody", "tr", "th", "td"}
_WORD = re.compile(r"[^\W\d_]+|(?<!\d)\d+(?![\d.)])")  # but for a list's numbers, which the browser counts again


class _Parser(MarkdownIt):
    """An address is only ever shown, so it is kept as it was written."""

    def normalizeLink(self, url: str) -> str:
        return url

    normalizeLinkText = normalizeLink  # type: ignore[assignment]

    def validateLink(self, url: str) -> bool:
        return True


def rendered(text: str) -> str:
    return _checked(text)[1]


def blocks(text: str) -> list[tuple[int, int, str]]:
    """The passages, each with its first and last line. An item of a list is a passage by itself."""
    lines, found = text.split("\n"), []

    def keep(tokens: list[Token], around: str = "{}") -> None:
        start, end = tokens[0].map or (0, 1)
        while end > start + 1 and not lines[end - 1].strip():
            end -= 1
        found.append((start + 1, end, around.format(_html(tokens, lines))))

    for block in _split(_checked(text)[0]):
        if not block[0].type.endswith("_list_open"):
            keep(block)
            continue
        for number, item in enumerate(_split(block[1:-1]), int(block[0].attrs.get("start", 1))):
            keep(item, "<ul>{}</ul>" if block[0].tag == "ul" else f'<ol start="{number}">{{}}</ol>')
    return found


def _split(tokens: list[Token]) -> Iterator[list[Token]]:
    start = depth = 0
    for end, token in enumerate(tokens, 1):
        if not (depth := depth + token.nesting):
            yield tokens[start:end]
            start = end


def _checked(text: str) -> tuple[list[Token], str]:
    """Raises ValueError if any word of the text would be left out, as a table's surplus cells are."""
    if "\0" in text or re.search("\r(?!\n)", text):
        raise ValueError("The parser would replace these characters.")
    parser = _Parser("commonmark", {"html": False, "inline_definitions": True})
    tokens = parser.enable(["table", "strikethrough"]).disable("entity").parse(text)
    html = _html(tokens, text.split("\n"))
    if Counter(_WORD.findall(text)) - Counter(_WORD.findall(unescape(re.sub("<[^>]*>", " ", html)))):
        raise ValueError("Some of the text would not be shown.")
    return tokens, html


def _html(tokens: list[Token], lines: list[str]) -> str:
    parts, links = [], []
    for token in tokens:
        closing = "/" * (token.nesting < 0)
        match token.type:
            case "inline":
                parts.append(_html(token.children or [], lines))
            case "link_open":
                links.append(token)
                parts.append("<u>")
            case "link_close":
                link = links.pop()
                parts.append(f"</u>{'' if link.markup == 'autolink' else _target(link, 'href')}")
            case "image":
                words = gettext("Image: {text}").format(text=as_markup(token.content))
                parts.append(f"<u>{words}</u>{_target(token, 'src')}")
            case "definition" if token.map:
                parts.append(f'<p class="target">{as_markup(chr(10).join(lines[slice(*token.map)]))}</p>')
            case "fence" | "code_block":
                label = f'<span class="target">{as_markup(token.info)}</span>\n' if token.info else ""
                parts.append(f"<pre>{label}{as_markup(token.content)}</pre>")
            case "code_inline":
                parts.append(f"<code>{as_markup(token.content)}</code>")
            case "heading_open" | "heading_close":  # no real heading, which could pass for one of the page's own
                parts.append("</p>" if closing else f'<p class="{token.tag}">')
            case "ordered_list_open" | "ordered_list_close":
                parts.append("</ol>" if closing else f'<ol start="{int(token.attrs.get("start", 1))}">')
            case "softbreak" | "hardbreak" | "hr":
                parts.append("<hr>" if token.type == "hr" else "<br>")
            case _ if token.tag in _TAGS:
                parts.append("" if token.hidden else f"<{closing}{token.tag}>")
            case _:
                parts.append(as_markup(token.content))
    return "".join(parts)


def _target(token: Token, attribute: str) -> str:
    said = " ".join(str(token.attrs[name]) for name in (attribute, "title") if name in token.attrs)
    return f' <span class="target">({as_markup(said)})</span>'
