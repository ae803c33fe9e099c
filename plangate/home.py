"""The data folder. This is read before Django's settings, so it imports nothing of Django."""

import os
from pathlib import Path

import platformdirs

ADDRESS_FILE = "address"
SECRET_KEY_FILE = "secret.key"  # noqa: S105


class StartError(Exception):
    """Plangate cannot start, for a reason that fits on one line."""


def home() -> Path:
    return Path(os.environ.get("PLANGATE_HOME") or platformdirs.user_data_path("plangate")).expanduser().absolute()


def prepared_home() -> Path:
    folder = home()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "lock").touch()
    except OSError as error:
        raise StartError(f"The data folder {folder} cannot be written: {error.strerror}. Set PLANGATE_HOME.") from None
    return folder
