"""Atomic file output."""

import stat

import pytest

from sparsekit._io.atomic import write_atomically


def test_write_atomically_keeps_original_on_error(tmp_path):
    path = tmp_path / "output.bin"
    path.write_bytes(b"original")

    def write_partially():
        with write_atomically(path, overwrite=True) as file:
            file.write(b"partial")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_partially()
    assert path.read_bytes() == b"original"
    assert list(tmp_path.iterdir()) == [path]


def test_write_atomically_rejects_existing_file(tmp_path):
    path = tmp_path / "output.bin"
    path.write_bytes(b"original")
    with pytest.raises(FileExistsError, match="overwrite"), write_atomically(path, overwrite=False):
        pass
    assert path.read_bytes() == b"original"


def test_write_atomically_preserves_mode_and_symbolic_link(tmp_path):
    path = tmp_path / "output.bin"
    path.write_bytes(b"original")
    path.chmod(0o640)
    link = tmp_path / "link.bin"
    link.symlink_to(path)
    with write_atomically(link, overwrite=True) as file:
        file.write(b"replacement")
    assert link.is_symlink()
    assert path.read_bytes() == b"replacement"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_write_atomically_creates_parent_directories(tmp_path):
    path = tmp_path / "results" / "output.bin"
    with write_atomically(path, overwrite=False) as file:
        file.write(b"content")
    assert path.read_bytes() == b"content"
