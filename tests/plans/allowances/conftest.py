import pytest

from ledger.verify_database import verify_database
from plans.core.verify.allowed_calls import AllowedCalls
from tests.support.allowances import tools


@pytest.fixture
def api(api):
    """Whatever a test has done, the verifier must accept its record."""
    api.apply_policy(tools=tools())
    yield api
    verify_database(new_check=AllowedCalls)
