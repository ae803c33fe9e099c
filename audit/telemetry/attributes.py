"""What spans and logs have in common. Names are those of the GenAI conventions, where they have one."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.metadata import version
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from plans.models import Plan

SCOPE = "plangate"
LONGEST = 4000  # characters, so that no batch is too large for a collector, which would refuse it for ever

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def resource() -> Resource:
    own = Resource.create({"service.name": "plangate", "service.version": version("plangate")})
    return own.merge(OTELResourceDetector().detect())


def of_plan(plan: Plan) -> dict[str, Any]:
    conversation = plan.plan_id if plan.kind == Plan.Kind.RUN else None
    return {
        "gen_ai.agent.name": plan.owner.name,
        "gen_ai.conversation.id": conversation,
        "plangate.plan.id": plan.plan_id,
    }


def fit_to_send(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are empty, and with no long text."""
    given = {name: value for name, value in attributes.items() if value not in (None, "", [])}
    return {name: cut(value) if isinstance(value, str) else value for name, value in given.items()}


def cut(text: str) -> str:
    short = text if len(text) <= LONGEST else f"{text[: LONGEST - 1]}…"
    return short.encode(errors="replace").decode()  # protobuf refuses half of a surrogate pair


def context_of(traceparent: str) -> Context:
    return TraceContextTextMapPropagator().extract({"traceparent": traceparent}, Context())


def nanoseconds(at: datetime) -> int:
    return (at - _EPOCH) // timedelta(microseconds=1) * 1000
