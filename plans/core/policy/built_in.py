"""The tool that every policy has for putting a text in Markdown to people."""

from typing import Any

from ledger.english import english

REVIEW = "plangate.review"
REVIEW_TOOL = {
    "risk": "high",
    "repeatable": True,
    "summary": english("Review this plan"),
    "args_schema": {"type": "object", "required": ["plan"], "properties": {"plan": {"type": "string"}}},
    "formats": {"plan": "markdown"},
    "run": {"python": f"{__name__}:agreed"},
}


def agreed(**args: Any) -> dict[str, Any]:
    """Its output is the text as it was approved, with any edit."""
    return args
