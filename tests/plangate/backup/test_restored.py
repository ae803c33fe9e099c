"""What people see of the plans that a restore has held."""

from django.urls import reverse
from django.utils import timezone

from plans.runtime.actions.restore_backup import hold_unfinished
from tests.support.api import pay, step


def test_the_plan_and_its_gate_say_why_it_is_paused(api):
    plan = api.submit([pay("a")])
    hold_unfinished(timezone.now())
    pages = api.signed_in("reviewer")
    for address in (plan.get()["url"], plan.gate("a")["url"]):
        assert "restored from a backup" in pages.get(address).content.decode()


def test_a_call_that_was_running_is_not_retried_until_a_person_resumes(api):
    plan = api.submit([step("a", "put", budget={"timeout": 60})])
    first = plan.claim()
    hold_unfinished(timezone.now())
    api.wait(61)
    api.wait(5)
    assert plan.claim() is None
    plan.post("/resume", who="reviewer")
    assert plan.claim()["idempotency_key"] == first["idempotency_key"]


def test_an_undo_that_awaited_a_retry_is_asked_for_again(api):
    plan = api.submit([step("a", "write", compensate={"tool": "write", "args": {"undo": 1}}), step("b", after=["a"])])
    plan.run("a")
    plan.post("/cancel")
    plan.decide(plan.gate("a:undo"))
    plan.fail(plan.claim("a:undo"), "retryable")
    hold_unfinished(timezone.now())
    api.wait(5)
    assert plan.claim() is None
    assert "Restored from a backup" in api.signed_in("reviewer").get(plan.gate("a:undo")["url"]).content.decode()


def test_a_finished_plan_is_left_alone_and_the_runtimes_user_breaks_no_page(api):
    finished = api.submit([step("a")])
    finished.run("a")
    api.submit([step("a")])
    assert (hold_unfinished(timezone.now()), finished.events("plan.pause_set")) == (1, [])
    pages = api.signed_in("admin")
    assert [
        pages.get(address).status_code for address in (reverse("people"), reverse("person", args=["plangate"]))
    ] == [200, 200]
