"""A Python program in a process of its own, forked from one that has already imported the libraries.

Importing is most of what a command costs. The child still reads its own environment and sets Django up for itself.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

from django.conf import settings
from django.db import connections

from plangate.cli import main

PLANGATE = Path(sys.executable).with_name("plangate")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


def can_run(command, env):
    """This installation's `plangate`, `python -c` or `python -m`, unless `env` takes a new interpreter."""
    is_known = command[0] == PLANGATE or (command[0] == sys.executable and command[1] in ("-c", "-m"))
    names = (name for name in {*env, *os.environ} if name.startswith(_READ_AT_START))
    return is_known and all(env.get(name) == os.environ.get(name) for name in names)


class Fork:
    """As much of `subprocess.Popen` as tests need. It leads its own session, and appends its output to two files."""

    def __init__(self, command, env, cwd, stdout, stderr):
        self.args = [*map(os.fspath, command)]
        started, starting = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_run, args=(self.args, dict(env), cwd, stdout, stderr, starting))
        with started:
            with starting:
                self._process.start()
            started.recv()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(argv, env, cwd, stdout, stderr, starting):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate((stdout, stderr), 1):
        with open(path, "ab") as file:  # noqa: PTH123
            os.dup2(file.fileno(), number)
    with starting:
        starting.send(None)
    try:
        _interpret(argv)
    finally:
        if settings.configured:  # a fork ends without Python's clean-up, which would leave SQLite's log unmerged
            connections.close_all()


def _interpret(command):
    match command:
        case [sys.executable, "-c", code, *words]:
            sys.argv = ["-c", *words]
            exec(code, {"__name__": "__main__"})
        case [sys.executable, "-m", module, *words]:
            sys.argv = ["-m", *words]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case _:
            sys.argv = command
            main()
