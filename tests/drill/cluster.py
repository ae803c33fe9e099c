"""The installation under test, and the harm that the drill does to it."""

import json
import os
import random
import signal
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack

import httpx

from tests.support.server import Server
from tests.support.services import Postgres, Redis, until

REVIEWERS = ["ana", "ben"]
PATIENCE = 180


class Cluster(ExitStack):
    """One embedded server, or two servers and two workers on PostgreSQL and Redis."""

    def __init__(self, home, scaled, without):
        super().__init__()
        self.home, self.scaled, self.without = home, scaled, without
        self.kills, self.upsets, self.server_errors = Counter(), Counter(), []

    def start(self, policy):
        (self.home / "armed").mkdir()
        (self.home / "duplicates").touch()
        database_url = broker_url = None
        if self.scaled:
            self.postgres = Postgres()
            self.callback(self.postgres.remove)
            self.redis = Redis()
            self.callback(self.redis.crash)
            database_url, broker_url = self.postgres.new_database(), self.redis.url
        self.first = first = Server(self.home, database_url, {"DRILL_WITHOUT": self.without or ""}, broker_url)
        first.with_tables()
        first.program = [sys.executable, "-m", "tests.drill.launcher"]
        first.tokens["admin"] = first.cli("user", "add", "admin", "--role", "admin", "--token").stdout.strip()
        first.apply_policy(**policy)
        self.servers = [first, first.twin()] if self.scaled else [first]
        for server in self.servers:
            self.callback(server.kill)
            server.start()
        for name, role in {"agent": "agent", **dict.fromkeys(REVIEWERS, "reviewer")}.items():
            first.tokens[name] = self.ask("admin", "POST", "/users", {"name": name, "role": role}).json()["token"]

    def ask(self, who, method, path, body=None):
        """Send a request, to any server, until one answers it."""
        headers, deadline = {"Idempotency-Key": uuid.uuid4().hex}, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                response = random.choice(self.servers).send(who, method, path, body, headers)
            except httpx.TransportError:
                pass
            else:
                if response.status_code == 500:
                    self.server_errors.append(f"{method} {path} answered 500: {json.dumps(body)}")
                elif response.status_code not in (429, 503):
                    return response
            time.sleep(0.2)
        raise TimeoutError(f"No server answered {method} {path} in {PATIENCE} s")

    def items(self, path):
        found, after = [], 0
        while after is not None:
            page = self.ask("admin", "GET", f"{path}{'&' if '?' in path else '?'}limit=1000&after={after}").json()
            found, after = found + page["items"], page["next"]
        return found

    def kill_at(self, point):
        (self.home / "armed" / point).touch()
        until(self._dead, PATIENCE)
        self._restart(point)

    def kill_any(self, luck):
        process = luck.choice(self._processes())
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self._restart(f"random {'worker' if 'worker' in process.args else 'server'}")

    def restart_postgres(self, luck):
        self.postgres.crash()
        time.sleep(luck.choice([0, 1, 10]))  # the last outlasts every lease
        self.postgres.start()

    def restart_redis(self, luck):
        self.redis.crash()
        time.sleep(luck.uniform(0, 2))
        self.redis.start()

    def empty_redis(self, luck):
        """Again and again, because a message is there for only a moment."""
        for _ in range(100):
            self.redis.client.flushall()
            time.sleep(0.01)

    def faults_in_logs(self):
        faults = [f"The log has {count} tracebacks" for count in [self.first.log.count("Traceback")] if count]
        if self.scaled and "deadlock detected" in (self.postgres.folder / "log").read_text():
            faults.append("PostgreSQL found a deadlock")
        return faults + [f"{process.args} ended by itself" for process in self._dead()]

    def _processes(self):
        return [process for server in self.servers for process in (server.process, *server.workers)]

    def _dead(self):
        return [process for process in self._processes() if process.poll() is not None]

    def _restart(self, kind):
        assert [process.returncode for process in self._dead()] == [-signal.SIGKILL], self.first.log[-3000:]
        self.kills[kind] += 1
        for server in self.servers:
            server.start()
