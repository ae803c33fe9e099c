"""A plan that is nearly right, and amending it."""

from tests.support.api import pay, step

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"


def after(id, **fields):
    return {"step": id, "kind": "control", **fields}


def nearly_right(api, who="careful"):
    return api.submit(
        [
            step("read"),
            step("credit", "write", ["read"], args={"amount": 98.17}),
            step("erase", "write", ["read"], args={"what": "history"}),
            step("log", "write", args={"text": "${steps.erase.id}"}),
            step("tell", "write", ["credit", after("erase")], args={"text": "Done"}),
            pay("pay", 700, ["tell"]),
        ],
        who,
    )


def amend(plan, status=201, who="reviewer", **changes):
    """At its review if it has one, and otherwise as it runs."""
    body = {"comment": "The kettle cost less", **changes}
    if "base_version" not in body and (gate := plan.gate(kind="review")):
        return plan.api.call(who, "POST", f"/gates/{gate['id']}/edit", {"digest": gate["digest"], **body}, status)
    return plan.post("/edit", {"base_version": plan.get()["version"], **body}, status, who)
