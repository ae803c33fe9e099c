"""The conversation, as an agent's program sends it."""

import re
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from plans.core.base.base_schema import AnyCase, BaseSchema

MOST_AT_ONCE = 500
LONGEST, LONGEST_AT_ONCE, SHORTENED = 20_000, 500_000, 1000
CUT = " […] "

OnBehalfOf = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=320),
    Field(description="The person for whom the agent acts. It is fixed for a run once given."),
]


class NewMessage(BaseSchema):
    id: Annotated[str, Field(min_length=1, max_length=500, description="One that is stored is skipped.")]
    role: Annotated[Literal["user", "assistant", "other"], AnyCase]
    text: str = ""


def shortened(text: str, most: int) -> str:
    """Its start and its end. No word is cut in two, since half of an address is another address."""
    if len(text) <= most:
        return text
    start, end = text[: most // 2], text[-most // 2 :]
    return re.sub(r"^[!-~]+", "", start[::-1])[::-1] + CUT + re.sub(r"^[!-~]+", "", end)
