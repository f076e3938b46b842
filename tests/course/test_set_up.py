"""Tests of interpreter discovery, installation and virtual environment creation in course.py."""

import ast
import os
import sys
import tomllib
from pathlib import Path

import pytest

import course
from course import PYTHON_VERSION, ROOT, Interpreter

REAL_PYTHON = Path(sys.executable).resolve()


def write_shell_script(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def write_mock_interpreter(path, version="3.15"):
    """Write a mock interpreter that reports ``version`` and has no pip."""
    return write_shell_script(
        path, f"""[ "$1" = -I ] && echo '["{path}", "{version}", "x86_64", ""]'"""
    )


@pytest.fixture
def bin_directory(tmp_path, monkeypatch):
    """Set PATH to one directory, whose only interpreter does not match PYTHON_VERSION."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("sys.executable", str(write_mock_interpreter(tmp_path / "bin" / "python3")))
    monkeypatch.setattr(course, "VENV", tmp_path / ".venv")
    monkeypatch.setattr(course, "VENV_SCRIPTS", tmp_path / ".venv" / "bin")
    monkeypatch.setattr(course, "VENV_PYTHON", tmp_path / ".venv" / "bin" / "python")
    return tmp_path / "bin"


@pytest.fixture
def commands(monkeypatch):
    """Mock ``course.run_command``, and return the list of its recorded calls."""
    recorded = []
    monkeypatch.setattr(course, "run_command", lambda *command, **_: recorded.append(command))
    return recorded


def test_python_version_is_the_same_in_every_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["requires-python"] == f">={PYTHON_VERSION}"
    assert (ROOT / "binder" / "runtime.txt").read_text() == f"python-{PYTHON_VERSION}\n"


def test_course_script_parses_as_python_3_8():
    tree = ast.parse(Path(course.__file__).read_text(encoding="utf-8"), feature_version=(3, 8))
    assert ast.unparse(tree.body[1]) == "from __future__ import annotations"


def test_create_venv_skips_a_broken_shim_on_path(bin_directory, commands, monkeypatch):
    write_shell_script(bin_directory / f"python{PYTHON_VERSION}", "exit 127")
    second_directory = bin_directory.with_name("local")
    second_directory.mkdir()
    (second_directory / f"python{PYTHON_VERSION}").symlink_to(REAL_PYTHON)
    monkeypatch.setenv("PATH", f"{bin_directory}{os.pathsep}{second_directory}")
    course.create_venv()
    assert commands == [(REAL_PYTHON, "-m", "venv", "--clear", course.VENV)]


def test_create_venv_finds_an_inactive_pyenv_version(bin_directory, commands):
    prefix = bin_directory.with_name("version")
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "python").symlink_to(REAL_PYTHON)
    write_shell_script(bin_directory / "pyenv", f"echo {prefix}")
    course.create_venv()
    assert commands[0][0] == REAL_PYTHON


@pytest.mark.parametrize("uv_is_installed", [True, False])
def test_create_venv_installs_python_with_uv(bin_directory, commands, uv_is_installed):
    install_log = bin_directory.with_name("downloaded")
    uv = write_shell_script(
        (bin_directory if uv_is_installed else bin_directory.parent) / "uv",
        f'if [ "$2" = install ]; then echo "$*" > {install_log}\n'
        f"else [ -f {install_log} ] && echo {REAL_PYTHON}; fi",
    )
    if not uv_is_installed:  # mock pip: the sixth argument is the --target directory
        write_shell_script(
            Path(sys.executable),
            f'[ "$2" = pip ] || exit 1\n/bin/mkdir "$6/bin" && /bin/cp {uv} "$6/bin"',
        )
    course.create_venv()
    assert install_log.read_text().split()[-1] == PYTHON_VERSION
    assert commands[0][0] == REAL_PYTHON


@pytest.mark.parametrize("uv_is_installed", [True, False])
def test_create_venv_explains_how_to_install_python(bin_directory, commands, uv_is_installed):
    if uv_is_installed:
        write_shell_script(bin_directory / "uv", "exit 2")
    with pytest.raises(SystemExit, match=rf"needs Python {PYTHON_VERSION}.*python\.org"):
        course.create_venv()
    assert commands == []


@pytest.mark.slow
@pytest.mark.parametrize("old_version", ["3.11", f"{PYTHON_VERSION}t"])
def test_create_venv_rebuilds_once_on_version_mismatch(bin_directory, old_version):
    (bin_directory / f"python{PYTHON_VERSION}").symlink_to(REAL_PYTHON)
    write_mock_interpreter(course.VENV_PYTHON, old_version)
    stamp_file = course.VENV / "installed-course"
    for path in (course.VENV / "pyvenv.cfg", course.VENV_SCRIPTS / "pip", stamp_file):
        path.touch()
    course.create_venv()
    assert course.inspect_interpreter(course.VENV_PYTHON).version == PYTHON_VERSION
    assert not stamp_file.exists()
    stamp_file.touch()
    course.create_venv()
    assert stamp_file.exists()


def test_create_venv_does_not_delete_a_non_venv_directory(bin_directory, commands):
    course.VENV.mkdir()
    (course.VENV / "notes.txt").touch()
    with pytest.raises(SystemExit, match="not a virtual environment"):
        course.create_venv()
    assert commands == []


@pytest.mark.parametrize(
    ("machine", "macos_version", "message"),
    [
        ("x86_64", "15.1", "Intel Mac"),
        ("arm64", "13.6.1", "macOS 13.6.1"),
        ("arm64", "14.0", None),
        ("ARM64", "", None),
        ("aarch64", "", None),
    ],
)
def test_create_venv_rejects_platforms_without_wheels(
    machine, macos_version, message, bin_directory, commands, monkeypatch
):
    interpreter = Interpreter("python", PYTHON_VERSION, machine, macos_version)
    monkeypatch.setattr(course, "find_installed_interpreter", lambda: interpreter)
    if message:
        with pytest.raises(SystemExit, match=f"not built for .*{message}"):
            course.create_venv()
    else:
        course.create_venv()
    assert len(commands) == (0 if message else 1)


def test_quick_option_selects_tests_by_marker(commands, monkeypatch):
    monkeypatch.setattr(course, "install_project", lambda _: None)
    course.main(["test", "--quick", "tests/lp"])
    assert commands[-1][-3:] == ("-m", course.QUICK_MARKERS, "tests/lp")
