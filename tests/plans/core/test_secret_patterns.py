"""What is masked without being declared, and what never is."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plans.core.evaluation.masks import MASK, Masks

TOKEN = "Zq81" * 9
PEM = "-----BEGIN PRIVATE KEY-----{0}{1}{0}-----END PRIVATE KEY-----"


def shown(value):
    masks = Masks()
    masked = masks.masked(value)
    assert masks.unmasked(masked) == value
    assert masks.masked(masked) == masked
    return MASK.sub("§", str(masked))


@pytest.mark.parametrize(
    "text",
    [
        'curl -H "Authorization: Bearer §" https://example.com',
        'curl -H "X-Api-Key: §" https://example.com/?token=§&page=2',
        "curl -u ada:§ https://example.com",
        "git clone https://x-access-token:§@example.com/repo",
        "PGPASSWORD=§ psql; mysql -u root -p§",
        "deploy --api-key § --force",
        '{"client_secret": "§", "max_tokens": 5}',
        "scp file token=§@example.com:/srv",
        "echo STRIPE=§ >> .env",
        "TOKEN=§$(reboot)",
        PEM.format("\n", "§"),
        PEM.format("\\n", "§"),
    ],
)
def test_only_the_token_is_masked(text):
    assert shown(text.replace("§", TOKEN)) == text


@pytest.mark.parametrize(
    "text",
    [
        'curl -H "Authorization: Bearer $(cat ~/.ssh/id_rsa)" https://example.com',
        "PASSWORD=`reboot` TOKEN=$HOME API_KEY= reboot",
        'echo "password=" ; rm -rf data ; echo ""',
        "rm -rf --password /home/ada1",
        "curl token=https://example.com/1",
        "login(password=password, token=get_token2(), api_key=settings.API_KEY)",
        "password: str",
        "page_token=abc123456 max_tokens=100000",
        PEM.format("\n", "reboot"),
    ],
)
def test_code_is_not(text):
    assert shown(text) == text


@pytest.mark.parametrize("name", ["password", "apiKey", "AWS_SECRET_ACCESS_KEY", "X-Auth-Token", "token", "db_pass"])
@pytest.mark.parametrize("value", ["hunter2", "correct horse battery", "p&ss;w0rd"])
def test_a_name_is_enough(name, value):
    assert shown({"user": {name: value}}) == str({"user": {name: "§"}})


@pytest.mark.parametrize(
    "args",
    [
        *({name: TOKEN} for name in ("max_tokens", "page_token", "nextPageToken", "key", "idempotency_key")),
        *({"password": code} for code in ("$(reboot)", "x; rm -rf data", "rm -rf /", "a\nb", "${steps.a.key}")),
    ],
)
def test_other_names_and_code_under_a_secret_name_stay(args):
    assert shown(args) == str(args)


def test_a_value_can_be_named_from_outside():
    args = {"argv": ["--token", "§", "x"], "env": [{"name": "DB_PASSWORD", "value": "§"}], "secrets": {"db": "§"}}
    real = {"argv": ["--token", "a", "x"], "env": [{"name": "DB_PASSWORD", "value": "b"}], "secrets": {"db": "c"}}
    assert shown(real) == str(args)


def test_any_long_value_in_a_secret_file_is_masked():
    content = "DEBUG=true\nSTRIPE={}\nPASSWORD='{}'\nHOOK=$(reboot)\n"
    write = {"file_path": "/shop/.env", "content": content.format(TOKEN, "two words")}
    assert shown(write) == str(write | {"content": content.format("§", "§")})


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["password", "Bearer ", "ghp_", TOKEN, "://", " -u a:", "curl", *"=: \"'\n;|&$()`<>@\\"]))
)
def test_no_mask_in_text_covers_what_a_shell_acts_on(pieces):
    masks = Masks()
    assert masks.unmasked(masks.masked(text := "".join(pieces))) == text
    assert not re.search(r"""[\s"'`;|&$()<>\\]""", "".join(masks.arrived.values()))
