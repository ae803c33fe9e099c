"""The real assistants, each in an empty home with a clean environment, so that it reaches only the scripted model."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.assistants.model import Model

INSTALLED = Path(__file__).with_name("node_modules") / ".bin"
AGENT_COMMAND = Path(sys.executable).with_name("plangate-agent")
PATIENCE = 180

_CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = {{enabled = false}}
features = {{apps = false, plugins = false, remote_plugin = false}}
model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", env_key = "MODEL_KEY", wire_api = "responses"}}
"""


class Assistant:
    name = program = ""

    def __init__(self, folder, token):
        if not (INSTALLED / self.program).exists():
            pytest.skip("Install the assistants with `npm ci --prefix tests/assistants`.")
        self.home, self.project, self.model = folder / "home", folder / "project", Model()
        self.home.mkdir()
        self.project.mkdir()
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        self.env = {"HOME": str(self.home), "PATH": path, "PLANGATE_TOKEN": token}
        self.session = None

    def connect(self, url, *options):
        command, env = [AGENT_COMMAND, "connect", self.name, "--user", *options], self.env | {"PLANGATE_URL": url}
        subprocess.run(command, env=env, cwd=self.project, check=True, capture_output=True, timeout=PATIENCE)

    def talk(self, prompt, *calls, options=()):
        """One turn of the conversation, in a new process. Returns all that the model has been told."""
        self.model.calls.extend(calls)
        words, said = self._start(prompt, list(options))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([INSTALLED / self.program, *words], env=self.env, cwd=self.project, **pipes) as process:
            watchdog = threading.Timer(PATIENCE, process.terminate)
            watchdog.start()
            try:
                self._converse(process, said)
            finally:
                watchdog.cancel()
        assert not self.model.calls
        return self.model.heard


class ClaudeCode(Assistant):
    name, program = "claude-code", "claude"

    def __init__(self, folder, token):
        super().__init__(folder, token)
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")
        self.env |= dict.fromkeys([*quiet, "DISABLE_AUTOUPDATER"], "1")
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "dummy"}

    @staticmethod
    def shell(line):
        return "Bash", {"command": line, "description": "A step of the task"}

    def shell_in(self, folder, line):
        return [self.shell(f"cd {folder}"), self.shell(line)]

    def _start(self, prompt, options):
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        # With these it runs any command that its hooks do not stop.
        options = options or ["--permission-mode", "manual", "--allowedTools", "Bash"]
        resume = ["--resume", self.session] if self.session else []
        return ["-p", *streams, *resume, *options], {"type": "user", "message": {"role": "user", "content": prompt}}

    def _converse(self, process, said):
        print(json.dumps(said), file=process.stdin, flush=True)
        # Its input stays open until then, or its own prompt would be refused before a hook could answer.
        self.session = next(line for line in map(json.loads, process.stdout) if line["type"] == "result")["session_id"]
        process.communicate()


class Codex(Assistant):
    name = program = "codex"

    def __init__(self, folder, token):
        super().__init__(folder, token)
        self.env["MODEL_KEY"] = "dummy"
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=self.model.url))

    @staticmethod
    def shell(line):
        return "exec_command", {"cmd": line, "login": False}

    @staticmethod
    def shell_in(folder, line):
        return [("exec_command", {"cmd": line, "login": False, "workdir": str(folder)})]

    def _start(self, prompt, options):
        trust = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust", "-s", "workspace-write"]
        return ["exec", "--json", *trust, *options, *(["resume", self.session] if self.session else []), "-"], prompt

    def _converse(self, process, said):
        self.session = json.loads(process.communicate(said)[0].splitlines()[0])["thread_id"]
