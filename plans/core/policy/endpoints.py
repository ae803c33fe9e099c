"""How a policy names what lies outside Plangate: addresses, settings from the environment, and MCP servers."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from ledger.english import english
from plans.core.base import references
from plans.core.base.base_schema import AnyCase, BaseSchema, Many, Name
from plans.core.plan.results import FailureKind


def _url(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "${env.")):
        raise ValueError(english("A URL starts with http:// or https://."))
    return url


def _environment_references(text: str) -> str:
    references.pieces(text, ("env",))
    return text


Setting = Annotated[str, AfterValidator(_environment_references)]
Url = Annotated[Setting, AfterValidator(_url)]
Kind = Annotated[FailureKind, AnyCase]


class Http(BaseSchema):
    url: Url
    headers: dict[str, Setting] = {}
    statuses: dict[Annotated[int, Field(ge=200, le=599)], Annotated[Literal[FailureKind, "succeeded"], AnyCase]] = {}

    @model_validator(mode="after")
    def _only_a_2xx_succeeds(self) -> Self:
        if any(kind == "succeeded" and status >= 300 for status, kind in self.statuses.items()):
            raise ValueError(english("In `statuses`, only a 2xx can count as succeeded."))
        return self


class McpServer(BaseSchema):
    """A program to start and talk to over stdio, or an address that speaks streamable HTTP."""

    command: Annotated[Setting, Field(min_length=1)] | None = None
    args: Many[Setting] = []
    env: dict[str, Setting] = {}
    cwd: str | None = None
    url: Url | None = None
    headers: dict[str, Setting] = {}
    stateless: bool = False

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError(english("Give exactly one of command, url."))
        if self.headers if self.command else (self.args or self.env or self.cwd):
            raise ValueError(english("`args`, `env` and `cwd` go with a `command`, and `headers` with a `url`."))
        return self


class McpTool(BaseSchema):
    server: Name
    tool: Name
    errors: Kind | None = None
    _definition: McpServer | None = PrivateAttr(None)

    def link(self, servers: Mapping[str, McpServer]) -> None:
        self._definition = servers.get(self.server)

    @property
    def definition(self) -> McpServer:
        """The entry of `mcp_servers` that `server` names. A policy in which there is none is refused."""
        assert self._definition
        return self._definition
