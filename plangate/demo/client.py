"""As much of an API client as the scripts need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import httpx

Json = dict[str, Any]

LONG_POLL_SECONDS = 30


class Refused(Exception):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"{response.request.url.path} answered {response.status_code}: {response.text[:1000]}")
        self.status = response.status_code
        self.problems: list[Json] = (response.json().get("problems") or []) if self.status == 422 else []


@dataclass(frozen=True)
class Client:
    """The API as one user."""

    http: httpx.Client
    token: str

    def get(self, path: str, **query: Any) -> Any:
        return self._send("GET", path, params=query)

    def post(self, path: str, **body: Any) -> Any:
        return self._send("POST", path, json=body)

    def _send(self, method: str, path: str, **content: Any) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"}
        response = self.http.request(
            method, f"/api/v1{path}", headers=headers, timeout=2 * LONG_POLL_SECONDS, **content
        )
        if response.is_error:
            raise Refused(response)
        return response.json() if response.content else None


class Plan:
    """A plan as its agent saw it at one moment, and what the agent can do about it."""

    def __init__(self, agent: Client, plan_id: str) -> None:
        self.agent, self.id, self.path = agent, plan_id, f"/plans/{plan_id}"
        # Gates first: a review that ends between the two reads then looks open, and nothing is proposed twice.
        self.gates: list[Json] = agent.get("/gates", plan=plan_id, state="open")["items"]
        self.fields: Json = agent.get(self.path)
        self.state: str = self.fields["state"]
        self.triggers: list[Json] = self.fields["triggers"]
        self.steps: dict[str, Json] = {step["id"]: step for step in self.fields["steps"]}

    @property
    def has_ended(self) -> bool:
        return self.state in ("succeeded", "failed", "cancelled")

    @property
    def is_in_review(self) -> bool:
        return any(gate["kind"] == "review" for gate in self.gates)

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing will happen until a person or the agent acts. A child plan is looked at by itself."""
        moving = self.in_state("ready", "running")
        children = [id for id in moving if self.steps[id]["child"]]
        return self.state != "running" or (bool(self.gates or children) and moving == children)

    @cached_property
    def document(self) -> Json:
        """The latest version, published or not."""
        return dict(self.agent.get(f"{self.path}/versions/{self.fields['latest_version']}")["document"])

    def in_state(self, *states: str) -> list[str]:
        return [id for id, step in self.steps.items() if step["state"] in states]

    def propose(self, why: str, patch: list[Json]) -> None:
        """Propose a version that answers every open trigger."""
        self.agent.post(
            f"{self.path}/versions",
            base_version=self.fields["latest_version"],
            why=why,
            resolves=[trigger["id"] for trigger in self.triggers],
            patch=patch,
        )

    def cancel(self, reason: str) -> None:
        self.agent.post(f"{self.path}/cancel", reason=reason)

    def events(self, after: int = 0, wait: float = 0) -> list[Json]:
        page = self.agent.get(f"{self.path}/events", after=after, wait=wait, limit=1000)
        return [*page["items"], *(self.events(page["next"]) if page["next"] else ())]
