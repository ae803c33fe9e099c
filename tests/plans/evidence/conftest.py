import pytest

from ledger.verify_database import verify_database
from plans.core.verify.allowed_calls import AllowedCalls
from tests.support.evidence import RULES, TOOLS, Talk


@pytest.fixture
def api(api):
    api.apply_policy(tools=TOOLS, rules=RULES)
    yield api
    verify_database(new_check=AllowedCalls)


@pytest.fixture
def talk(api):
    return Talk(api)
