import pytest

from plangate_client import Client, Unavailable


@pytest.fixture(scope="module")
def limited(new_server):
    def start(rate):
        server = new_server(env={"PLANGATE_RATE_LIMIT": rate})
        server.tokens["agent"] = server.cli("user", "add", "agent", "--role", "agent").stdout.strip()
        server.start()
        return server

    return start


def test_the_client_waits_as_long_as_it_is_told_however_short_its_patience(limited, caplog):
    server = limited("1/second")
    with Client(server.url, server.tokens["agent"], retry_for=0.001) as client:
        while "rate limit" not in caplog.text:
            assert client.tools()
    assert caplog.messages == ["The token has used up its rate limit. Waiting 1 s."]


def test_a_client_that_never_retries_says_why(limited):
    server = limited("1/hour")
    with Client(server.url, server.tokens["agent"], retry_for=0) as client:
        client.tools()
        with pytest.raises(Unavailable, match="for the next 3") as refusal:
            client.tools()
    assert refusal.value.code == "rate_limited"
