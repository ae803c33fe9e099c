import pytest

from tests.support import trees


@pytest.fixture
def api(api):
    api.add_user("helper", "agent")
    trees.apply_policy(api)
    return api
