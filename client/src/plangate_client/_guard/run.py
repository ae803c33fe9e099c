"""A run: the stretch of an agent's work whose guarded calls share a plan."""

import os
import secrets
from collections import Counter
from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from types import TracebackType
from typing import Any, Self, get_args

from plangate_client._attempt import logger
from plangate_client._client import Client
from plangate_client._feedback import FeedbackQueue
from plangate_client._guard.call import Call
from plangate_client._guard.outcomes import is_pause
from plangate_client._loop import block_on, start, wait_on
from plangate_client._messages import ContentIds, Outbox
from plangate_client.errors import PlangateError
from plangate_client.models import Feedback, Gate, Message, Role

current_run: ContextVar["Run | None"] = ContextVar("run", default=None)


class RunCalls:
    """What this process knows of a run's calls or, with no `plan_id`, of those outside any run."""

    def __init__(self, client: Client, plan_id: str | None, goal: str | None, *, resumable: bool) -> None:
        self.client, self.plan_id, self.goal, self.resumable = client._async, plan_id, goal, resumable
        self.were_asked = False
        self.feedback, self.outbox = FeedbackQueue(), Outbox()
        self.on_behalf_of: str | None = None
        self.left_waiting: dict[str, str] = {}  # the calls that were left waiting: each one's name, by its id
        self.paused: set[str] = set()  # the names of those whose function paused the agent
        self._counts = Counter[str]()

    def new_id(self, call: Call) -> str:
        """In a run the ids are counted, so that a restarted agent comes upon its own again."""
        if self.plan_id is None:
            return secrets.token_hex(16)
        self._counts[call.name] += 1
        return f"{call.name}-{self._counts[call.name]}"

    async def begin(self) -> None:
        """Make the run's plan, for what needs one before any call has."""
        if not self.were_asked:
            try:
                await self.client.submit({"plan_id": self.plan_id, "goal": self.goal, "open": True, "steps": []})
            except PlangateError as error:
                if error.code != "plan_id_taken":  # as it is after a restart
                    raise
            self.were_asked = True
            if self.plan_id and self.on_behalf_of:
                await self.client.add_messages(self.plan_id, [], on_behalf_of=self.on_behalf_of)
            await self.send_messages()

    async def send_messages(self) -> None:
        """Until the run has a plan, they wait for its first call. Those that do not arrive go with the next request."""
        try:
            if self.plan_id and self.were_asked:
                with self.outbox.sending() as messages:
                    if messages:
                        await self.client.add_messages(self.plan_id, messages, on_behalf_of=self.on_behalf_of)
        except PlangateError as error:
            logger.warning("Plangate did not take the messages of %s: %s", self.plan_id, error)

    async def end(self, error: BaseException | None, result: Any = None) -> None:
        """Close the plan, or cancel it if it cannot finish. One that a restart can go on with is left open."""
        await self.send_messages()
        interrupted = error is not None and (not isinstance(error, Exception) or is_pause(error))
        is_needed = self.were_asked or (result is not None and error is None)
        if not (self.plan_id and is_needed) or (self.resumable and (interrupted or self.left_waiting or self.paused)):
            return
        try:
            await self.begin()  # a result needs a run to carry it
            plan = await self.client.plan(self.plan_id)
            untried = {step.state for step in plan.steps if not step.attempts}
            waiting = untried & {"pending", "waiting_approval", "ready"}
            if plan.has_ended or not plan.open or (waiting and self.resumable):
                return
            if waiting:
                await self.client.cancel(self.plan_id, "The run ended while a call was waiting.")
            elif error and not any(step.state in ("in_doubt", "waiting", "running") for step in plan.steps):
                await self.client.cancel(self.plan_id, f"The run ended with {type(error).__name__}.")
            else:
                await self.client.close_plan(self.plan_id, result=result)
        except PlangateError as failure:  # it must not hide what the run did or raised
            logger.warning("The plan %s could not be closed: %s", self.plan_id, failure)


class Run:
    """Use it in `with` or `async with`. Given the same `plan_id`, a restarted agent picks up the same gates.

    With a sub-agent's client, set `result` before it ends. That becomes the output of the delegated step.
    """

    def __init__(
        self, goal: str, *, plan_id: str | None = None, client: Client | None = None, on_behalf_of: str | None = None
    ) -> None:
        self.plan_id = plan_id or f"run-{secrets.token_hex(6)}"
        self.result: Any = None
        self._calls = RunCalls(client or default_client(), self.plan_id, goal, resumable=plan_id is not None)
        self._calls.on_behalf_of = on_behalf_of
        self._ids, self._is_entered = ContentIds(), False

    def add_message(self, role: Role, text: str, *, id: str | None = None) -> None:
        """Add to the conversation that reviewers see. Give the role `user` only to what a person wrote."""
        if role not in get_args(Role):
            raise ValueError(f"A message's role is user, assistant or other, and not '{role}'.")
        self._calls.outbox.add([Message(id, role, text) if id else self._ids.message(role, text)])
        if self._is_entered:  # so the block's end waits for it
            start(self._calls.send_messages())
        else:
            block_on(self._calls.send_messages())

    def take_feedback(self) -> list[Feedback]:
        """What people have said, as far as the run's calls have brought it. Each piece is given once."""
        return self._calls.feedback.take()

    def ask_for_allowance(
        self,
        tool: str,
        args: Mapping[str, Mapping[str, Any]],
        *,
        max_calls: int,
        expires: float | str,
        max_total: Mapping[str, float] | None = None,
        why: str = "",
        standing: bool = False,
    ) -> Gate:
        """As the client's, for this run, which may have made no call yet."""
        client = self._calls.client
        block_on(self._calls.begin())
        limits: dict[str, Any] = {"max_calls": max_calls, "expires": expires, "max_total": max_total}
        return block_on(client.ask_for_allowance(self.plan_id, tool, args, why=why, standing=standing, **limits))

    def __enter__(self) -> Self:
        self._outer, self._is_entered = current_run.set(self), True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._leave()
        block_on(self._calls.end(error, self.result))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._leave()
        await wait_on(self._calls.end(error, self.result))

    def _leave(self) -> None:
        current_run.reset(self._outer)
        self._is_entered = False


def calls_of(run: Run | None) -> RunCalls:
    return run._calls if run else _lone_calls(default_client())


def default_client() -> Client:
    return _client_for(os.environ.get("PLANGATE_URL"), os.environ.get("PLANGATE_TOKEN"), os.getpid())


@lru_cache(8)
def _client_for(url: str | None, token: str | None, process: int) -> Client:
    return Client(url, token)


@lru_cache(8)
def _lone_calls(client: Client) -> RunCalls:
    return RunCalls(client, None, None, resumable=False)
