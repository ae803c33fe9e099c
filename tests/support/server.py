"""A real `plangate serve`, in a process and a data folder of its own."""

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


class Server(Api):
    def __init__(self, home, database_url=None, env=None):
        self.home, self.port, self.process, self.tokens = Path(home), free_port(), None, {}
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DJANGO_")}
        self.env = {**inherited, "PLANGATE_HOME": str(home), **(env or {})}
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        if database_url:
            self.env["DATABASE_URL"] = database_url
            self.cli("migrate")

    def cli(self, *words, status=0):
        done = subprocess.run([PLANGATE, *words], env=self.env, cwd=ROOT, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, f"{words} exited {done.returncode}: {done.stdout}{done.stderr}"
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
        with (self.home / "serve.log").open("ab") as log:
            command = [PLANGATE, "serve", "--port", str(self.port), *options]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, start_new_session=True)
        until(self._is_up, 60)

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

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
