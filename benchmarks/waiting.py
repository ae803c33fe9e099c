"""Many agents in long polls, on one thread, so that they leave the processor to the server."""

import asyncio
import json
import threading
import time

from plangate.server.connection_limit import raise_file_limit

WAIT_SECONDS = 60


class Waiters:
    """One for each plan. It claims the plan's steps and reports that they succeeded."""

    def __init__(self, server, plan_ids, user="agent", arrival_seconds=0):
        self.claimed_at, self.errors = {}, []
        self._port, self._token, self._is_over = server.port, server.tokens[user], threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(plan_ids, arrival_seconds)), daemon=True)

    def __enter__(self):
        raise_file_limit()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()

    async def _run(self, plan_ids, arrival_seconds):
        agents = [
            asyncio.create_task(self._be_agent(id, n / len(plan_ids) * arrival_seconds))
            for n, id in enumerate(plan_ids)
        ]
        await asyncio.to_thread(self._is_over.wait)
        for agent in agents:
            agent.cancel()

    async def _be_agent(self, plan_id, delay):
        await asyncio.sleep(delay)
        writer = None
        try:
            streams = _, writer = await asyncio.open_connection("127.0.0.1", self._port)
            while True:
                if claim := await self._post(streams, "/claims", {"plan_id": plan_id, "wait": WAIT_SECONDS}):
                    self.claimed_at[plan_id] = time.perf_counter()
                    await self._post(streams, f"/attempts/{claim['attempt_id']}/result", {"status": "succeeded"})
        except (AssertionError, OSError, EOFError) as error:
            self.errors.append(error)
        finally:
            if writer:
                writer.close()

    async def _post(self, streams, path, fields):
        (reader, writer), body = streams, json.dumps(fields)
        head = f"POST /api/v1{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}"
        writer.write(f"{head}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().splitlines()
        answer = await reader.readexactly(int(dict(line.split(": ", 1) for line in lines).get("content-length", 0)))
        assert status.split()[1] in ("200", "204"), (status, answer)
        return json.loads(answer or "null")
