"""`Agent(model, capabilities=[Plangate()])`"""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

from pydantic_ai import ApprovalRequired, RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelRequest, ModelResponse, TextContent, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from plangate_client._guard.arguments import Argument
from plangate_client._guard.guarded_call import GuardedCall
from plangate_client._guard.outcomes import Outcome, of_returned
from plangate_client._hints import hint_of
from plangate_client._typed import matches
from plangate_client.adapters._common import (
    Edit,
    Options,
    Settings,
    note_for,
    pause_details,
    reply_for,
    role_of_prompts,
    unguarded_tool,
    with_ids,
)
from plangate_client.errors import NotJson, PlangateError, WaitTimeout
from plangate_client.models import Role

_OUTPUT_TOOL = "final_result"  # how the default names of output tools begin


class Plangate(AbstractCapability[Any]):
    def __init__(self, **options: Unpack[Options]) -> None:
        self._settings = Settings(**options)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that nothing changes a call after it was cleared

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self._settings)


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    settings: Settings

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if self.settings.excludes(name):
            with unguarded_tool():
                return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        try:
            arguments = {key: Argument(key, value) for key, value in tool_args.items()}
        except NotJson as error:
            return reply_for(error)[0]
        shown = {key: argument.shown for key, argument in arguments.items()}
        hint = hint_of(tool.tool_def.description, tool.tool_def.parameters_json_schema)
        guarded_call = self._guarded_call(name, shown, ctx, hint)
        edit = Edit(shown, tool.tool_def.parameters_json_schema.get("properties", ()))

        def bind(cleared: dict[str, Any]) -> Callable[[], Awaitable[Any]]:
            edited = edit.apply(cleared)
            if not edit.note:
                return partial(make, {key: argument.cleared_as(edited[key]) for key, argument in arguments.items()})
            args = tool.args_validator.validate_json(json.dumps(edited), by_name=True, context=ctx.validation_context)
            if not matches(edited, args):
                raise ValueError("the tool would read them as other values")
            return partial(make, args)

        async def make(args: dict[str, Any]) -> Any:
            if edit.note and (check := tool.args_validator_func) and inspect.isawaitable(checked := check(ctx, **args)):
                await checked
            return await self.wrapped.call_tool(name, args, ctx, tool)

        try:
            return _with_note(await guarded_call.amake(bind, _outcome_of), note_for(guarded_call, edit))
        except PlangateError as error:
            if guarded_call.has_started:
                raise
            if isinstance(error, WaitTimeout):
                raise ApprovalRequired(pause_details(error)) from None
            return reply_for(error)[0]

    def _guarded_call(self, name: str, args: dict[str, Any], ctx: RunContext[Any], hint: dict[str, Any]) -> GuardedCall:
        # Some models number their calls afresh in each turn.
        turn = next((each.timestamp.timestamp() for each in reversed(ctx.messages) if type(each) is ModelResponse), "")
        messages = with_ids(_conversation(ctx))
        return self.settings.guarded_call(
            name, args, f"{ctx.tool_call_id} {turn}", ctx, ctx.conversation_id, messages, hint
        )


def _conversation(ctx: RunContext[Any]) -> Iterator[tuple[Role, str]]:
    """What a tool gives as `ToolReturn.content`, or enqueues, is a user's prompt to the framework. It is left out."""
    last: ModelResponse | None = None
    for message in ctx.messages:
        if isinstance(message, ModelResponse):
            last = message
            yield "assistant", message.text or ""
            continue
        for part in message.parts:
            if type(part) is UserPromptPart and (part.content == ctx.prompt or _begins_run(message, last)):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (item.content if isinstance(item, TextContent) else item for item in items)
                yield role_of_prompts(), "\n".join(text for text in texts if isinstance(text, str))


def _begins_run(request: ModelRequest, last: ModelResponse | None) -> bool:
    if last is None:
        return True
    calls_tools = any(not call.tool_name.startswith(_OUTPUT_TOOL) for call in last.tool_calls)
    return not calls_tools and (last.run_id is None or last.run_id != request.run_id)


def _outcome_of(returned: Any) -> Outcome:
    return of_returned(returned.return_value if isinstance(returned, ToolReturn) else returned)


def _with_note(returned: Any, note: str) -> Any:
    if not note:
        return returned
    if isinstance(returned, ToolReturn):
        return replace(returned, return_value=[returned.return_value, note])
    return f"{returned}\n\n{note}" if isinstance(returned, str) else [returned, note]
