"""The plan that the calls of a run share. All of this runs on the client's own event loop."""

import asyncio
import itertools
from typing import Any

from plangate_client._async_client import AsyncClient
from plangate_client._attempt import LEASE_SECONDS, Attempt, logger
from plangate_client._deadline import Deadline
from plangate_client._guard.call import Call
from plangate_client._guard.progress import UNCLAIMED, Progress
from plangate_client.errors import ApiError, PlangateError, Refused, Unavailable, WaitTimeout
from plangate_client.models import Claim
from plangate_client.results import RetryableError, ToolError, ToolResult, Waiting

# What the server says when the plan changed after it was last read, and how often to read it again.
_OVERTAKEN = {"stale_version", "resolves_required", "unknown_reference", "duplicate_id", "plan_ended"}
_RACES = 5


class OpenPlan:
    def __init__(self, client: AsyncClient, goal: str, plan_id: str, *, may_exist: bool) -> None:
        self.client, self.goal, self.plan_id = client, goal, plan_id
        self._progress = Progress()
        self._may_exist = may_exist
        self._behind = False  # whether something is known to have happened that `_progress` lacks
        self._adding = asyncio.Lock()
        self._awaited: set[str] = set()  # steps that a call in this process waits for
        self._settled: set[str] = set()  # steps whose call has been claimed, or told of its refusal

    async def admit(self, call: Call, wait: float | None) -> Attempt:
        """Return once the call may be made. Anything else raises."""
        deadline = Deadline(wait)
        step_id = await self._step_for(call, deadline)
        try:
            claim = await self._claim(step_id, deadline)
        except Refused:
            self._settled.add(step_id)
            raise
        finally:
            self._awaited.discard(step_id)
        self._settled.add(step_id)
        if (claim.plan_id, claim.step_id, claim.tool) != (self.plan_id, step_id, call.tool):
            raise Unavailable("bad_answer", f"The claim that came back is not for {step_id}.")
        return Attempt(self.client, claim, LEASE_SECONDS)

    async def finish(self, attempt: Attempt, result: ToolResult | ToolError) -> None:
        if isinstance(result, Waiting):  # it would leave a step that nobody comes back to
            result = RetryableError(str(result), code=result.code)
        if await attempt.finish(result) != "succeeded":
            self._behind = True

    async def end(self, error: BaseException | None, *, resumable: bool) -> None:
        """Close the plan, or cancel it if it cannot finish. One that a restart can go on with is left open."""
        async with self._adding:
            if not self._progress.latest_version:
                return
            await self._catch_up()
            progress = self._progress
            waiting = progress.steps_in(UNCLAIMED)
            interrupted = error is not None and not isinstance(error, Exception)
            if progress.ending or (resumable and (waiting or interrupted)):
                return
            if waiting:
                await self.client.cancel(self.plan_id, "The run ended while a call was waiting.")
            elif error and not progress.steps_in({"in_doubt", "waiting", "running"}):
                await self.client.cancel(self.plan_id, f"The run ended with {type(error).__name__}.")
            else:
                plan = await self.client.close_plan(self.plan_id, drop_failed=True)
                if plan.state == "needs_replan" and progress.from_reviews.issuperset(t.id for t in plan.triggers):
                    await self.client.cancel(self.plan_id, "The run ended after its last call was refused in review.")

    async def _step_for(self, call: Call, deadline: Deadline) -> str:
        while True:
            async with self._adding:
                if self._may_exist:
                    await self._resume()
                # A new version would take the place of one in review, and void its gate.
                if not any(self._progress.states.get(id) == "proposed" for id in self._awaited):
                    step_id = await self._find_or_add(call)
                    self._awaited.add(step_id)
                    return step_id
            await self._poll(deadline)

    async def _resume(self) -> None:
        try:
            plan = await self.client.plan(self.plan_id)
        except ApiError as error:
            if error.status != 404:
                raise
        else:
            if not plan.open or plan.has_ended:
                raise Refused("plan_ended", f"The plan '{self.plan_id}' takes no more calls. Use another id.")
            await self._catch_up()
        self._may_exist = False

    async def _find_or_add(self, call: Call) -> str:
        for race in itertools.count():
            if self._behind:
                await self._catch_up()
            ids = (f"{call.name}-{number}" for number in itertools.count(1))
            step_id = next(id for id in ids if id not in self._awaited and not self._is_spent(id))
            try:
                if step_id not in self._progress.states:
                    await self._add(call.as_step(step_id))
                break
            except ApiError as error:
                if error.code in _OVERTAKEN and race < _RACES:
                    self._behind = True
                elif error.problems:
                    raise Refused(error.code, error.message, error.problems) from None
                else:
                    raise
            except (Unavailable, asyncio.CancelledError):
                self._may_exist = True  # the step may have been added all the same
                raise
        return step_id

    def _is_spent(self, step_id: str) -> bool:
        """A step that was left waiting, or refused while nobody waited, is taken up by the same call again."""
        progress = self._progress
        return step_id in self._settled or step_id in progress.started or progress.states.get(step_id) == "gone"

    async def _add(self, step: dict[str, Any]) -> None:
        progress = self._progress
        if progress.ending:
            raise Refused("plan_ended", f"The plan has ended: {progress.ending}.")
        document = {"plan_id": self.plan_id, "goal": self.goal, "open": True, "steps": [step]}
        if progress.latest_version:
            failed = progress.steps_in({"failed"})
            drops: list[dict[str, Any]] = [{"op": "cancel", "id": id} for id in sorted(failed)]
            proposed = await self.client.replan(
                self.plan_id,
                base_version=progress.version or progress.latest_version,
                why=f"The agent calls {step['tool']}.",
                resolves=self._resolvable(failed),
                patch=[*drops, {"op": "insert", "step": step}] if progress.version else None,
                plan=None if progress.version else document,
            )
            number, published = proposed.version, proposed.state == "published"
            self._behind |= bool(failed or progress.triggers)
        else:
            plan = await self.client.submit(document)
            number, published = plan.latest_version, plan.version is not None
        progress.latest_version = max(progress.latest_version, number)
        if published:
            progress.version = max(progress.version, number)
            progress.states.setdefault(step["id"], "pending")
        else:
            await self._catch_up()

    def _resolvable(self, failed: set[str]) -> list[int]:
        """The open triggers, all of which must be about calls that failed or were refused."""
        for trigger in self._progress.triggers.values():
            about_failed = trigger.steps and failed.issuperset(trigger.steps)
            if not (about_failed or trigger.id in self._progress.from_reviews):
                raise Refused(trigger.reason, f"The plan must be replanned first: {trigger.evidence}")
        return list(self._progress.triggers)

    async def _claim(self, step_id: str, deadline: Deadline) -> Claim:
        if claim := await self.client.claim(self.plan_id, step_id, lease=LEASE_SECONDS):
            return claim
        await self._catch_up()
        if self._state(step_id) in ("proposed", "waiting_approval"):
            for gate in await self.client.gates(self.plan_id, "open"):
                if gate.step_id in (step_id, None):
                    logger.warning("Waiting for a person: %s", gate.url)
        while True:
            if self._state(step_id) != "ready":
                await self._poll(deadline)
                continue
            # A ready step may wait for a slot that another plan holds, which no event of this plan announces.
            wait = min(deadline.next_poll(), 2)
            if claim := await self.client.claim(self.plan_id, step_id, wait=wait, lease=LEASE_SECONDS):
                return claim
            _require_time(deadline)
            await self._catch_up()

    def _state(self, step_id: str) -> str:
        """The state of a step that may still be claimed here. Raises if it may not."""
        progress = self._progress
        state = progress.states.get(step_id, "gone")
        if state in UNCLAIMED:
            return state
        if step_id in progress.started:
            message = f"Plangate or another process has made the call {step_id}, so it was not made here."
            raise PlangateError("claimed_elsewhere", message)
        if failure := progress.failures.get(step_id):
            raise Refused(failure.code, failure.message)
        raise Refused("cancelled", "The call was cancelled, or taken out of its plan.")

    async def _poll(self, deadline: Deadline) -> None:
        _require_time(deadline)
        try:
            await self._catch_up(deadline.next_poll())
        except Unavailable as error:  # a gate outlives a restart of the server, and so does the wait
            logger.warning("%s. Still waiting.", error)
            await asyncio.sleep(min(deadline.next_poll(), 1))

    async def _catch_up(self, wait: float = 0) -> None:
        self._progress.apply(await self.client.events(self.plan_id, self._progress.seq, wait=wait))
        if not wait:
            self._behind = False


def _require_time(deadline: Deadline) -> None:
    if deadline.has_passed:
        raise WaitTimeout("timeout", f"The call was not cleared within {deadline.seconds:g} s, so it was not made.")
