import pytest

from plangate.examples.assistant import policy_for
from plans.runtime.actions.apply_policy import apply_policy
from tests.support.hooks import Conversation


@pytest.fixture
def coding(api):
    """A conversation in /project, under the template."""
    apply_policy(policy_for("agent").encode(), "yaml")
    return Conversation(api)
