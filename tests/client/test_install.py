import os
import subprocess
import sys

import pytest

from tests.support.sources import copy_sources, git_url

pytestmark = [pytest.mark.slow, pytest.mark.long]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_client_installs_alone_from_a_git_url(tmp_path):
    url, programs = git_url(copy_sources(tmp_path / "clone")), tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", f"{url}#subdirectory=client")
    installed = {line.partition("==")[0].lower() for line in run(programs / "pip", "list", "--format=freeze").split()}
    assert "plangate-client" in installed
    assert not installed & {"django", "plangate", "mcp", "langchain", "openai", "pydantic-ai-slim"}
    env = {**os.environ, "PLANGATE_TOKEN": "token"}
    missing = subprocess.run([programs / "plangate-agent", "mcp"], env=env, capture_output=True, text=True)
    assert (missing.returncode, "needs the `mcp` extra" in missing.stderr) == (2, True)
