"""The agent's side of the HTTP API. `AsyncClient` adds a worker loop, which is built on these calls."""

import time
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

from plangate_client._deadline import Deadline
from plangate_client._hints import fitting
from plangate_client._json import encode, sanitized
from plangate_client._messages import with_messages
from plangate_client.errors import DelegationEnded, PlangateError, Unavailable, WaitTimeout
from plangate_client.models import (
    ENDED,
    CallAnswer,
    CallCleared,
    Claim,
    Cost,
    Event,
    Gate,
    Heartbeat,
    Message,
    MessageCount,
    Page,
    Plan,
    Proposed,
    Report,
    Reported,
    Tool,
    Trigger,
    Version,
)
from plangate_client.results import RetryableError, ToolError, ToolResult

T = TypeVar("T")
Document = Mapping[str, Any] | str | bytes


class Api:
    def __init__(self, url: str | None = None, token: str | None = None, *, retry_for: float = 10) -> None:
        # Importing httpx takes longer than all the rest, and a module that only defines its tools does not need it.
        from plangate_client._connection import Connection

        self._connection = Connection(url, token, retry_for)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._connection.close()

    def sub_agent(self, claim: Claim) -> Self:
        """A client with the token of a delegated step's claim. It can submit and run one plan, or one run of calls."""
        if claim.token is None:
            raise ValueError(f"The step {claim.step_id} is not delegated, so its claim has no token.")
        return type(self)(self._connection.url, claim.token, retry_for=self._connection.retry_for)

    async def tools(self) -> list[Tool]:
        """The tools that this agent may use."""
        return await self._all("/tools", Page[Tool])

    async def validate(self, document: Document) -> Report:
        """Find the problems in a plan, given as a mapping or as JSON or YAML text. Nothing is stored."""
        return await self._post_document("/validate", document, Report)

    async def submit(self, document: Document) -> Plan:
        """Submit a plan. An invalid one raises ApiError with its problems."""
        return await self._post_document("/plans", document, Plan)

    async def plan(self, plan_id: str) -> Plan:
        return await self._connection.get(_path(plan_id), Plan)

    async def plans(self, state: str | None = None, *, prefix: str | None = None) -> list[Plan]:
        """The agent's plans, or those in this `state` whose ids begin with `prefix`."""
        return await self._all("/plans", Page[Plan], state=state, prefix=prefix)

    async def version(self, plan_id: str, number: int) -> Version:
        """A version's document, and what reviewers said about it."""
        return await self._connection.get(f"{_path(plan_id)}/versions/{number:d}", Version)

    async def gates(self, plan_id: str, state: str | None = None) -> list[Gate]:
        return await self._all("/gates", Page[Gate], plan=plan_id, state=state)

    async def messages(self, plan_id: str) -> list[Message]:
        """The plan's conversation, as it is stored."""
        return await self._all(f"{_path(plan_id)}/messages", Page[Message])

    async def add_messages(self, plan_id: str, messages: Sequence[Message], *, on_behalf_of: str | None = None) -> int:
        """Add to the plan's conversation. A stored id is skipped. Returns how many messages the plan then has."""
        body = with_messages({}, messages, on_behalf_of)
        return (await self._post(f"{_path(plan_id)}/messages", body, MessageCount)).count

    async def ask_for_allowance(
        self,
        plan_id: str,
        tool: str,
        args: Mapping[str, Mapping[str, Any]],
        *,
        max_calls: int,
        expires: float | str,
        max_total: Mapping[str, float] | None = None,
        why: str = "",
        standing: bool = False,
    ) -> Gate:
        """Ask people to approve, at once, the calls that are inside the bounds in `args`. It does not wait."""
        limits = {"max_calls": max_calls, "max_total": dict(max_total or {}), "expires": expires, "standing": standing}
        terms = {"tool": tool, "args": {name: dict(bound) for name, bound in args.items()}, "why": sanitized(why)}
        return await self._post(f"{_path(plan_id)}/allowances", terms | limits, Gate)

    async def allowances(self, plan_id: str) -> list[Gate]:
        """The gates of the plan's allowances. Each has what is used and left as its `allowance`."""
        return await self._all(f"{_path(plan_id)}/allowances", Page[Gate])

    async def events(self, plan_id: str, after: int = 0, *, wait: float = 0) -> list[Event]:
        """Every event after the one numbered `after`. If there is none, this waits up to `wait` seconds for one."""
        return await self._all(f"{_path(plan_id)}/events", Page[Event], after=after, wait=wait)

    async def follow(self, plan_id: str, after: int = 0) -> AsyncGenerator[Event, None]:
        """The plan's events as they happen, until it has ended."""
        ended = (await self.plan(plan_id)).has_ended
        while True:
            for event in await self.events(plan_id, after, wait=0 if ended else Deadline(None).next_poll()):
                after, ended = event.seq, ended or event.type in {f"plan.{state}" for state in ENDED}
                yield event
            if ended:
                return

    async def wait(self, plan_id: str, *, until: Collection[str] = (), timeout: float | None = None) -> Plan:
        """Wait until the plan has ended, needs a new version from its agent, or is in one of the states `until`.

        A sub-agent can no longer read its plan once that has ended, and gets only its `plan_id` and `state`.
        """
        try:
            return await self._wait(plan_id, until, timeout)
        except DelegationEnded as ended:
            return ended_plan(ended)

    async def _wait(self, plan_id: str, until: Collection[str], timeout: float | None) -> Plan:
        deadline, after = Deadline(timeout), 0
        plan = await self.plan(plan_id)
        while not (plan.has_ended or plan.state in until or await self._needs_agent(plan)):
            if deadline.has_passed:
                raise WaitTimeout("timeout", f"The plan is still {plan.state} after {timeout:g} s: {plan.url}")
            events = await self.events(plan_id, after, wait=deadline.next_poll())
            after = events[-1].seq if events else after
            if any(event.type.startswith(("plan.", "version.")) for event in events):
                plan = await self.plan(plan_id)
        return plan

    async def raise_trigger(
        self, plan_id: str, reason: str, evidence: Any, *, steps: Sequence[str] = (), assumptions: Sequence[str] = ()
    ) -> Trigger:
        """Report a reason to replan. Nothing in its scope starts until a version resolves it."""
        body = encode({"reason": reason, "evidence": sanitized(evidence), "steps": steps, "assumptions": assumptions})
        # The route takes no Idempotency-Key, so a request that may have arrived is not sent again.
        answer = await self._connection.post(f"{_path(plan_id)}/triggers", body, repeatable=False)
        return self._connection.read(answer, Trigger)

    async def replan(
        self,
        plan_id: str,
        *,
        base_version: int,
        why: str,
        resolves: Sequence[int] = (),
        patch: Sequence[Mapping[str, Any]] | None = None,
        plan: Mapping[str, Any] | None = None,
    ) -> Proposed:
        """Propose a version, as a `patch` to `base_version` or as a whole `plan`."""
        body = {"base_version": base_version, "why": why, "resolves": resolves, "patch": patch, "plan": plan}
        return await self._post(f"{_path(plan_id)}/versions", body, Proposed)

    async def close_plan(self, plan_id: str, reason: str = "", *, result: Any = None) -> Plan:
        """Say that no more steps will follow. A sub-agent's `result` becomes the output of the step that delegated."""
        body = {"reason": sanitized(reason)} | ({} if result is None else {"result": result})
        return await self._post(f"{_path(plan_id)}/close", body, Plan)

    async def cancel(self, plan_id: str, reason: str = "") -> Plan:
        return await self._post(f"{_path(plan_id)}/cancel", {"reason": sanitized(reason)}, Plan)

    async def claim(
        self,
        plan_id: str | None = None,
        step_id: str | None = None,
        *,
        tools: Sequence[str] | None = None,
        wait: float = 0,
        lease: float | None = None,
        delegated: bool = False,
    ) -> Claim | None:
        """Start a ready step, if there is one within `wait` seconds. With a `lease`, send heartbeats within it.

        `delegated` takes only a step that is delegated to this agent.
        """
        which = {"plan_id": plan_id, "step_id": step_id, "tools": tools} | ({"delegated": True} if delegated else {})
        body = encode(which | {"wait": wait, "lease": lease})
        asked_at = time.monotonic()
        answer = await self._connection.post("/claims", body, wait=wait)
        if answer.status_code == 204:
            return None
        claim = self._connection.read(answer, Claim)
        return None if await self._came_too_late(claim.attempt_id, asked_at, lease) else claim

    async def ask(
        self,
        tool: str,
        args: Mapping[str, Any],
        *,
        call_id: str,
        plan_id: str | None = None,
        goal: str | None = None,
        why: str | None = None,
        wait: float = 0,
        timeout: float | None = None,
        lease: float | None = None,
        take_over: bool = False,
        messages: Sequence[Message] = (),
        on_behalf_of: str | None = None,
        tool_hint: Mapping[str, Any] | None = None,
    ) -> CallAnswer:
        """Ask about one call. Make it only on a CallCleared, with that answer's `args`, and then `report`."""
        call = {"tool": tool, "args": dict(args), "call_id": call_id, "plan_id": plan_id, "take_over": take_over}
        terms = {"goal": sanitized(goal), "why": sanitized(why), "wait": wait, "timeout": timeout, "lease": lease}
        hint = {"tool_hint": fitting(tool_hint)} if tool_hint and tool not in self._described else {}
        asked_at = time.monotonic()
        answer = await self._post_call("/calls", with_messages(call | terms | hint, messages, on_behalf_of), wait)
        self._described.update([tool] if hint else [])
        time_allowed = min(filter(None, [lease, timeout]), default=None)
        if isinstance(answer, CallCleared) and await self._came_too_late(answer.attempt_id, asked_at, time_allowed):
            raise Unavailable("too_late", "The call was cleared, but the answer came too late to be acted on.")
        return answer

    @cached_property
    def _described(self) -> set[str]:
        """The tools whose hints have been sent."""
        return set()

    async def withdraw(self, plan_id: str, call_id: str) -> CallAnswer:
        """Take a waiting call out of the inbox. Of any other, this only says how it stands."""
        return await self._post_call("/calls/withdraw", {"plan_id": plan_id, "call_id": call_id})

    async def heartbeat(self, attempt_id: int) -> bool:
        """Renew an attempt's lease. Returns whether Plangate asks it to stop."""
        return (await self._post(f"/attempts/{attempt_id:d}/heartbeat", {}, Heartbeat)).cancel

    async def report(self, attempt_id: int, result: ToolResult | ToolError) -> Reported:
        return await self._post(f"/attempts/{attempt_id:d}/result", result.as_json(), Reported)

    async def _needs_agent(self, plan: Plan) -> bool:
        """A plan stays in `needs_replan` while the version that answers it is in review."""
        if plan.state != "needs_replan":
            return False
        latest = await self.version(plan.plan_id, plan.latest_version)
        return latest.state != "in_review" and await self.plan(plan.plan_id) == plan  # a review may just have ended

    async def _came_too_late(self, attempt_id: int, asked_at: float, seconds: float | None) -> bool:
        """An answer that was slow, or had to be asked for again, may be about an attempt whose time has run out."""
        if not (seconds and time.monotonic() - asked_at > seconds / 3 and await self.heartbeat(attempt_id)):
            return False
        with suppress(PlangateError):  # the lease ends the attempt if this does not
            await self.report(attempt_id, RetryableError("The claim came too late, and was not acted on."))
        return True

    async def _post_call(self, path: str, body: dict[str, Any], wait: float = 0) -> CallAnswer:
        response = await self._connection.post(path, encode(body), wait=wait)
        answer = self._connection.read(response, cast(type[CallAnswer], CallAnswer))
        if body["plan_id"] not in (None, answer.plan_id):
            raise Unavailable("bad_answer", f"The answer that came back is not about the run {body['plan_id']}.")
        return answer

    async def _post(self, path: str, body: Any, shape: type[T]) -> T:
        return self._connection.read(await self._connection.post(path, encode(body)), shape)

    async def _post_document(self, path: str, document: Document, shape: type[T]) -> T:
        if isinstance(document, Mapping):
            return await self._post(path, dict(document), shape)
        text = document.encode(errors="surrogatepass") if isinstance(document, str) else document
        # With no syntax named, the server tells JSON from YAML by the text.
        return self._connection.read(await self._connection.post(path, text, syntax="octet-stream"), shape)

    async def _all(self, path: str, shape: type[Page[T]], **query: Any) -> list[T]:
        items: list[T] = []
        while True:
            page = await self._connection.get(path, shape, limit=1000, **query)
            items += page.items
            if page.next is None:
                return items
            query["after"] = page.next


def ended_plan(ended: DelegationEnded) -> Plan:
    if not (ended.plan_id and ended.plan_state):
        raise ended
    return Plan(ended.plan_id, "", "", ended.plan_state, False, None, 0, 0, Cost(0, 0, None, False), [], [], [])


def _path(plan_id: str) -> str:
    # A part made only of dots would be read as a step up the path.
    return "/plans/" + (quote(plan_id, safe="") if plan_id.strip(".") else "%2E" * max(len(plan_id), 1))
