"""Keeping the demo away from a real installation. This runs before Django's settings are read."""

import os
from pathlib import Path


def isolate(folder: Path) -> None:
    """Use this data folder with the embedded database and broker, whatever the environment names."""
    for name in list(os.environ):
        if name.startswith(("CELERY_", "PLANGATE_OIDC_")) or name in ("DATABASE_URL", "PLANGATE_SECRET_KEY"):
            del os.environ[name]
    os.environ["PLANGATE_HOME"] = str(folder)
