import shutil

import pytest


@pytest.fixture
def own_key(api, settings, tmp_path):
    """A data folder for this test's rotations and seals, with a copy of the key that has signed so far."""
    settings.LEDGER_KEY_FILE = tmp_path / "ledger.key"
    shutil.copy(settings.PLANGATE_HOME / "ledger.key", settings.LEDGER_KEY_FILE)
    return settings.LEDGER_KEY_FILE
