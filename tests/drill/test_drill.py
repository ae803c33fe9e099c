"""Short runs of the crash drill. docs/crash-drill.md has the long ones."""

import pytest

from tests.drill import drill


def failed(report):
    return {check: violations for check, violations in report.violations.items() if violations}


@pytest.mark.parametrize("setup", ["embedded", "scaled"])
def test_crashes_break_no_promise(setup, tmp_path, request):
    if setup == "scaled":  # which skip the test if their programs are missing
        request.getfixturevalue("postgres"), request.getfixturevalue("redis")
    report = drill.run(tmp_path, setup=setup, kills=5, seed=1)
    assert failed(report) == {}
    assert report.figures["  took effect"] > 0


def test_the_drill_notices_a_payment_that_is_retried_after_a_crash(tmp_path):
    # With this seed the agent changes none of its first charges, which would raise a doubt by another road.
    report = drill.run(tmp_path, setup="embedded", kills=1, seed=3, without="doubt", at="call.after:charge")
    assert {"no_write_repeated_unasked", "no_effect_missing"} & failed(report).keys()
