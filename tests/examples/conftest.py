import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A fresh folder for the tools' own data."""
    monkeypatch.setenv("PLANGATE_HOME", str(tmp_path))
    return tmp_path
