"""The proxy variables. Every proxy here is on this machine, and answers by itself."""

import socketserver
import threading

import pytest

from plangate_client import Client, Unavailable
from tests.support.services import free_port

ELSEWHERE = "http://plangate.invalid"
PATH = "/api/v1/attempts/1/heartbeat"
ANSWER = b'{"cancel": true}'


@pytest.fixture(autouse=True)
def proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv


@pytest.fixture
def socks():
    """Sends the next of its `replies` for each thing that it hears."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in self.server.replies:
                self.server.heard += self.request.recv(65536)
                self.request.sendall(reply)
            while self.request.recv(65536):
                pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.heard, server.url = b"", f"socks5://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def heartbeat(url):
    with Client(url, "secret", retry_for=0) as client:
        return client.heartbeat(1)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST"])
def test_the_token_for_this_machine_goes_to_no_proxy(outside, proxy, variable, host):
    outside.answers[PATH] = (200, ANSWER)
    proxy(variable, outside.url(""))
    assert heartbeat(f"http://{host}:{outside.server_port}")
    assert [call.path for call in outside.calls] == [PATH]  # a proxy is sent the whole address


def test_another_machine_is_reached_through_the_proxy(outside, proxy):
    outside.answers[f"{ELSEWHERE}{PATH}"] = (200, ANSWER)
    proxy("HTTP_PROXY", outside.url(""))
    assert heartbeat(ELSEWHERE)


def test_a_socks_proxy_is_used(socks, proxy):
    answer = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(ANSWER), ANSWER)
    socks.replies = [b"\x05\x00", b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x50", answer]
    proxy("ALL_PROXY", socks.url)
    assert heartbeat(ELSEWHERE)
    assert b"plangate.invalid" in socks.heard


def test_a_socks_proxy_that_talks_nonsense_is_named(socks, proxy):
    socks.replies = [b"nonsense"]
    proxy("ALL_PROXY", socks.url)
    with pytest.raises(Unavailable, match="SOCKS proxy"):
        heartbeat(ELSEWHERE)


@pytest.mark.parametrize("address", ["socks4://me:hunter2@127.0.0.1:{}", "http://me:hunter2/@127.0.0.1:{}"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(proxy, address):
    proxy("ALL_PROXY", address.format(free_port()))
    with pytest.raises(Unavailable, match="ALL_PROXY") as error:
        heartbeat(ELSEWHERE)
    assert "hunter2" not in str(error.value)
