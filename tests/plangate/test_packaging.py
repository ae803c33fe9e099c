import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from tests.support.server import ROOT
from tests.support.services import free_port

LINUX = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 29)]


@pytest.mark.parametrize("is_up", [True, False])
def test_the_compose_files_health_check_goes_round_a_proxy(server, is_up):
    _, _, *words = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["serve"]["healthcheck"]["test"]
    port, proxy = (server.port, free_port()) if is_up else (free_port(), server.port)
    command = [sys.executable, *(word.replace(":8000", f":{port}") for word in words)]
    done = subprocess.run(command, env={"HTTP_PROXY": f"http://127.0.0.1:{proxy}"}, capture_output=True)
    assert (done.returncode == 0) == is_up


def test_every_python_that_is_allowed_has_wheels():
    """Of the dependencies that publish no source, and so cannot be built."""
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    locked = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    binary = [each for each in locked if "wheels" in each and "sdist" not in each and each["name"] != "pywin32"]
    assert binary
    for version in [(3, minor) for minor in range(8, 30) if f"3.{minor}" in allowed]:
        usable = {*cpython_tags(version, platforms=LINUX), *compatible_tags(version, platforms=LINUX)}
        for package in binary:
            names = [wheel["url"].rpartition("/")[2] for wheel in package["wheels"]]
            assert any(usable & parse_wheel_filename(name)[3] for name in names), (version, package["name"])
