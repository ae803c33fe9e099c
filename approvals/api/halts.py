from typing import Annotated, Any, Self

from django.shortcuts import get_object_or_404
from ninja import Query, Router, Status
from pydantic import BaseModel, Field, model_validator

from accounts.http import Request
from accounts.models import User
from approvals.actions.reject_all import reject_all
from approvals.queries.agents import agents_seen_by
from ledger.append import rfc3339
from ledger.fields import prose
from plans.api.common import Page, Paging, answers
from plans.core.base.base_schema import BaseSchema
from plans.models import Halt
from plans.queries.halts import active_halts
from plans.runtime.actions import halt_agent

router = Router(tags=["Halts"])


class Whom(BaseSchema):
    agent: str | None = None
    all: bool = Field(default=False, description="Every agent, in place of `agent`. For admins.")

    @model_validator(mode="after")
    def _one_or_all(self) -> Self:
        if (self.agent is not None) == self.all:
            raise ValueError("Give an `agent`, or else `all: true`.")
        return self


class NewHalt(Whom):
    reason: Annotated[str, Field(max_length=halt_agent.LONGEST_REASON)] = ""


class HaltAnswer(BaseModel):
    agent: str | None = Field(description="Null for every agent.")
    lead: str | None = Field(description="If set, it stops only the work that this agent starts.")
    by: str | None = Field(description="Null for the operator.")
    by_admin: bool
    reason: str
    created_at: str


class Rejection(BaseSchema):
    agent: str
    comment: str
    through: Annotated[int, Field(ge=0, lt=2**63)] | None = None


class Left(BaseModel):
    code: str
    count: int
    why: str


class Rejected(BaseModel):
    rejected: int
    remaining: int = Field(description="While it is above 0, send the request again with this `through`.")
    through: int
    left: list[Left]


@router.get("/halts", response=answers(Page[HaltAnswer]))
def list_halts(request: Request, paging: Query[Paging]) -> dict[str, Any]:
    return paging.page(active_halts(request.user), _halt_json)


@router.post("/halts", response=answers(HaltAnswer))
def halt(request: Request, body: NewHalt) -> dict[str, Any]:
    """Let no call start. The answer is the halt that stands, which may be an earlier one."""
    return _halt_json(
        halt_agent.halt(request.user, None if body.agent is None else _agent(request, body.agent), body.reason)
    )


@router.post("/halts/lift", response=answers(None, 204))
def lift_halt(request: Request, body: Whom) -> Status[None]:
    halt_agent.lift(request.user, None if body.agent is None else _agent(request, body.agent))
    return Status(204, None)


@router.post("/halts/reject", response=answers(Rejected))
def reject_halted_gates(request: Request, body: Rejection) -> dict[str, Any]:
    """Reject a halted agent's open gates, up to the one with the id `through`. Calls in doubt are left."""
    rejected, after = reject_all(request.user, _agent(request, body.agent), body.comment, body.through)
    return {"rejected": rejected, "remaining": len(after.to_reject), "through": after.through, "left": after.reasons}


def _agent(request: Request, name: str) -> User:
    return get_object_or_404(agents_seen_by(request.user), name=prose(name))


def _halt_json(halt: Halt) -> dict[str, Any]:
    names = {
        "agent": halt.agent and halt.agent.name,
        "lead": halt.lead and halt.lead.name,
        "by": halt.by and halt.by.name,
    }
    return {**names, "by_admin": halt.by_admin, "reason": halt.reason, "created_at": rfc3339(halt.created_at)}
