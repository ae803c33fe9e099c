"""`ledger.db.rows` against the ORM, which it stands in for."""

from itertools import combinations

from django.db.models import Q

from ledger.db import rows
from plans.models import Step
from tests.support.api import pay, step


def values(found):
    return [[getattr(row, field.attname) for field in Step._meta.concrete_fields] for row in found]


def test_select_finds_what_the_orm_finds(api):
    plan = api.submit([step("a"), step("b", after=["a"], estimate=5), pay("c"), step("d", "write")])
    plan.run("a")
    api.submit([step("a")])
    conditions = [
        Q(plan=Step.objects.first().plan_id),
        Q(state=Step.State.READY),
        Q(step_id__in=["a", "b", "it's"]),
        Q(step_id__in=[]),
        Q(tool__in=["read", "\0"]),
        Q(artifact=None),
        Q(held=False),
        Q(by_worker=True),
        Q(resources=[]),
        Q(cost__lte=1),
        Q(step_id="a") | Q(step_id="c"),
        ~Q(tool="read"),
    ]
    sizes = set()
    for condition in [Q(), *conditions, *(one & other for one, other in combinations(conditions, 2))]:
        for limit in (None, 2):
            expected = Step.objects.filter(condition).order_by("-rank", "id")[:limit]
            assert values(rows.select(Step, condition, ["-rank", "id"], limit)) == values(expected), condition
            sizes.add(len(expected))
    assert sizes == {0, 1, 2, 3, 4, 5}
