"""An HTML file that is signed as a whole, and may hold an export. No Django: this also runs offline."""

import base64
import json
import re
from collections.abc import Callable, Sequence

from ledger.canonical import canonical, sha256
from ledger.errors import Broken
from ledger.keyring import Handover, Keyring, PublicKey

_EXPORT_START, _EXPORT_END = '<script type="application/x-ndjson" id="export">\n', "</script>\n"
# Base64, so that nothing in the one part that is not signed can end its comment and be shown.
_LAST_LINE = re.compile(r"<!-- Plangate signature: ([A-Za-z0-9+/=]+) -->\n?")


def with_export(html: str, lines: str) -> str:
    """The escape leaves each line's JSON as it was, and keeps any text in it from closing the element."""
    escaped = lines.replace("<", "\\u003c")
    return f"{html}{_EXPORT_START}{escaped}{_EXPORT_END}"


def with_signature(html: str, sign: Callable[[str], str], key_id: str, handovers: Sequence[Handover]) -> str:
    signature = canonical({"sig": sign(_statement(html)), "key": key_id, "handovers": list(handovers)})
    return f"{html}<!-- Plangate signature: {base64.b64encode(signature.encode()).decode()} -->\n"


def is_report(start: bytes) -> bool:
    """An export starts with a brace."""
    return start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")


def verify_report(content: bytes, trusted: PublicKey) -> list[bytes]:
    """Returns the lines of its export, if it holds one. Raises Broken."""
    try:
        text = content.decode()
        cut = text.rfind("\n", 0, -1) + 1
        if not (found := _LAST_LINE.fullmatch(text, cut)):
            raise Broken("The report", "its last line is not its signature. It was altered, cut off or saved anew.")
        fields, html = json.loads(base64.b64decode(found[1])), text[:cut]
        keyring = Keyring(trusted, list(fields["handovers"]))
        if objection := keyring.objection(_statement(html), fields["sig"], fields["key"]):
            raise Broken("The report", objection)
    except (KeyError, TypeError, ValueError, RecursionError):
        raise Broken("The report", "it or its signature cannot be read. It was altered.") from None
    if fields["key"] != keyring.newest.id:
        raise Broken("The report", f"it is signed with the retired key {fields['key']}.")
    return html.partition(_EXPORT_START)[2].removesuffix(_EXPORT_END).encode().splitlines()


def _statement(html: str) -> str:
    return canonical({"type": "report", "hash": sha256(html)})
