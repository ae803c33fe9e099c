"""Asking a model, within limits that code enforces."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelMessage, ModelRequest
from pydantic_ai.models import Model

from plangate_client._json import encode
from plangate_client.errors import NotJson, PlangateError

# For a server that reports no usage, so that the limit on tokens still holds.
_CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class Limits:
    """`rounds` is for each plan or patch. The others are for all of a Planner's work; `seconds` is the model's time."""

    rounds: int = 5
    replans: int = 3
    seconds: float = 300
    tokens: int = 200_000
    reply_tokens: int = 4096


class PlanningStopped(PlangateError):
    """The planner gave up. `problems` are what is still wrong with its best try."""


class Allowance:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.seconds, self.tokens = limits, limits.seconds, limits.tokens


class Conversation:
    """Replies are plain text, because many local models can do neither tool calls nor constrained output."""

    def __init__(self, model: Model, allowance: Allowance, instructions: str) -> None:
        self._model, self._allowance, self._instructions = model, allowance, instructions
        self._messages: list[ModelMessage] = []
        self._characters = len(instructions)

    async def say(self, text: str) -> str:
        left, limits = self._allowance, self._allowance.limits
        self._messages.append(ModelRequest.user_text_prompt(text, instructions=self._instructions))
        self._characters += len(text)
        room = left.tokens - self._characters // _CHARACTERS_PER_TOKEN
        if room <= 0:
            raise PlanningStopped("out_of_tokens", f"The limit of {limits.tokens:,} tokens leaves no room to go on.")
        longest, started_at = min(room, limits.reply_tokens), time.monotonic()
        try:
            if left.seconds <= 0:
                raise TimeoutError
            async with asyncio.timeout(left.seconds):
                response = await model_request(self._model, self._messages, model_settings={"max_tokens": longest})
        except TimeoutError:
            raise PlanningStopped("out_of_time", f"The model has used its {limits.seconds:g} s.") from None
        except AgentRunError as error:
            raise PlanningStopped("model_failed", f"The model failed: {error}") from None
        finally:
            left.seconds -= time.monotonic() - started_at
        reply = response.text or ""
        self._messages.append(response)
        self._characters += len(reply)
        left.tokens -= response.usage.total_tokens or self._characters // _CHARACTERS_PER_TOKEN
        if response.finish_reason == "length":  # a draft that breaks off must not pass for a whole one
            raise PlanningStopped("reply_too_long", f"The model's reply was cut off at {longest:,} tokens.")
        return reply


def json_in(reply: str) -> Any:
    """The JSON in a reply, whatever fence or chat surrounds it. Raises ValueError if there is none."""
    fenced = re.search(r"^```\w*\n(.*?)^```", reply, re.DOTALL | re.MULTILINE)
    text = fenced[1] if fenced else reply
    try:
        try:
            value = json.loads(text)
        except json.JSONDecodeError:
            if "{" not in text:
                raise ValueError("it is prose") from None
            # Only from the first brace: a later one would pass off part of a broken document as the whole.
            value, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        encode(value)
    except (NotJson, RecursionError) as error:
        raise ValueError(str(error)) from None
    return value
