"""The project's settings, in a throwaway data folder and never on the developer's own database or broker."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

from tests.support.services import Postgres, start_postgres

for name in [
    name for name in os.environ if name.startswith(("PLANGATE_", "CELERY_", "EMAIL_")) or name == "DATABASE_URL"
]:
    del os.environ[name]
os.environ["PLANGATE_HOME"] = tempfile.mkdtemp(prefix="plangate tests ")
atexit.register(shutil.rmtree, os.environ["PLANGATE_HOME"], ignore_errors=True)

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles the same files
sys.dont_write_bytecode = False
gc.set_threshold(50_000)  # at the usual 700, importing and migrating spend much of their time in collections

Postgres.syncs = False
SCALED_OUT = os.environ.get("TEST_SETUP") == "scaled"
if SCALED_OUT:
    os.environ["DATABASE_URL"] = start_postgres().url

from plangate.settings import *  # noqa: E402, F403

os.environ.pop("DATABASE_URL", None)
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Or each test client would list the static files, which only real servers need.
SERVESTATIC_USE_FINDERS = SERVESTATIC_USE_STATIC_ROOT = False
