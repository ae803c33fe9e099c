"""`gate_tools(Agent(name, tools=...))`"""

import asyncio
import copy
import inspect
import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, Unpack

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ModelBehaviorError,
    RunContextWrapper,
    RunState,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    ToolTimeoutError,
    get_current_trace,
)
from agents.tool import (
    default_tool_timeout_error_message,
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from plangate_client._guard.guarded_call import GuardedCall
from plangate_client._hints import hint_of
from plangate_client._loop import start, wait_on
from plangate_client.adapters._common import Edit, Options, Settings, as_text, note_for, reply_for, unguarded_tool
from plangate_client.adapters._defaults import with_defaults
from plangate_client.adapters._openai_messages import KeepingReplies, conversation_of
from plangate_client.errors import NotJson, PlangateError, Refused, WaitTimeout
from plangate_client.results import BusinessError

A = TypeVar("A", bound=Agent[Any])
_Key = tuple[str | None, str]

_HOLD_SECONDS = 10
_MARK = "plangate:"
_STRUCTURED = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


def gate_tools(agent: A, **options: Unpack[Options]) -> A:
    """Gate the tools that the agent has now, and those of the agents that it hands off to or uses as tools."""
    _gate(agent, Settings(**options), set())
    return agent


async def apply_decisions(state: RunState[Any, Any]) -> None:
    """Let each paused call go on that Plangate has decided, either way. The others stay paused."""
    for item in state.get_interruptions():
        gates = (_gate_of(tool) for tool in item.agent.tools if type(tool) is FunctionTool)
        gate = next((gate for gate in gates if gate and gate.name == item.qualified_name), None)
        if gate and item.call_id and state._context:
            args = _parsed(item.arguments or "")
            if args is None or not await gate.needs_approval(state._context, args, item.call_id):
                state.approve(item)


def _gate(agent: Any, settings: Settings, seen: set[int]) -> None:
    if not isinstance(agent, Agent):
        raise TypeError("The agent behind a handoff cannot be found. Gate it, and name the handoff in `exclude`.")
    if id(agent) in seen:
        return
    seen.add(id(agent))
    for server in agent.mcp_servers:
        if not settings.excludes(server.name):
            raise TypeError(f"Put `plangate-agent proxy` before the MCP server '{server.name}', and `exclude` it.")
    agent.tools = [tool if settings.excludes(tool.name) else _gated(tool, settings, seen) for tool in agent.tools]
    if not isinstance(agent.hooks, KeepingReplies):
        agent.hooks = KeepingReplies(agent.hooks or AgentHooks())
    for handoff in agent.handoffs:
        if isinstance(handoff, Agent):
            _gate(handoff, settings, seen)
        elif not settings.excludes(handoff.tool_name):
            _gate(handoff._agent_ref and handoff._agent_ref(), settings, seen)


def _gated(tool: Any, settings: Settings, seen: set[int]) -> FunctionTool:
    # A refusal is text, which a tool with an output schema cannot return.
    if not isinstance(tool, FunctionTool) or tool.output_json_schema:
        raise TypeError(f"The tool '{tool.name}' cannot be gated. Name it in `exclude` to let it run unasked.")
    if tool._agent_instance:
        _gate(tool._agent_instance, settings, seen)
        return _marking(tool)
    if _gate_of(tool):
        return tool
    gate, gated = _Gate(tool, settings), copy.copy(tool)
    gated.on_invoke_tool, gated.timeout_seconds = gate.invoke, None  # the wait for a person is not the tool's time
    if settings.wait is not None or tool.needs_approval:
        gated.needs_approval = gate.needs_approval
    return gated


def _marking(tool: FunctionTool) -> FunctionTool:
    """An agent as a tool. Its calls belong to the conversation of the agent that uses it, also after a pause."""

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        _mark_of(context)
        with unguarded_tool():
            return await tool.on_invoke_tool(context, arguments)

    marking = copy.copy(tool)
    marking.on_invoke_tool = invoke
    return marking


class _Gate:
    def __init__(self, tool: FunctionTool, settings: Settings) -> None:
        self.name, self._tool, self._settings = tool.qualified_name, tool, settings
        # The SDK would turn an exception into text, and a write in doubt would pass for a success.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)
        self._raising.timeout_behavior = "raise_exception"
        self._held: dict[_Key, GuardedCall] = {}

    async def needs_approval(self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        """This is the SDK's only moment to pause, so a call that is cleared here is held for `invoke`."""
        guarded_call = self._guarded_call(
            args, call_id, context
        )  # first, so that a paused state holds its conversation
        own = await evaluate_function_tool_approval(self._tool, context, json.dumps(args), call_id)
        if own.outcome != "invoke":
            return True
        try:
            await wait_on(guarded_call.enter())
        except WaitTimeout:
            return True
        except PlangateError as error:
            reply_for(error)  # which raises what the model is not to hear. `invoke` gets the rest again.
            return False
        except BaseException as error:
            await asyncio.shield(wait_on(guarded_call.leave(error)))
            raise
        self._held[key := _key(guarded_call)] = guarded_call
        start(self._release(key))
        return False

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        if (args := _parsed(arguments)) is None:
            return reply_for(NotJson("not_json", "Its arguments are not a JSON object."))[0]
        guarded_call = self._guarded_call(args, context.tool_call_id, context)
        guarded_call = self._held.pop(_key(guarded_call), guarded_call)
        edit = Edit(guarded_call.clearance.call.args, self._tool.params_json_schema.get("properties", ()))

        def bind(cleared: dict[str, Any]) -> Callable[[], Awaitable[Any]]:
            context.tool_arguments = json.dumps(edit.apply(cleared))
            return lambda: self._make(context)

        try:
            return _with_note(await guarded_call.amake(bind), note_for(guarded_call, edit))
        except Exception as error:
            if guarded_call.has_started:
                return _with_note(await self._failed(context, error), note_for(guarded_call, edit))
            if isinstance(error, WaitTimeout):  # the SDK was told to go on before anyone had decided
                return reply_for(Refused("waiting", str(error)))[0]
            if isinstance(error, PlangateError):
                return as_text(reply_for(error)[0])
            raise

    def _guarded_call(self, args: dict[str, Any], call_id: str, context: RunContextWrapper[Any]) -> GuardedCall:
        """The SDK holds a call's id to be unique only within one `Runner.run`."""
        args, mark = with_defaults(args, self._tool.params_json_schema), _mark_of(context)
        group, messages = _group_id() or mark, conversation_of(context)
        hint = hint_of(self._tool.description, self._tool.params_json_schema)
        return self._settings.guarded_call(self.name, args, f"{call_id} {mark}", context, group, messages, hint)

    async def _make(self, context: ToolContext[Any]) -> Any:
        try:
            return await invoke_function_tool(
                function_tool=self._raising, context=context, arguments=context.tool_arguments
            )
        except ModelBehaviorError as error:
            if error.message.startswith(f"Invalid JSON input for tool {context.tool_name}"):
                raise BusinessError(error.message, code="bad_args") from error
            raise

    async def _failed(self, context: ToolContext[Any], error: Exception) -> Any:
        """What the SDK would have made of the error."""
        tool = self._tool
        if not isinstance(error, ToolTimeoutError):
            text = await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )
        elif tool.timeout_behavior == "raise_exception":
            text = None
        elif tool.timeout_error_function:
            text = await _settled(tool.timeout_error_function(context, error))
        else:
            text = default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=error.timeout_seconds)
        if text is None:
            raise error
        return text

    async def _release(self, key: _Key) -> None:
        """A guardrail or another call's error may keep the SDK from ever invoking a call that was cleared."""
        await asyncio.sleep(_HOLD_SECONDS)
        if guarded_call := self._held.pop(key, None):
            await guarded_call.release()


def _mark_of(context: RunContextWrapper[Any]) -> str:
    """A random name for one `Runner.run`, which lasts through its pauses. The SDK has none.

    It is kept as an approval record of a tool that does not exist, since a stored state keeps those. An agent that
    is used as a tool has records of its own, and finds the name on the `usage` that it shares.
    """
    kept = (key for key in context._approvals if isinstance(key, str) and key.startswith(_MARK))
    mark: str = next(kept, None) or vars(context.usage).get(_MARK) or f"{_MARK}{secrets.token_hex(12)}"
    context._get_or_create_approval_entry(mark)
    vars(context.usage)[_MARK] = mark
    return mark


def _group_id() -> str | None:
    """The SDK's way to say that several runs are one conversation."""
    return getattr(get_current_trace(), "group_id", None)


def _gate_of(tool: FunctionTool) -> _Gate | None:
    owner = getattr(tool.on_invoke_tool, "__self__", None)
    return owner if isinstance(owner, _Gate) else None


def _key(guarded_call: GuardedCall) -> _Key:
    return guarded_call.clearance.calls.plan_id, guarded_call.clearance.call_id


def _parsed(arguments: str) -> dict[str, Any] | None:
    try:
        return {**json.loads(arguments.strip() or "{}")}
    except (ValueError, TypeError):
        return None


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _with_note(output: Any, note: str) -> Any:
    parts = list(output) if isinstance(output, list | tuple) else [output]
    if note and parts and all(isinstance(part, _STRUCTURED) for part in parts):
        return [*parts, ToolOutputText(text=note)]
    return f"{output}\n\n{note}" if note else output
