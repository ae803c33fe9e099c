"""Asking a model, within limits that code enforces."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, ModelRateLimitError, ModelUnavailableError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.settings import ModelSettings

from plangate_client._json import encode, sanitized
from plangate_client.errors import NotJson, PlangateError

# For a server that reports no usage, so that the limit on tokens still holds.
_CHARACTERS_PER_TOKEN = 3
_TRIES = 4
# The last three are servers' own words, which pydantic-ai passes on as they are.
_CUT_SHORT = {"content_filter", "error", "abort", "model_length", "insufficient_system_resource"}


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


class ModelBusy(PlanningStopped):
    """The model was rate limited or overloaded at every try."""


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.seconds, self.tokens = limits, limits.seconds, limits.tokens


class Conversation:
    """Replies are plain text, because many local models can do neither tool calls nor constrained output."""

    def __init__(self, model: Model, budget: Budget, instructions: str) -> None:
        self._model, self._budget, self._instructions = model, budget, instructions
        self._messages: list[ModelMessage] = []
        self._characters = len(instructions)
        # pydantic-ai sends the reply limit as `max_completion_tokens`, which many compatible servers silently ignore.
        self._says_max_tokens = (
            isinstance(model, OpenAIChatModel) and urlsplit(model.base_url).hostname != "api.openai.com"
        )

    async def say(self, text: str) -> str:
        left, limits = self._budget, self._budget.limits
        self._messages.append(ModelRequest.user_text_prompt(text, instructions=self._instructions))
        self._characters += len(text)
        spare = left.tokens - self._characters // _CHARACTERS_PER_TOKEN
        if spare <= 0:
            raise PlanningStopped("out_of_tokens", f"The limit of {limits.tokens:,} tokens leaves no room to go on.")
        longest, started_at = min(spare, limits.reply_tokens), time.monotonic()
        try:
            if left.seconds <= 0:
                raise TimeoutError
            async with asyncio.timeout(left.seconds):
                response = await self._request_with_retries(longest)
        except TimeoutError:
            raise PlanningStopped("out_of_time", f"The model has used its {limits.seconds:g} s.") from None
        except (ModelRateLimitError, ModelUnavailableError) as error:
            raise ModelBusy("model_failed", f"The model stayed busy: {error}") from None
        except AgentRunError as error:
            raise PlanningStopped("model_failed", f"The model failed: {error}") from None
        finally:
            left.seconds -= time.monotonic() - started_at
        reply: str = sanitized(response.text or "")
        self._messages.append(response)
        self._characters += len(reply)
        left.tokens -= response.usage.total_tokens or self._characters // _CHARACTERS_PER_TOKEN
        if response.finish_reason == "length":  # a draft that breaks off must not pass for a whole one
            raise PlanningStopped("reply_too_long", f"The model's reply was cut off at {longest:,} tokens.")
        reason = response.finish_reason or (response.provider_details or {}).get("finish_reason")
        if reason in _CUT_SHORT or response.state != "complete":
            raise PlanningStopped("reply_cut_short", f"The model's reply was cut short ({reason or response.state}).")
        return reply

    async def _request_with_retries(self, longest: int) -> ModelResponse:
        for tried in range(_TRIES - 1):
            try:
                return await self._request(longest)
            except (ModelRateLimitError, ModelUnavailableError) as error:
                await asyncio.sleep(2**tried if error.retry_after is None else error.retry_after)
        return await self._request(longest)

    async def _request(self, longest: int) -> ModelResponse:
        if self._says_max_tokens:
            try:
                older: ModelSettings = {"extra_body": {**self._own_fields(), "max_tokens": longest}}
                return await model_request(self._model, self._messages, model_settings=older)
            except ModelHTTPError as error:
                if error.status_code != 400 or "max_completion_tokens" not in str(error.body):
                    raise
                self._says_max_tokens = False  # a gateway to one of OpenAI's reasoning models
        return await model_request(self._model, self._messages, model_settings={"max_tokens": longest})

    def _own_fields(self) -> dict[str, Any]:
        fields = (self._model.settings or {}).get("extra_body")
        return fields if isinstance(fields, dict) else {}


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
