"""What can be waited for. A topic carries no data: whoever is woken looks in the database."""

import zlib
from typing import NamedTuple


class Task(NamedTuple):
    """A topic that wakes one worker, which runs this Celery task. Any other topic wakes all its subscribers."""

    name: str
    args: tuple[object, ...]


Topic = str | Task

GATES = "gates"
HALTS = "halts"
DUE = "due"  # a change has left something for the sweep to do at once
WRITTEN = "written"  # the fallback poll has seen that the database was written to

RUN_STEPS = "plangate.run_steps"
LOOK_UP_CONTEXT = "plangate.look_up_context"


def plan(plan_pk: int) -> str:
    return f"plan:{plan_pk}"


def step(plan_pk: int, step_id: str | None = None) -> str:
    """For the asker of a call: this step of its run has changed its state or, with no id, many have."""
    return f"step:{plan_pk}:{zlib.crc32(step_id.encode()) if step_id else ''}"  # an id can be 512 bytes


def user(user_pk: int) -> str:
    """For a request that waits: its user has changed, or lost a token."""
    return f"user:{user_pk}"


def claims(owner_pk: int, plan_pk: int | None = None) -> str:
    """For an agent that waits for a step of this plan, or of any of its plans."""
    return f"claims:{owner_pk}:{plan_pk or ''}"


def delegate(name: str) -> str:
    """For an agent that waits for a step which is delegated to it."""
    return f"delegate:{name}"


def task(name: str, *args: object) -> Task:
    return Task(name, args)
