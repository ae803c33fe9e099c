"""The conversation of an OpenAI agent. A tool's context has the run's input, and not what the model said since."""

from collections.abc import Iterator
from typing import Any

from agents import AgentHooks, ModelResponse, RunContextWrapper, get_conversation_history_wrappers

from plangate_client.adapters._common import role_of_prompts, with_ids
from plangate_client.models import Message, Role

_REPLIES = "plangate:replies"
_OTHER_HOOKS = [name for name in dir(AgentHooks) if name.startswith("on_") and name != "on_llm_end"]


class KeepingReplies(AgentHooks[Any]):
    """An agent has one set of hooks, so this stands in for its `own`."""

    def __init__(self, own: AgentHooks[Any]) -> None:
        self._own = own
        vars(self).update({name: getattr(own, name) for name in _OTHER_HOOKS})

    def __getattr__(self, name: str) -> Any:
        return getattr(super().__getattribute__("_own"), name)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse) -> None:
        _replies(context).extend(item.model_dump() for item in response.output if item.type == "message")
        await self._own.on_llm_end(context, agent, response)


def conversation_of(context: RunContextWrapper[Any]) -> list[Message]:
    return with_ids(_said([*context.turn_input, *_replies(context)]))


def _replies(context: RunContextWrapper[Any]) -> list[Any]:
    """They are kept on the `usage`, which is the one object that all the contexts of a run share."""
    replies: list[Any] = vars(context.usage).setdefault(_REPLIES, [])
    return replies


def _said(items: list[Any]) -> Iterator[tuple[Role, str]]:
    history = get_conversation_history_wrappers()[0]  # a handoff can fold all that came before, results too, into one
    for item in items:
        if item.get("role") in ("user", "assistant"):
            content = item.get("content") or ""
            text = (
                content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
            )
            if item["role"] == "user":
                yield role_of_prompts(), text
            elif history not in text:
                yield "assistant", text
