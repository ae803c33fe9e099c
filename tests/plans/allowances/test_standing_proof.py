"""A standing allowance that was granted with a passkey is proven by the export of any plan that drew on it."""

import pytest

from accounts.models import User
from ledger import assertions
from ledger.errors import Broken
from plans.core.evaluation.allowance_terms import Terms
from plans.core.verify.authority import People
from plans.models import Gate
from plans.queries.authority import statement_to_sign
from plans.runtime.actions.decide import decide
from tests.support.allowances import STANDING, ask, let_through, payments, terms, tools, verified
from tests.support.passkeys import enrolled, signature_of


@pytest.mark.parametrize("how", ["asked", "with an approval", "unsigned"])
def test_an_export_proves_who_granted_it(api, how):
    api.apply_policy(tools=tools(allowances=STANDING))
    person, first = User.objects.get(name="reviewer"), payments(api, 99)
    device = enrolled(person)
    allow = [] if how == "asked" else [Terms.parse(terms(standing=True))]
    gate = Gate.objects.get(pk=(first.gate("s0") if allow else ask(first, standing=True))["id"])
    statements = [assertions.allowance(first.id, gate.pk, each.in_full(), "agent") for each in allow]
    signature = signature_of(device, statement_to_sign(gate, gate.digest, "approve"), *statements)
    decide(gate, person, "approve", gate.digest, allow=allow, signature=None if how == "unsigned" else signature)
    plan = payments(api, 5, 6)
    assert let_through(plan) == [5, 6]
    export, people = api.send("viewer", "GET", f"/plans/{plan.id}/export").getvalue(), People({device.key: "reviewer"})
    if how == "unsigned":
        with pytest.raises(Broken, match="none of the people's keys signed"):
            verified(export, people)
    else:
        assert verified(export, people).authority.signatures == 1
