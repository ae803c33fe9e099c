"""A copy of the project, to build and install from."""

import shutil
import subprocess

from tests.support.databases import ROOT

_NOT_SOURCES = shutil.ignore_patterns(".*", "__pycache__", "dist", "node_modules", "tests")


def copy_sources(folder):
    return shutil.copytree(ROOT, folder, ignore=_NOT_SOURCES)


def git_url(folder):
    """Makes a repository of the folder."""
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "A copy"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}"
