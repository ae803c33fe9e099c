import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from accounts.rate_limits import Limiter, RateLimited
from tests.support.api import step


def allowed(limiter, key="token"):
    try:
        limiter.count(key)
    except RateLimited:
        return False
    return True


def test_a_token_past_its_limit_is_told_when_to_come_back_and_no_other_is_held_up(api, settings):
    settings.PLANGATE_RATE_LIMIT = 3, 3600
    assert [api.send("agent", "GET", "/tools").status_code for _ in range(4)] == [200, 200, 200, 429]
    refusal = api.send("agent", "POST", "/claims")
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert 3000 < int(refusal["Retry-After"]) <= 3600
    api.tokens["second"] = api.call("admin", "POST", "/users/agent/tokens", status=201)["token"]
    api.call("second", "GET", "/tools")


def test_a_call_that_was_made_can_always_be_reported(api, settings):
    settings.PLANGATE_RATE_LIMIT = 2, 3600
    plan = api.submit([step("a", "write")])
    claim = plan.claim()
    api.call("agent", "GET", "/tools", status=429)
    api.call("agent", "POST", f"/attempts/{claim['attempt_id']}/heartbeat")
    assert plan.finish(claim)["plan_state"] == "succeeded"


def test_the_limit_can_be_off(api, settings):
    settings.PLANGATE_RATE_LIMIT = 1, 3600
    assert [api.send("agent", "GET", "/tools").status_code for _ in range(2)] == [200, 429]
    settings.PLANGATE_RATE_LIMIT = None
    api.call("agent", "GET", "/tools")


def test_threads_together_get_exactly_the_limit():
    limiter = Limiter(5003, 3600)
    with ThreadPoolExecutor(8) as threads:
        passed = sum(threads.map(allowed, [limiter] * 5500))
    assert passed == 5003


def test_processes_share_one_count(redis):
    limiters = [Limiter(201, 3600, redis.url) for _ in range(2)]
    assert sum(allowed(limiter) for _ in range(110) for limiter in limiters) == 201
    with pytest.raises(RateLimited) as refusal:
        limiters[0].count("token")
    assert 3000 < refusal.value.retry_after <= 3600


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["down", "hanging"])
def test_without_redis_a_process_counts_by_itself(redis, fault, caplog):
    limiter = Limiter(3, 3600, redis.url)
    assert allowed(limiter, "another")
    redis.process.send_signal(fault)
    assert [allowed(limiter) for _ in range(4)] == [True, True, True, False]
    assert caplog.text.count("Redis failed") == 1
