"""The forecast for a stored version: what the core foresees, corrected by what has already happened."""

from uuid import UUID

from plans.core import forecast, joins
from plans.core.caches import purgeable_cache
from plans.core.forecast import NO, Forecast
from plans.core.judgement import FLAGS
from plans.core.quorum import Requirement
from plans.graphs import graph_of
from plans.policies import numbered
from plans.status import PlanStatus


def outlook(status: PlanStatus) -> dict[str, Forecast]:
    """Of every step of the version. One that has ended, or has passed its gate, will not stop."""
    plan = status.plan
    ran = set(plan.effects.values_list("step_id", flat=True)) if plan.writes else set()
    found = {}
    for id, step in status.steps.items():
        checkpoint = step.spec.checkpoint
        if step.row and (gate := status.gates.get(step.row.pk)):
            found[id] = Forecast("will", gate.requirements)
        elif step.state in joins.ENDED or plan.has_ended:
            found[id] = NO
        elif step.state != "pending":
            found[id] = forecast.AT_CHECKPOINT if checkpoint and checkpoint.needs_person else NO
        else:
            found[id] = _foreseen(status.version.pk, status.policy_number, plan.owner.name)[id]
            if id in ran and found[id].stops != "will":
                found[id] = Forecast("will", [Requirement(why=FLAGS["ran_before"])])
    return found


@purgeable_cache(16)
def _foreseen(version_id: UUID, policy_number: int, agent: str) -> dict[str, Forecast]:
    return forecast.forecast(numbered(policy_number).policy, agent, graph_of(version_id))
