import pytest

from tests.plangate.backup.support import unused


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with unused(tmp_path / "target", url) as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    with unused(tmp_path / "embedded") as server:
        yield server
