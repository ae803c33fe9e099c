"""Files that hold a secret. Only their owner can read them, and no reader sees one half written."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO


def create_once(path: Path, content: bytes) -> None:
    """Write the file unless it exists. Of racing processes, one wins whole."""
    with contextlib.suppress(FileExistsError), _draft(path, os.link) as file:
        file.write(content)


def replace(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def replacing(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    """A file to write, which takes this name only if the block ends well."""
    return _draft(path, os.replace)


@contextlib.contextmanager
def _draft(path: Path, publish: Callable[[str, Path], None]) -> Iterator[BinaryIO]:
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        publish(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Or a power cut could lose the name of a key that has already signed."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
