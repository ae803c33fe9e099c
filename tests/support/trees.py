"""Growing a tree of plans through the API. `agent` may delegate to `helper` and `careful`."""

from tests.support.api import PlanDriver

AGENTS = {"agent": {"delegates_to": ["helper", "careful"]}, "helper": {}}


def apply_policy(api, agents=None, **fields):
    agents = {name: {**AGENTS.get(name, {}), **(agents or {}).get(name, {})} for name in {*AGENTS, *(agents or ())}}
    api.apply_policy(agents=agents, **fields)


def handed(id="part", to="helper", after=(), **fields):
    return {"id": id, "objective": f"See to {id}", "delegate": to, "depends_on": list(after), **fields}


def take(parent, step_id="part", who="helper", **fields):
    """Claim a delegated step. Returns the name under which its token is kept."""
    claim = parent.api.call(who, "POST", "/claims", {"plan_id": parent.id, "step_id": step_id, **fields})
    parent.api.tokens[name := f"sub-{claim['attempt_id']}"] = claim["token"]
    return name


def child(parent, steps, step_id="part", who="helper", **fields):
    return parent.api.submit(steps, take(parent, step_id, who), **fields)


def as_agent(plan, name="helper"):
    return PlanDriver(plan.api, plan.id, name)
