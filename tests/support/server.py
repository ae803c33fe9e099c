"""A real `plangate serve`, in a process and a data folder of its own, with two workers if it has a broker."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.api import PASSWORD, USERS, Api, policy_text
from tests.support.services import free_port, until

ROOT = Path(__file__).resolve().parents[2]
PLANGATE = Path(sys.executable).with_name("plangate")
WORKER_READY = "The worker is running."
_NOT_INHERITED = ("DJANGO_", "PLANGATE_", "CELERY_", "EMAIL_", "DATABASE_URL")  # never the developer's own installation


class Server(Api):
    def __init__(self, home, database_url=None, env=None, broker_url=None):
        self.home, self.port, self.process, self.tokens = Path(home), free_port(), None, {}
        self.program, self.workers, self.worker_count = [PLANGATE], [], 2 if broker_url else 0
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self.env = {**inherited, "PLANGATE_HOME": str(home), **(env or {})}
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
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
        done = subprocess.run([PLANGATE, *words], env=self.env, cwd=ROOT, capture_output=True, text=True, timeout=120)
        assert status in (None, done.returncode), f"{words} exited {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def populate(self):
        """Start with the usual users and policy."""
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
        with (self.home / "serve.log").open("ab") as log:
            command, env = [*self.program, *words], {**self.env, **(env or {})}
            return subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)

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

    def _is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False
