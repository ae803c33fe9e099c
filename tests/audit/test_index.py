"""Indexing a large plan in slices."""

from datetime import timedelta

import pytest
from django.db import OperationalError

from audit import index
from audit.models import Record
from plans.models import Plan
from tests.support.api import step


@pytest.fixture
def plan(api):
    plan = api.submit([step(n, "write", args={"n": n}) for n in range(5)], open=True)
    for n in range(5):
        plan.run(str(n))
    return plan


def test_an_index_that_is_cut_short_keeps_its_slices_and_goes_on_from_them(plan, monkeypatch):
    def failing_at_the_second(*args, store=index._store):
        if Record.objects.exists():
            raise OperationalError
        return store(*args)

    monkeypatch.setattr(index, "RECORDS_PER_SLICE", 2)
    with monkeypatch.context() as patch:
        patch.setattr(index, "_store", failing_at_the_second)
        with pytest.raises(OperationalError):
            index.catch_up()
    assert Record.objects.count() == 2
    index.catch_up()
    assert list(Record.objects.order_by("seq").values_list("step", flat=True)) == list("01234")


def test_the_timer_names_the_time_at_which_a_plan_comes_to_rest(api, plan):
    assert index.index_resting_plans() == Plan.objects.get().moved_at + index.AT_REST
    assert not Record.objects.exists()
    api.skipped += index.AT_REST + timedelta(seconds=1)
    assert (index.index_resting_plans(), Record.objects.count()) == (None, 5)
