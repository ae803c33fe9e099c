"""Brokers as installations really have them: shared, behind TLS, or of a kind that will not do."""

import pytest
from celery import Celery

from accounts.rate_limits import Limiter
from tests.support.api import step
from tests.support.databases import migrated_postgres
from tests.support.server import Server
from tests.support.services import free_port, until
from tests.support.tls import TlsProxy

pytestmark = pytest.mark.slow


def test_workers_leave_the_default_queue_alone_and_miss_nothing_that_is_in_it(postgres, redis, new_server, outside):
    server = new_server(migrated_postgres(), broker_url=redis.url)
    server.worker_count = 0
    server.populate().apply_policy(tools={"call": outside.tool("/call")})
    plan = server.submit([step("a", "call")])
    until(lambda: redis.client.llen("plangate"))
    server.kill()
    redis.client.rename("plangate", "celery")  # where 0.1.0 left its messages
    with Celery(broker=redis.url, set_as_current=False) as other:
        other.send_task("shop.send_invoice")
    waiting = redis.client.lrange("celery", 0, -1)
    server.worker_count = 1
    server.start()
    until(lambda: plan.state == "succeeded")
    assert (redis.client.lrange("celery", 0, -1), len(outside.calls)) == (waiting, 1)


@pytest.fixture(scope="module")
def tls(new_redis, tmp_path_factory):
    with TlsProxy(tmp_path_factory.mktemp("tls")) as proxy:
        proxy.target = new_redis().port
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="module")
def installation(postgres, tmp_path_factory):
    return Server(tmp_path_factory.mktemp("home"), migrated_postgres())


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("rediss://localhost:{port}/0", "self-signed"),
        ("rediss://localhost:{port}/0?ssl_check_hostname=true", "self-signed"),
        ("rediss://127.0.0.1:{port}/0?ssl_ca_certs={pem}", "mismatch"),
        ("rediss://localhost:{port}/0?ssl_cert_reqs=requird", "is not the address"),
        ("amqps://127.0.0.1:{port}//", "mismatch"),
        ("sentinel://localhost:{closed};sentinel://127.0.0.1:{closed}", "Sentinel"),
    ],
)
def test_a_worker_refuses(installation, tls, monkeypatch, address, complaint):
    url = address.format(port=tls.server_address[1], pem=tls.pem, closed=free_port())
    monkeypatch.setitem(installation.env, "CELERY_BROKER_URL", url)
    if url.startswith("amqps"):
        monkeypatch.setitem(installation.env, "SSL_CERT_FILE", str(tls.pem))
    assert complaint in installation.cli("worker", status=1).stderr


@pytest.mark.parametrize(("option", "verdict"), [("ssl_ca_certs={pem}", "ok"), ("ssl_cert_reqs=CERT_NONE", "warning")])
def test_a_private_authority_can_be_named_or_the_check_turned_off(installation, tls, monkeypatch, option, verdict):
    url = f"rediss://localhost:{tls.server_address[1]}/0?{option.format(pem=tls.pem)}"
    monkeypatch.setitem(installation.env, "CELERY_BROKER_URL", url)
    installation.workers.append(installation.spawn("worker"))
    try:
        until(lambda: f"{verdict:<9}broker" in installation.cli("doctor", status=None).stdout, 60)
    finally:
        installation.kill()


def test_rate_limits_check_the_certificate_too(tls, caplog):
    url = f"rediss://localhost:{tls.server_address[1]}/0"
    Limiter(5, 60, url).count("token")
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text
