import os
import shutil
import subprocess
import sys

import pytest

from tests.support.server import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.long]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_client_installs_alone_from_a_git_url(tmp_path):
    clone, programs = tmp_path / "clone", tmp_path / "venv/bin"
    shutil.copytree(ROOT / "client", clone / "client", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", clone)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m."],
    ):
        run("git", *words, cwd=clone)
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--no-compile", f"git+{clone.as_uri()}#subdirectory=client")
    installed = {line.partition("==")[0].lower() for line in run(programs / "pip", "list", "--format=freeze").split()}
    assert "plangate-client" in installed
    assert not installed & {"django", "plangate", "mcp", "langchain", "openai", "pydantic-ai-slim"}
    env = {**os.environ, "PLANGATE_TOKEN": "token"}
    missing = subprocess.run([programs / "plangate-agent", "mcp"], env=env, capture_output=True, text=True)
    assert (missing.returncode, "needs the `mcp` extra" in missing.stderr) == (2, True)
