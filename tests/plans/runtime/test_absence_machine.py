import pytest

from accounts.models import User
from plans.core.evaluation import quorum
from plans.queries import authority
from tests.plans.runtime.absence_machine import AbsenceMachine
from tests.support.machines import RUNS, run

pytestmark = pytest.mark.slow


def test_authority_follows_levels_and_memberships_and_never_absence(db):
    run(RUNS // 2, AbsenceMachine)


def _until_the_timer(user):
    return sorted({*user.permanent_groups, *user.temporary_groups})


FAULTS = {
    "a membership that only the timer ends": (User, "groups", property(_until_the_timer)),
    "a level that may decide early": (quorum.Requirement, "escalated_to", lambda r, _: [g for _, g in r.levels]),
    "a default that reaches beyond the team": (
        quorum,
        "named_by_rules",
        lambda requirements, age: sorted({group for each in requirements for group in each.groups(age)}),
        quorum.Requirement,
        "admits",
        lambda required, groups, age: any(group in groups for group in required.groups(age)),
    ),
    "an absence that takes authority away": (authority, "qualifies", lambda person, *_: not person.is_away),
}


@pytest.mark.once
@pytest.mark.parametrize("fault", FAULTS)
def test_the_machine_notices(db, monkeypatch, fault):
    parts = FAULTS[fault]
    for at in range(0, len(parts), 3):
        monkeypatch.setattr(*parts[at : at + 3])
    with pytest.raises(AssertionError, match=r"authority is not|had lapsed"):
        run(12, AbsenceMachine)
