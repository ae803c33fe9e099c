"""`ledger.db.unit` against the ORM, which it stands in for."""

from itertools import combinations

from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext

from ledger.db.conditions import holds
from ledger.db.unit import UnitOfWork
from plans.models import Step
from tests.support.api import pay, step


def values(found):
    return [[getattr(row, field.attname) for field in Step._meta.concrete_fields] for row in found]


def test_a_condition_finds_the_same_rows_in_sql_in_memory_and_in_the_orm(api):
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
        Q(gate__isnull=False),
        Q(held=False),
        Q(by_worker=True),
        Q(resources=[]),
        Q(cost__lte=1),
        Q(rank__gt=1),
        Q(step_id="a") | Q(step_id="c"),
        ~Q(tool="read"),
        ~Q(gate=Step.objects.get(step_id="c").gate_id),
    ]
    sizes, everything = set(), list(Step.objects.order_by("-rank", "id"))
    for condition in [Q(), *conditions, *(one & other for one, other in combinations(conditions, 2))]:
        expected = Step.objects.filter(condition).order_by("-rank", "id")
        assert values(UnitOfWork().select(Step, condition, ["-rank", "id"])) == values(expected), condition
        assert [row for row in everything if holds(row, condition)] == list(expected), condition
        sizes.add(len(expected))
    assert sizes == {0, 1, 2, 3, 4, 5}


def test_writes_to_a_row_are_merged_and_no_query_misses_them(api):
    api.submit([step("a"), step("b")])
    unit = UnitOfWork()
    with unit.working():
        first, second = unit.select(Step, Q(), ["id"])
        with CaptureQueriesContext(connection) as sent:
            unit.update(first, tries=1)
            unit.update(first, tries=2, awaits="b")
            assert len(sent) == 0
            assert Step.objects.values_list("tries", "awaits").get(pk=first.pk) == (2, "b")
        assert sum(query["sql"].count("UPDATE") for query in sent) == 1
        unit.update(second, tries=5)
        unit.update_where(Step, Q(tries__gt=2), tries=7)
        assert (first.tries, second.tries) == (2, 7)
    assert list(Step.objects.order_by("pk").values_list("tries", flat=True)) == [2, 7]
