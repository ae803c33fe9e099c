import os
import subprocess

import pytest

from plangate_client import Client
from tests.client.parts import Relay, environment
from tests.support.server import ROOT

# Whatever the developer's shell says, no framework sends a trace, from here or from a program that a test starts.
os.environ.update(
    {f"{prefix}_TRACING{suffix}": "false" for prefix in ("LANGSMITH", "LANGCHAIN") for suffix in ("", "_V2")}
)
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"


@pytest.fixture
def client(server):
    with Client(server.url, server.tokens["agent"]) as client:
        yield client


@pytest.fixture
def agent_env(server, monkeypatch):
    monkeypatch.setenv("PLANGATE_URL", server.url)
    monkeypatch.setenv("PLANGATE_TOKEN", server.tokens["agent"])


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture
def start(server):
    """Starts programs that have the agent's token."""
    started = []

    def start(*command, cwd=ROOT, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, env=environment(server) | env, cwd=cwd, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
