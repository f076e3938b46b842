import json
import re
import sys
import time

import psutil
import pytest

from sparsekit_widgets import launcher
from tests.course.lessons import LESSONS


@pytest.fixture
def launch(monkeypatch, tmp_path):
    """Return a function that runs the launcher with JupyterLab mocked and returns its argv."""

    def run_launcher(*arguments):
        jupyter_arguments = []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["sparsekit-course", *arguments])
        monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", jupyter_arguments.extend)
        monkeypatch.setattr(launcher, "PRECOMPILE_COMMAND", [sys.executable, "-c", ""])
        launcher.main()
        return jupyter_arguments

    return run_launcher


def test_launcher_keeps_edits_and_restores_deleted_lesson(launch, tmp_path):
    launch("my lessons")
    edited_path, deleted_path = (tmp_path / "my lessons" / lesson.name for lesson in LESSONS[:2])
    edited_path.write_text("my notes")
    deleted_path.unlink()
    launch("my lessons")
    assert edited_path.read_text() == "my notes"
    assert deleted_path.read_bytes() == LESSONS[1].read_bytes()


def test_launcher_passes_first_lesson_and_options_to_jupyter(launch, tmp_path):
    first_lesson_name = LESSONS[0].name
    assert launch("--port", "9999") == [
        first_lesson_name,
        f"--LabApp.default_url=/lab/tree/{first_lesson_name}",
        *launcher.SERVER_OPTIONS,
        "--port",
        "9999",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["sparsekit-lessons"]


def test_launcher_exits_when_destination_is_a_file(launch, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SystemExit, match="cannot be copied to notes"):
        launch("notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_launcher_reports_outdated_lessons_without_overwriting(
    launch, tmp_path, capsys, monkeypatch
):
    def write_lesson(directory, name, edition, text):
        metadata = {"sparsekit_edition": edition} if edition else {}
        (tmp_path / directory).mkdir(exist_ok=True)
        (tmp_path / directory / name).write_text(
            json.dumps({"metadata": metadata, "cells": [text]})
        )
        return tmp_path / directory / name

    editions = {"edited.ipynb": "new", "older.ipynb": "old", "first-release.ipynb": None}
    packaged_lessons = [write_lesson("course", name, "new", "packaged") for name in editions]
    copies = [write_lesson("mine", name, edition, "my notes") for name, edition in editions.items()]
    monkeypatch.setattr(launcher, "list_lessons", lambda: packaged_lessons)
    launch("mine")
    assert re.findall(r"\S+\.ipynb", capsys.readouterr().out) == list(editions)[1:]
    assert all("my notes" in copy.read_text() for copy in copies)
    copies[1].rename(tmp_path / "mine" / "my-older.ipynb")
    launch("mine")
    assert launcher.find_outdated_lessons(tmp_path / "mine") == ["first-release.ipynb"]


def test_launcher_precompiles_while_jupyter_runs_and_stops_on_exit(tmp_path, monkeypatch):
    pid_file = tmp_path / "pid"
    script = f"import os, time; print(os.getpid(), file=open({str(pid_file)!r}, 'w'), flush=True)"
    command = [sys.executable, "-c", f"{script}; time.sleep(300)"]

    def wait_until_started(*_):
        deadline = time.monotonic() + 60
        while not (pid_file.exists() and pid_file.read_text()) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert psutil.pid_exists(int(pid_file.read_text()))

    monkeypatch.setattr(launcher, "PRECOMPILE_COMMAND", command)
    monkeypatch.setattr(launcher, "open_jupyter_lab", wait_until_started)
    monkeypatch.setattr("sys.argv", ["sparsekit-course", str(tmp_path)])
    launcher.main()
    assert not psutil.pid_exists(int(pid_file.read_text()))
