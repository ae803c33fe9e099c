"""The agent's side of the HTTP API, for blocking callers."""

from collections.abc import Callable, Coroutine, Iterator
from copy import copy
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from plangate_client._async_client import AsyncClient
from plangate_client._loop import block_on
from plangate_client.models import Claim, Event

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return block_on(method(self._async, *args, **kwargs))

    return call


class Client:
    """The methods of AsyncClient, blocking. Threads may share one."""

    def __init__(self, url: str | None = None, token: str | None = None, *, retry_for: float = 10) -> None:
        self._async = AsyncClient(url, token, retry_for=retry_for)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.aclose)
    tools = _blocking(AsyncClient.tools)
    validate = _blocking(AsyncClient.validate)
    submit = _blocking(AsyncClient.submit)
    plan = _blocking(AsyncClient.plan)
    plans = _blocking(AsyncClient.plans)
    version = _blocking(AsyncClient.version)
    gates = _blocking(AsyncClient.gates)
    messages = _blocking(AsyncClient.messages)
    add_messages = _blocking(AsyncClient.add_messages)
    ask_for_allowance = _blocking(AsyncClient.ask_for_allowance)
    allowances = _blocking(AsyncClient.allowances)
    events = _blocking(AsyncClient.events)
    wait = _blocking(AsyncClient.wait)
    raise_trigger = _blocking(AsyncClient.raise_trigger)
    replan = _blocking(AsyncClient.replan)
    close_plan = _blocking(AsyncClient.close_plan)
    cancel = _blocking(AsyncClient.cancel)
    claim = _blocking(AsyncClient.claim)
    ask = _blocking(AsyncClient.ask)
    withdraw = _blocking(AsyncClient.withdraw)
    heartbeat = _blocking(AsyncClient.heartbeat)
    report = _blocking(AsyncClient.report)
    work = _blocking(AsyncClient.work)

    def sub_agent(self, claim: Claim) -> Self:
        """A client with the token of a delegated step's claim. It can submit and run one plan, or one run of calls."""
        client = copy(self)
        client._async = self._async.sub_agent(claim)
        return client

    def follow(self, plan_id: str, after: int = 0) -> Iterator[Event]:
        """The plan's events as they happen, until it has ended."""
        events = self._async.follow(plan_id, after)

        async def next_event() -> Event | None:
            return await anext(events, None)

        while event := block_on(next_event()):
            yield event
