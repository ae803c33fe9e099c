"""`create_agent(model, tools, middleware=[PlangateMiddleware()])`"""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeVar, Unpack

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command, interrupt

from plangate_client._guard.outcomes import Outcome, storable
from plangate_client._hints import hint_of
from plangate_client._messages import ContentIds
from plangate_client.adapters._common import (
    Edit,
    Options,
    Settings,
    as_text,
    note_for,
    pause_details,
    reply_for,
    role_of_prompts,
    unguarded_tool,
)
from plangate_client.adapters._defaults import with_defaults
from plangate_client.errors import PlangateError, WaitTimeout
from plangate_client.models import Message, Role
from plangate_client.results import ReportedError, ToolResult

T = TypeVar("T")
Reply = ToolMessage | Command[Any]


class PlangateMiddleware(AgentMiddleware):  # type: ignore[misc]
    """List it last, so that no other middleware changes a call after it was cleared."""

    def __init__(self, **options: Unpack[Options]) -> None:
        self._settings = Settings(**options)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        if self._settings.excludes(request.tool_call["name"]):
            with unguarded_tool():
                return handler(request)
        while True:
            call = _ToolCall(self._settings, request)
            try:
                return call.with_note(call.guarded_call.make(partial(call.bind, handler), _outcome_of))
            except PlangateError as error:
                if reply := call.in_place_of(error):
                    return reply

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        if self._settings.excludes(request.tool_call["name"]):
            with unguarded_tool():
                return await handler(request)
        while True:
            call = _ToolCall(self._settings, request)
            try:
                return call.with_note(await call.guarded_call.amake(partial(call.bind, handler), _outcome_of))
            except PlangateError as error:
                if reply := call.in_place_of(error):
                    return reply


class _ToolCall:
    def __init__(self, settings: Settings, request: ToolCallRequest) -> None:
        self._request, call, messages = request, request.tool_call, request.state["messages"]
        schema = _schema_of(request.tool) if request.tool else {}
        args, hint = with_defaults(call["args"], schema), request.tool and hint_of(request.tool.description, schema)
        self._edit = Edit(args, request.tool.args if request.tool else ())
        # Some models number their calls afresh in each turn.
        turn = next((message.id for message in reversed(messages) if isinstance(message, AIMessage)), "")
        # A message before the user's first, such as a system prompt, may be one object for every conversation.
        first = next((message for message in messages if isinstance(message, HumanMessage)), None)
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        if thread is None:
            thread = (first or next(each for each in messages if isinstance(each, AIMessage))).id
        self.guarded_call = settings.guarded_call(
            call["name"], args, f"{call['id']} {turn}", request, str(thread), list(_conversation(messages)), hint
        )

    def bind(self, handler: Callable[[ToolCallRequest], T], cleared: dict[str, Any]) -> Callable[[], T]:
        request = self._request
        return partial(handler, request.override(tool_call={**request.tool_call, "args": self._edit.apply(cleared)}))

    def with_note(self, reply: Reply) -> Reply:
        if note := note_for(self.guarded_call, self._edit):
            for message in _messages(reply):
                content = message.content
                message.content = (
                    f"{content}\n\n{note}" if isinstance(content, str) else [*content, {"type": "text", "text": note}]
                )
        return reply

    def in_place_of(self, error: PlangateError) -> ToolMessage | None:
        """None means that the graph was resumed with a value. That decides nothing, so Plangate is asked again."""
        if self.guarded_call.has_started:
            raise error
        if isinstance(error, WaitTimeout):
            interrupt(pause_details(error))
            return None
        (output, succeeded), call = reply_for(error), self._request.tool_call
        status = "success" if succeeded else "error"
        return ToolMessage(as_text(output), name=call["name"], tool_call_id=call["id"], status=status)


def _conversation(messages: list[BaseMessage]) -> Iterator[Message]:
    ids, follows_tool = ContentIds(), False
    for message in messages:
        role: Role
        if isinstance(message, AIMessage):
            role, follows_tool = "assistant", False
        elif isinstance(message, HumanMessage):
            # A tool's `Command` can add one after its result, and a middleware's summary is one too.
            role = "other" if follows_tool or "lc_source" in message.additional_kwargs else role_of_prompts()
        else:
            follows_tool |= isinstance(message, ToolMessage)
            continue
        text = str(message.text)
        yield Message(message.id, role, text) if message.id else ids.message(role, text)


def _schema_of(tool: BaseTool) -> dict[str, Any]:
    return dict(convert_to_openai_tool(tool)["function"].get("parameters", {}))


def _outcome_of(reply: Reply) -> Outcome:
    message = next(iter(_messages(reply)), None)
    if message and message.status == "error":
        return ReportedError(message.text)
    return ToolResult(storable(message and message.content))


def _messages(reply: Any) -> list[ToolMessage]:
    if isinstance(reply, list):
        return [message for each in reply for message in _messages(each)]
    if isinstance(reply, Command) and isinstance(reply.update, dict):
        return _messages(reply.update.get("messages"))
    return [reply] if isinstance(reply, ToolMessage) else []
