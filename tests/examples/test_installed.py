"""The demo, installed with only its declared dependencies, away from the checkout."""

import os
import re
import shutil
import subprocess

import httpx
import pytest

from tests.examples.demo import start_demo
from tests.examples.stage import stored
from tests.support import server as servers
from tests.support.links import use_link
from tests.support.services import until
from tests.support.sources import copy_sources, git_url

UV = os.environ.get("UV") or shutil.which("uv")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.long,
    pytest.mark.skipif(not UV, reason="uv is not installed: pip install uv"),
]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def wheel(source):
    run(UV, "build", "--wheel", "--out-dir", source.parent / "dist", cwd=source)
    return next((source.parent / "dist").glob("plangate-*.whl"))


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_has_its_pages_static_files_and_tools(package, tmp_path, monkeypatch, request):
    source, venv, home = copy_sources(tmp_path / "source"), tmp_path / "venv", tmp_path / "home"
    run(UV, "venv", "--python", servers.PLANGATE.with_name("python"), venv, cwd=tmp_path)
    run(UV, "pip", "install", "--python", venv, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(servers, "PLANGATE", venv / "bin" / "plangate")
    server = servers.Server(home)
    request.addfinalizer(server.kill)
    link, _ = start_demo(server)

    with httpx.Client(base_url=server.public_url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        assert "refund-A-1042" in use_link(browser, link).text
        page = browser.get("/plans/refund-A-1042/").text
        assert "price_damage" in page
        files = set(re.findall(r'"(/static/[^"#]+)', page))
        assert "/static/css/plangate.css" in files
        assert {browser.get(file).status_code for file in files} == {200}
        until(lambda: "Review v2" in browser.get("/").text, 120)  # which only tools that ran can have brought about
        in_chinese = browser.get("/", headers={"Accept-Language": "zh-CN"}).text
        assert "待办" in in_chinese
        assert "Review v2" not in in_chinese  # a stored sentence, which the second catalog translates
    assert stored(home / "demo", "shop", "SELECT customer FROM orders WHERE id = 'A-1042'") == [("customer-17",)]
