"""A throwaway PostgreSQL and Redis."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import psycopg
import redis


class Missing(Exception):
    """A program that the tests need is not installed."""


def free_port():
    """Left in TIME_WAIT: a server can still ask for it, but the system gives it to nobody else for a minute."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def until(probe, seconds=30):
    """Wait for another process. Returns the probe's first true answer."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"nothing happened in {seconds} s"
        time.sleep(0.03)
    return found


class Postgres:
    syncs = True  # the suite turns it off. A killed PostgreSQL still loses nothing, since the system has its writes.

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1])
        if not initdb:
            raise Missing("PostgreSQL is not installed: apt-get install postgresql, or brew install postgresql")
        self.bin, self.port = Path(initdb).parent, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="plangate-postgres-"))
        self.url = f"postgresql://plangate@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-U", "plangate", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200"
        self.run("pg_ctl", "start", "-w", "-l", "log", "-o", f"{options} -c fsync={self.syncs}")

    def crash(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def run(self, program, *words):
        command = [self.bin / program, "-D", self.folder, *words]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def new_database(self, like=None):
        """An empty one, or a copy of the one at the address `like`."""
        name, template = f"db_{uuid.uuid4().hex}", like.rpartition("/")[2] if like else "template1"
        with psycopg.connect(self.url, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url.removesuffix("postgres") + name

    def remove(self):
        if (self.folder / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)


class Redis:
    def __init__(self):
        if not shutil.which("redis-server"):
            raise Missing("Redis is not installed: apt-get install redis-server, or brew install redis")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()
        atexit.register(self.crash)

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(self._is_up)

    def crash(self):
        self.process.kill()
        self.process.wait()

    def _is_up(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@cache
def start_postgres():
    """The one that this process shares. A test that stops the server makes its own."""
    postgres = Postgres()
    atexit.register(postgres.remove)
    return postgres
