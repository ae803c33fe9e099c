"""The `traceparent` header of W3C Trace Context."""

import re

_FORMAT = re.compile(
    r"(?P<version>[0-9a-f]{2})-(?!0{32})(?P<trace>[0-9a-f]{32})-(?!0{16})(?P<span>[0-9a-f]{16})-(?P<flags>[0-9a-f]{2})"
    r"(?P<more>-.*)?"
)


def traceparent_of(header: str) -> str:
    """As version 00. It is empty for a header that is malformed, which the standard says to ignore."""
    # It comes twice if the caller's HTTP library is traced too. The later one is the inner span.
    found = [_parsed(value.strip(" \t")) for value in header.split(",")]
    return found[-1] if len({each[:35] for each in found}) == 1 else ""


def _parsed(value: str) -> str:
    parts = _FORMAT.fullmatch(value)
    if not parts or parts["version"] == "ff" or (parts["version"] == "00" and parts["more"]):
        return ""
    return f"00-{parts['trace']}-{parts['span']}-{parts['flags']}"
