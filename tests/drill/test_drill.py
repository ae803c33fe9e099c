"""Short runs of the crash drill. docs/reference/crash-drill.md has the long ones."""

import pytest

from tests.drill import drill

pytestmark = [pytest.mark.slow, pytest.mark.long]


def failed(report):
    return {check: violations for check, violations in report.violations.items() if violations}


@pytest.mark.parametrize("setup", ["embedded", "scaled"])
def test_crashes_break_no_promise(setup, tmp_path, request):
    if setup == "scaled":  # which skip the test if their programs are missing
        request.getfixturevalue("postgres"), request.getfixturevalue("redis")
    report = drill.run(tmp_path, setup=setup, kills=5, seed=1)
    assert failed(report) == {}
    assert report.figures["  took effect"] > 0


@pytest.mark.parametrize(
    ("without", "broken"), [(None, set()), ("doubt", {"no_write_repeated_unasked", "no_effect_missing"})]
)
def test_a_crash_after_a_payment_repeats_it_only_without_the_safeguard(without, broken, tmp_path):
    report = drill.run(tmp_path, setup="embedded", kills=1, seed=1, without=without, at="call.after:charge", calm=True)
    assert failed(report).keys() == broken
