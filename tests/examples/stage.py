"""Playing an example's stories against the tests' own Plangate, a `Local` or a `Server`."""

import sqlite3
from contextlib import closing

import httpx

from plangate.demo.client import Client
from plangate.demo.people import GROUPS
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.api import PlanDriver
from tests.support.local import Local


class Stage:
    """Puts the example's policy in force, and adds its scripted users.

    With `Local`, first point PLANGATE_HOME at an empty folder: the tools keep their data there.
    """

    def __init__(self, api, example):
        self.api = api
        if isinstance(api, Local):
            apply_policy(example.policy.read_bytes())
        else:
            api.cli("policy", "apply", example.policy)
        users = {name: ("agent", []) for name in example.agents} | {n: ("reviewer", g) for n, g in GROUPS.items()}
        for name in sorted(users.keys() - api.tokens.keys()):
            api.add_user(name, *users[name])
        http = httpx.Client(base_url="http://plangate", transport=httpx.MockTransport(self._forward))
        self.cast = {name: Client(http, api.tokens[name]) for name in users}

    def play(self, story):
        story.play(self.cast)
        return PlanDriver(self.api, story.planner.plan_id, story.planner.agent)

    def _forward(self, request):
        headers = {"Authorization": request.headers["Authorization"], "Content-Type": "application/json"}
        response = self.api.request(request.method, request.url.raw_path.decode(), request.content, headers)
        if isinstance(self.api, Local):
            self.api.work()
        return httpx.Response(response.status_code, content=response.content)


def stored(home, database, query):
    """Rows of an example's own data."""
    with closing(sqlite3.connect(home / "examples" / f"{database}.sqlite3")) as connection:
        return connection.execute(query).fetchall()
