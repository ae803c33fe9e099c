import pytest

from plans.queries.verify_ledger import verify_ledger
from tests.support.allowances import tools


@pytest.fixture
def api(api):
    """Whatever a test has done, the verifier must accept its record."""
    api.apply_policy(tools=tools())
    yield api
    verify_ledger()
