"""Receivers that fail, and workers that die."""

import sys
import threading

import pytest

from approvals.notifications import batches, deliveries
from approvals.notifications.models import Delivery, Notice
from tests.approvals.notifications.support import SECRET, chat, events, hook
from tests.support.api import pay


def gathered(api):
    """Open a gate, and return the line on which its message waits."""
    api.submit([pay("a")])
    [line] = batches.gather(Notice.objects.get(batch=None).plan_id)
    return line


def test_a_failure_is_retried_with_back_off_under_one_id_and_then_given_up(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    outside.answers["/hook"] = (503, {})
    api.submit([pay("a")])
    later()
    for attempts, seconds in enumerate(deliveries.BACK_OFF_SECONDS, 1):
        delivery = Delivery.objects.get()
        assert (delivery.state, delivery.attempts) == ("waiting", attempts)
        assert (delivery.due_at - delivery.tried_at).total_seconds() >= seconds
        later(seconds)
    later(86400)
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.error) == ("failed", "The receiver answered 503.")
    assert len(outside.calls) == len(deliveries.BACK_OFF_SECONDS) + 1
    assert len({(call.headers["webhook-id"], call.raw) for call in outside.calls}) == 1


def test_one_receivers_failure_neither_holds_back_nor_repeats_anothers_message(api, outside, later, subscribe, mailbox):
    api.apply_policy(notify=[hook(outside)])
    subscribe("reviewer")
    mailbox.refusal = "451 reviewer@example.com is busy"
    api.submit([pay("a")])
    later()
    assert Delivery.objects.failing().get().error == "The mail server answered 451."
    mailbox.refusal = None
    later(60), later(600)
    assert (mailbox.take(), len(outside.calls)) == (["reviewer"], 1)
    assert not Delivery.objects.failing()


def test_a_reviewer_is_told_while_their_mail_bounces(api, later, subscribe, mailbox):
    subscribe("reviewer")
    mailbox.refusal = "451 Busy"
    api.submit([pay("a")])
    later()
    told = [name for name in ("reviewer", "finance-1") if "did not go through" in api.signed_in(name).get("/").text]
    mailbox.refusal = None
    later(60), later(600)
    assert (told, "did not go through" in api.signed_in("reviewer").get("/").text) == (["reviewer"], False)


def test_a_retry_is_dropped_if_the_gate_has_been_decided(api, later, subscribe, mailbox):
    subscribe("finance-1")
    mailbox.refusal = "451 Busy"
    plan = api.submit([pay("a")])
    later()
    mailbox.refusal = None
    plan.decide(plan.gate("a"))
    later(60)
    assert (Delivery.objects.get().state, mailbox.mails) == ("dropped", [])


def test_a_message_never_goes_to_the_receiver_that_took_anothers_place(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    gathered(api)
    api.apply_policy(notify=[hook(outside, "/new")])
    later()
    assert (Delivery.objects.get().state, outside.calls) == ("dropped", [])


@pytest.mark.parametrize("receiver", [hook, chat])
@pytest.mark.parametrize("answer", [None, (307, {}), (403, {"bad": "t0ken"})], ids=["hang-up", "redirect", "refusal"])
def test_a_failure_shows_no_address_and_follows_no_redirect(api, outside, later, caplog, receiver, answer):
    api.apply_policy(notify=[receiver(outside, "/t0ken")])
    outside.answers["/t0ken"] = answer
    api.submit([pay("a")])
    later()
    error = Delivery.objects.get().error
    assert [call.path for call in outside.calls] == ["/t0ken"]
    assert error
    assert [record.getMessage().partition(": ")[2] for record in caplog.records] == [error]
    assert not any(secret in error for secret in ("t0ken", "127.0.0.1", SECRET))


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"secret": "${env.NOT_SET}"}, "variable NOT_SET is not set"),
        ({"secret": "x"}, "must be base64"),
        ({"secret": "whsec_"}, "must be base64"),
        ({"webhook": "${env.MALFORMED}"}, "not an http"),
        ({"webhook": None, "secret": None, "apprise": "${env.MALFORMED}"}, "Apprise cannot use"),
    ],
)
def test_a_mistake_in_the_setup_is_named(api, outside, later, monkeypatch, caplog, fields, error):
    monkeypatch.setenv("MALFORMED", "nonsense://t0ken")
    api.apply_policy(notify=[hook(outside, **fields)])
    api.submit([pay("a")])
    later()
    assert error in Delivery.objects.get().error
    assert "t0ken" not in caplog.text


def test_chat_without_apprise_says_what_to_install(api, outside, later, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    api.apply_policy(notify=[chat(outside)])
    api.submit([pay("a")])
    later()
    assert "plangate[notify]" in Delivery.objects.get().error


def test_a_worker_with_no_mail_server_does_not_count_mail_as_sent(api, later, subscribe, settings):
    subscribe("reviewer")
    api.submit([pay("a")])
    settings.EMAIL_ENABLED = False
    later()
    assert "EMAIL_URL is not set" in Delivery.objects.get().error


def test_an_attempt_that_died_with_its_worker_is_made_again(api, outside, later):
    api.apply_policy(notify=[hook(outside)])
    lost = deliveries.claim(gathered(api))
    later(1)
    assert not outside.calls
    later(deliveries.LEASE.total_seconds())
    assert events(outside) == [["gate.opened"]]

    outside.answers["/hook"] = (500, {})
    deliveries.attempt(lost)
    assert Delivery.objects.get().state == "sent"


def test_a_receiver_occupies_only_its_share_of_the_threads(api, outside, settings):
    settings.CELERY_WORKER_CONCURRENCY = 2 * deliveries.THREADS_PER_SEND
    api.apply_policy(notify=[hook(outside)])
    [line] = {gathered(api) for _ in range(3)}
    first, second, third = (deliveries.claim(line) for _ in range(3))
    assert third is None
    deliveries.attempt(first)
    assert deliveries.claim(line) not in (None, first, second)


def test_a_receiver_that_never_answers_is_left_at_the_deadline(api, outside, later, monkeypatch):
    monkeypatch.setattr(deliveries, "DEADLINE_SECONDS", 0)
    api.apply_policy(notify=[hook(outside)])
    arrived, release = threading.Event(), threading.Event()

    def hang(call):
        arrived.set()
        release.wait()

    outside.answers["/hook"] = hang
    api.submit([pay("a")])
    later()
    assert arrived.wait(30)
    release.set()
    assert "No whole answer" in Delivery.objects.get().error
