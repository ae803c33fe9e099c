"""What the adapters share: their options, and what a model is told."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypedDict

from plangate_client._attempt import is_in_tool
from plangate_client._client import Client
from plangate_client._feedback import with_feedback
from plangate_client._guard.call import Call
from plangate_client._guard.clearance import Clearance, MadeElsewhere
from plangate_client._guard.guarded_call import GuardedCall
from plangate_client._guard.outcomes import is_placeholder
from plangate_client._guard.run import RunCalls, current_run, default_client
from plangate_client._json import in_order_of, same
from plangate_client._messages import ContentIds, Outbox
from plangate_client.errors import NotJson, PlangateError, Refused, WaitTimeout
from plangate_client.models import CallDone, Message, Role

# An agent is not paused for what passes by itself, such as a look-up or a call that Plangate makes.
_GRACE_SECONDS = 5
_REMEMBERED_RUNS = 1000  # the messages of any other are sent again, and the server skips them

_in_unguarded_tool = ContextVar("in_unguarded_tool", default=False)


class Options(TypedDict, total=False):
    wait: float | None
    timeout: float | None
    exclude: Collection[str]
    plan_id: str | Callable[[Any], str] | None
    client: Client | None
    on_behalf_of: str | Callable[[Any], str | None] | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    wait: float | None = None
    timeout: float | None = None
    exclude: Collection[str] = ()
    plan_id: str | Callable[[Any], str] | None = None
    client: Client | None = None
    on_behalf_of: str | Callable[[Any], str | None] | None = None

    def excludes(self, name: str) -> bool:
        return name in ([self.exclude] if isinstance(self.exclude, str) else self.exclude)

    def guarded_call(
        self,
        tool: str,
        args: dict[str, Any],
        id: str,
        context: Any,
        conversation: str | None,
        messages: list[Message],
        hint: dict[str, Any] | None,
    ) -> GuardedCall:
        """The run is the one that `plan_id` names, or the current one, or else that of the conversation."""
        plan_id = self.plan_id(context) if callable(self.plan_id) else self.plan_id
        if not plan_id and (run := current_run.get()):
            calls = run._calls
        else:
            plan_id = plan_id or (conversation and f"run-{hashlib.sha256(conversation.encode()).hexdigest()[:16]}")
            goal = next((message.text for message in messages if message.role != "assistant"), "")
            client = self.client or default_client()
            calls = RunCalls(client, plan_id, goal[:200] or None, resumable=True)
            if plan_id:
                calls.outbox = self._outboxes(client, plan_id)
        calls.outbox.add(messages)
        person = self.on_behalf_of(context) if callable(self.on_behalf_of) else self.on_behalf_of
        call = Call(tool, args, timeout=self.timeout, on_behalf_of=person, hint=hint)
        # With the call's name in its id, arguments that the framework changes on resuming are asked about afresh.
        return GuardedCall(Clearance(calls, call, f"{id} {call.name}", self.wait, _GRACE_SECONDS))

    @cached_property
    def _outboxes(self) -> Callable[[Client, str], Outbox]:
        return lru_cache(_REMEMBERED_RUNS)(lambda client, plan_id: Outbox())


@contextmanager
def unguarded_tool() -> Iterator[None]:
    token = _in_unguarded_tool.set(True)
    try:
        yield
    finally:
        _in_unguarded_tool.reset(token)


def role_of_prompts() -> Role:
    """An agent that runs inside a tool is prompted by a model, whatever its framework calls the message."""
    return "other" if is_in_tool() or _in_unguarded_tool.get() else "user"


def with_ids(said: Iterable[tuple[Role, str]]) -> list[Message]:
    ids = ContentIds()
    return [ids.message(role, text) for role, text in said]


class Edit:
    """The difference between the arguments that were asked about and those that were cleared."""

    def __init__(self, asked: dict[str, Any], parameters: Collection[str]) -> None:
        self._asked, self._parameters = asked, parameters
        self.note = ""  # for the model, which would otherwise report what it asked for

    def apply(self, cleared: dict[str, Any]) -> dict[str, Any]:
        if same(cleared, self._asked):
            return self._asked
        if unknown := cleared.keys() - self._asked.keys() - set(self._parameters):
            raise ValueError(f"it has no parameter '{unknown.pop()}'")
        edited: dict[str, Any] = in_order_of(self._asked, cleared)
        self.note = (
            f"The arguments were changed in review. The call was made with {json.dumps(edited, ensure_ascii=False)}"
        )
        return edited


def note_for(guarded_call: GuardedCall, edit: Edit) -> str:
    """What the model reads after the result of a call."""
    return with_feedback(edit.note, guarded_call.clearance.feedback)


def reply_for(error: PlangateError) -> tuple[Any, bool]:
    """What the model gets for a call that was not made here, and whether that is a success. Raises any other error."""
    output, succeeded = _bare_reply_for(error)
    if isinstance(error, MadeElsewhere) and error.answer and error.answer.feedback:
        output = with_feedback(as_text(output), error.answer.feedback)
    return output, succeeded


def _bare_reply_for(error: PlangateError) -> tuple[Any, bool]:
    match error:
        case Refused() | NotJson():
            return f"The call was not made. {error}", False
        case MadeElsewhere(answer=CallDone(failure=None) as done) if is_placeholder(done.output):
            return "The call was made earlier, and its result was not stored. Do not make it again.", False
        case MadeElsewhere(answer=CallDone(failure=None) as done):
            return done.output, True
        case MadeElsewhere(answer=CallDone(failure=failure)) if failure:
            return f"The call was made, and failed. {failure.message}", False
        case MadeElsewhere():
            return "The call was started earlier, and its outcome is not known yet. Do not make it again.", False
    raise error


def pause_details(waiting: WaitTimeout) -> dict[str, Any]:
    return {name: getattr(waiting, name) for name in ("plan_id", "call_id", "gate_id", "gate_url")}


def as_text(output: Any) -> str:
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
