"""A real `plangate serve`, in a process and a data folder of its own, with two workers if it has a broker."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support import forks
from tests.support.api import PASSWORD, USERS, Api, policy_text
from tests.support.databases import ROOT, SQLITE_FILE, inherited_environment, sqlite_template
from tests.support.services import free_port, until

PLANGATE = forks.PLANGATE
WORKER_READY = "The worker is running."


class Server(Api):
    forking = False  # the suite and the drill turn it on. Benchmarks start each process as an operator would.

    def __init__(self, home, database_url=None, env=None, broker_url=None):
        self.home, self.port, self.process, self.tokens = Path(home), free_port(), None, {}
        self.program, self.workers, self.worker_count = [PLANGATE], [], 2 if broker_url else 0
        self.url = f"http://127.0.0.1:{self.port}"
        self.public_url = f"http://localhost:{self.port}"  # as its links have it, and so where their sessions are
        self.env = {**inherited_environment(), "PLANGATE_HOME": str(home), **(env or {})}
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)  # plain HTTP
        if broker_url:
            self.env["CELERY_BROKER_URL"] = broker_url
        if database_url:
            self.env["DATABASE_URL"] = database_url
            self.cli("migrate")

    def twin(self):
        """Another server of the same installation, on its own port."""
        twin = Server(self.home, env=self.env)
        twin.program, twin.tokens = self.program, self.tokens
        return twin

    def cli(self, *words, status=0):
        with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
            process = self._launch([PLANGATE], words, self.env, ROOT, Path(out.name), Path(err.name))
            try:
                done = subprocess.CompletedProcess(words, process.wait(120), out.read(), err.read())
            finally:
                process.kill()
        assert status in (None, done.returncode), f"{words} exited {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def with_tables(self):
        """Spare the first command the seconds that it would take to make SQLite's tables."""
        if not self.env.get("DATABASE_URL") and not (self.home / SQLITE_FILE).exists():
            shutil.copy(sqlite_template(), self.home / SQLITE_FILE)
        return self

    def populate(self):
        """Start with the usual users and policy."""
        self.with_tables()
        self.tokens["admin"] = self.cli("user", "add", "admin", "--role", "admin", "--token").stdout.strip()
        self.apply_policy()
        self.start()
        for name, (role, groups) in USERS.items():
            if name != "admin":
                self.add_user(name, role, groups)
        return self

    def add_user(self, name, role, groups=()):
        body = {"name": name, "role": role, "groups": list(groups), "password": None if role == "agent" else PASSWORD}
        self.tokens[name] = self.call("admin", "POST", "/users", body, 201)["token"]

    def apply_policy(self, **fields):
        (self.home / "policy.json").write_text(policy_text(**fields))
        self.cli("policy", "apply", self.home / "policy.json")

    def start(self, *options):
        """Start whichever of the server and its workers is not running."""
        ready = self.log.count(WORKER_READY) if self.workers else 0
        if self.process is None or self.process.poll() is not None:
            self.process = self.spawn("serve", "--port", str(self.port), *options)
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        missing = self.worker_count - len(self.workers)
        self.workers += [self.spawn("worker") for _ in range(missing)]
        until(lambda: self._is_up() and self.log.count(WORKER_READY) >= ready + missing, 60)

    def spawn(self, *words, env=None):
        log = self.home / "serve.log"
        return self._launch(self.program, words, {**self.env, **(env or {})}, Path.cwd(), log, log)

    def kill(self):
        for process in (self.process, *self.workers):
            if process and process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    @property
    def log(self):
        return (self.home / "serve.log").read_text()

    def request(self, method, path, content, headers):
        return self.http.request(method, path, content=content, headers=headers)

    def _launch(self, program, words, env, cwd, stdout, stderr):
        command = [*program, *words]
        if self.forking and forks.can_run(command, env):
            return forks.Fork(command, env, cwd, stdout, stderr)
        with stdout.open("ab") as out, stderr.open("ab") as err:
            return subprocess.Popen(command, env=env, cwd=cwd, stdout=out, stderr=err, start_new_session=True)

    def _is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False
