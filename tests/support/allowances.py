"""A policy with allowances, and the requests that tests of them repeat."""

from ledger.keys import signer
from ledger.verify_export import verify_export
from plans.core.verify.allowed_calls import AllowedCalls, check_shared
from tests.support.api import TOOLS, pay

MOST = {"max_calls": 200, "expires": "8h"}
STANDING = MOST | {"standing": "30d"}
SMALL = {"amount": {"min": 0, "max": 50}, "currency": {"equals": "USD"}}


def tools(**fields):
    return {"pay": {**TOOLS["pay"], "allowances": MOST, **fields}}


def rule(**require):
    return {"id": "large", "tool": "pay", "when": "args.amount > 20", "require": require}


def terms(**fields):
    return {"tool": "pay", "args": SMALL, "max_calls": 100, "expires": "1h", "why": "Routine", **fields}


def payments(api, *amounts, **fields):
    """An open plan with the steps s0, s1 and so on."""
    return api.submit([pay(f"s{n}", amount) for n, amount in enumerate(amounts)], open=True, **fields)


def ask(plan, status=201, **fields):
    return plan.post("/allowances", terms(**fields), status)


def grant(plan, who="reviewer", *, delegable=False, **fields):
    gate = ask(plan, **fields)
    return plan.decide(plan.edit(gate, {"delegable": True}, who) if delegable else gate, who=who)


def let_through(plan):
    """Run all that can be claimed, and give the amounts."""
    made = []
    while claim := plan.claim():
        made.append(claim["args"]["amount"])
        plan.finish(claim)
    return sorted(made)


def use_of(plan, gate):
    return plan.api.call("admin", "GET", f"/gates/{gate['id']}")["allowance"]


def why_not(plan, step_id):
    return [(each["code"], each["about"]) for each in plan.gate(step_id)["not_covered"]]


def verified(export, people=None):
    """The check of a plan's export, which has passed."""
    chains = verify_export(export.splitlines(), signer().public, new_check=lambda: AllowedCalls(people)).chains
    check_shared(chains)
    return chains[0].check
