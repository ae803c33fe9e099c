"""Many agents in long polls, on one thread, so that they leave the processor to the server.

Each kind of agent is a function that waits for a payment called `name` to be approved, and returns when it is.
"""

import asyncio
import json
import threading
import time
import uuid
from itertools import chain, repeat

from plangate.server.connection_limit import raise_file_limit

WAIT_SECONDS = 60
_GOLDEN_RATIO = 1.618034  # its multiples spread any number of agents evenly over the minute, whenever each arrives


def question(name, run=None):
    return {"plan_id": run or name, "call_id": name, "tool": "pay", "args": {"amount": 5, "to": name}}


async def calls(post, name, waits, run=None):
    while (await post("/calls", {**question(name, run), "wait": next(waits)}))["state"] == "waiting":
        pass


async def claims(post, name, waits):
    """`name` is a plan."""
    while not await post("/claims", {"plan_id": name, "wait": next(waits)}):
        pass


async def hooks(post, name, waits):
    use = {"tool_name": "pay", "tool_input": {"amount": 5, "to": name}, "tool_use_id": name}
    await post("/hooks/claude-code?wait=3600", {"hook_event_name": "PreToolUse", "session_id": name, **use})


class Waiters:
    """An agent for each name, a `pause` apart. With `spread` their first polls differ, so that renewals come evenly."""

    def __init__(self, server, kind, names, user="agent", spread=True, pause=0.005):
        self.answered_at, self.errors, self._kind, self._spread, self._pause = {}, [], kind, spread, pause
        self._port, self._token, self._is_over = server.port, server.tokens[user], threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(names)), daemon=True)
        self._have_arrived = threading.Event()

    def __enter__(self):
        raise_file_limit()
        self._thread.start()
        self._have_arrived.wait()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()

    async def _run(self, names):
        agents = []
        for number, name in enumerate(names):
            agents.append(asyncio.create_task(self._be_agent(name, number * _GOLDEN_RATIO * WAIT_SECONDS)))
            await asyncio.sleep(self._pause)
        self._have_arrived.set()
        await asyncio.to_thread(self._is_over.wait)
        for agent in agents:
            agent.cancel()

    async def _be_agent(self, name, phase):
        first = (phase - time.monotonic()) % WAIT_SECONDS if self._spread else WAIT_SECONDS
        waits, writer = chain([first], repeat(WAIT_SECONDS)), None
        try:
            streams = _, writer = await asyncio.open_connection("127.0.0.1", self._port)
            await self._kind(lambda path, fields: self._post(streams, path, fields), name, waits)
            self.answered_at[name] = time.perf_counter()
        except (AssertionError, OSError, EOFError) as error:
            self.errors.append(error)
        finally:
            if writer:
                writer.close()

    async def _post(self, streams, path, fields):
        (reader, writer), body = streams, json.dumps(fields)
        head = f"POST /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}"
        head += f"\r\nIdempotency-Key: {uuid.uuid4().hex}"  # as the client sends one
        writer.write(f"{head}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().splitlines()
        answer = await reader.readexactly(int(dict(line.split(": ", 1) for line in lines).get("content-length", 0)))
        assert status.split()[1] in ("200", "204"), (status, answer)
        return json.loads(answer or "null")
