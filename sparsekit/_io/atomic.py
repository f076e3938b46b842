"""Atomic file output: the destination is either complete or unchanged."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_output_path(path: Path, *, overwrite: bool) -> None:
    """Raise ``FileExistsError`` if ``path`` exists and ``overwrite`` is false."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists: choose another path, or pass overwrite=True")


@contextmanager
def write_atomically(path: Path, *, overwrite: bool) -> Iterator[BinaryIO]:
    """Open a temporary binary file that replaces ``path`` when the block exits without an error.

    Missing parent directories are created. An existing file keeps its permissions, and a symbolic
    link keeps pointing to the replaced file.
    """
    check_output_path(path, overwrite=overwrite)
    destination = path.resolve()
    if destination.exists() and not os.access(destination, os.W_OK):
        raise PermissionError(f"{path} is read-only")  # a rename would ignore the file's mode
    destination.parent.mkdir(parents=True, exist_ok=True)
    # Unlike mkstemp, a file opened in a temporary directory gets its mode from the umask.
    with tempfile.TemporaryDirectory(prefix=".", dir=destination.parent) as directory:
        temporary_path = Path(directory, destination.name)
        with temporary_path.open("wb") as file:
            yield file
        with temporary_path.open("rb+") as file:  # reopened, since the caller may have closed it
            os.fsync(file.fileno())
        check_output_path(path, overwrite=overwrite)  # it may have been created during the write
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)
