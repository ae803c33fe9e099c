import json
from contextlib import contextmanager

from django.db import connection

from ledger.guards import install_guards
from ledger.keyring import PublicKey
from ledger.keys import signer
from ledger.verify_export import verify_export
from plans.core.verify.allowed_calls import AllowedCalls
from tests.support.api import pay


def paid_plan(api, **fields):
    plan = api.submit([pay("p", 4200)], **fields)
    plan.decide(plan.gate("p"))
    plan.run("p")
    return plan


def exported(plan):
    response = plan.api.send("viewer", "GET", f"/plans/{plan.id}/export")
    return [json.loads(line) for line in b"".join(response.streaming_content).splitlines()]


def verify(rows, key=None):
    lines, trusted = (json.dumps(row).encode() for row in rows), PublicKey(key or signer().public.text)
    (chain,), *_ = verify_export(lines, trusted, new_check=AllowedCalls)
    return chain


@contextmanager
def unguarded():
    """A cursor for someone who owns the test's database, and has taken the triggers off."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            cursor.execute("DROP TRIGGER ledger_event_append_only ON ledger_event")
        else:
            cursor.execute("DROP TRIGGER ledger_event_no_update")
            cursor.execute("DROP TRIGGER ledger_event_no_delete")
        yield cursor
    install_guards()
