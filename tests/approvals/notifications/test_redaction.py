"""What a summary leaves out when it goes outside."""

import pytest

from approvals.notifications.redact import summary_of
from plans.core.evaluation.secret_refs import redacted
from plans.models import Gate
from plans.models.in_force import in_force
from tests.support.api import step

PASSWORD = {"type": "string", "format": "password"}


@pytest.mark.parametrize("schema", [PASSWORD, {"anyOf": [PASSWORD, {"type": "null"}]}])
def test_a_password_argument(api, schema):
    api.apply_policy(tools={"login": {"risk": "high", "args_schema": {"properties": {"word": schema}}}})
    api.submit([step("a", "login", args={"user": "kiosk", "word": "plum7Otter"})])
    assert summary_of(Gate.objects.get(), in_force().policy) == "Call login with user kiosk, word [secret]"


@pytest.mark.parametrize(
    "token",
    [
        "ghp_" + "a1" * 18,
        "sk-" + "proj-a1" * 5,
        "AKIA" + "A1" * 8,
        "xoxb-" + "12-" * 6,
        "eyJ" + ".".join(["a1" * 6] * 3),
    ],
)
def test_a_token_of_a_known_shape(token):
    assert redacted(f"Deploy with {token} to task-runner") == "Deploy with [secret] to task-runner"


def test_credentials_in_a_command():
    command = "curl -H 'Authorization: Bearer a1b2c3d4e5f6g7' https://kiosk:plum7@depot.example/in"
    assert redacted(command) == "curl -H 'Authorization: Bearer [secret]' https://kiosk:[secret]@depot.example/in"
