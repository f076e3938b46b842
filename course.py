"""Install the course in .venv, then open, test, check, publish or teach it.

python3 course.py [JupyterLab options]
python3 course.py test [--quick] [pytest options]
python3 course.py check
python3 course.py site [DIRECTORY]
python3 course.py assign DIRECTORY
python3 course.py grade SUBMISSIONS [--timeout SECONDS]
"""

# This file runs on Python 3.8 or newer, and imports only the standard library.
from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
VENV_SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
VENV_PYTHON = VENV_SCRIPTS / "python"
CONSTRAINTS_PATH = Path("binder", "requirements.txt")
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
MIN_MACOS_VERSION = 14
QUICK_MARKERS = "not slow and not browser and not research_data"

_INSPECT_INTERPRETER = """
import json, platform, sys, sysconfig
# A free-threaded build needs other wheels, so its version carries the usual suffix.
suffix = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
version = "%d.%d" % sys.version_info[:2] + suffix
executable = getattr(sys, "_base_executable", sys.executable)  # outside any environment
print(json.dumps([executable, version, platform.machine(), platform.mac_ver()[0]]))
"""


class Interpreter(NamedTuple):
    """A Python installation. ``macos_version`` is empty on other systems."""

    executable: str
    version: str
    machine: str
    macos_version: str


def read_output(*command: object) -> str:
    """Return the standard output of a command, or "" if it is missing or fails."""
    try:
        process = subprocess.run(list(map(str, command)), capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(process.stdout).strip()


def inspect_interpreter(*command: object) -> Interpreter | None:
    """Return the interpreter that a command starts, if it has the required version."""
    output = read_output(*command, "-I", "-c", _INSPECT_INTERPRETER)
    interpreter = Interpreter(*json.loads(output)) if output else None
    return interpreter if interpreter and interpreter.version == PYTHON_VERSION else None


def list_interpreter_commands() -> Iterator[list[object]]:
    """Yield commands that may start an installed Python of the required version."""
    yield [sys.executable]
    for directory in os.get_exec_path():
        yield [Path(directory, f"python{PYTHON_VERSION}")]
    yield ["py", f"-{PYTHON_VERSION}"]  # the Windows launcher
    if prefix := read_output("pyenv", "prefix", PYTHON_VERSION):
        yield [Path(prefix, "bin", "python")]


def find_installed_interpreter() -> Interpreter | None:
    """Return an installed Python of the required version, preferring one that has wheels."""
    unsupported = None
    for command in list_interpreter_commands():
        interpreter = inspect_interpreter(*command)
        if interpreter and not describe_unsupported_platform(interpreter):
            return interpreter
        unsupported = unsupported or interpreter
    return unsupported


def obtain_interpreter_with_uv() -> Interpreter | None:
    """Return uv's Python of the required version, downloading uv and that Python as needed."""
    print(f"Python {PYTHON_VERSION} was not found. Obtaining it with uv.", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        uv = shutil.which("uv")
        if not uv:
            pip_command = [sys.executable, "-m", "pip", "install", "--only-binary=:all:"]
            read_output(*pip_command, "--target", directory, "uv")
            uv = shutil.which("uv", path=str(Path(directory, "bin")))
        if not uv:
            return None
        find_command = [uv, "python", "find", "--system", "--no-project", PYTHON_VERSION]
        if not read_output(*find_command):
            # --no-bin installs no executable on the user's PATH.
            subprocess.run([uv, "python", "install", "--no-bin", PYTHON_VERSION], check=False)
        executable = read_output(*find_command)
    return inspect_interpreter(executable) if executable else None


def describe_unsupported_platform(interpreter: Interpreter) -> str:
    """Return the interpreter's platform if the pinned packages have no wheels for it, else ""."""
    if not interpreter.macos_version:
        return ""
    if interpreter.machine != "arm64":
        return "an Intel Mac, or an Intel build of Python"
    if int(interpreter.macos_version.split(".")[0]) < MIN_MACOS_VERSION:
        return f"macOS {interpreter.macos_version}"
    return ""


def create_venv() -> None:
    """Create .venv, unless it already has the required Python version."""
    if inspect_interpreter(VENV_PYTHON):
        if not any(VENV_SCRIPTS.glob("pip*")):
            run_command(VENV_PYTHON, "-m", "ensurepip")
        return
    if VENV.exists() and any(VENV.iterdir()) and not (VENV / "pyvenv.cfg").exists():
        sys.exit(f"{VENV} is not a virtual environment. Move it away, then try again.")
    interpreter = find_installed_interpreter() or obtain_interpreter_with_uv()
    if not interpreter:
        sys.exit(
            f"The course needs Python {PYTHON_VERSION}, and uv could not obtain it. Install it "
            "from https://www.python.org/downloads/ or with your package manager, then run this "
            "command again. It does not have to be your default Python."
        )
    if platform := describe_unsupported_platform(interpreter):
        sys.exit(
            f"The course's packages are not built for {platform}. They need Linux, Windows, or "
            f"macOS {MIN_MACOS_VERSION} or newer on Apple silicon. Elsewhere, use Binder: see "
            "docs/teaching.md."
        )
    action = "Rebuilding" if VENV.exists() else "Creating"
    print(f"{action} .venv with Python {PYTHON_VERSION}.", flush=True)
    # A relocatable Python, such as uv's, finds its standard library only by its real path.
    run_command(Path(interpreter.executable).resolve(), "-m", "venv", "--clear", VENV)


def run_command(*command: object, cwd: Path = ROOT, **environment: str) -> None:
    """Run a command with .venv first on PATH, and exit with its status if it fails."""
    environment["PATH"] = f"{VENV_SCRIPTS}{os.pathsep}{os.environ.get('PATH', '')}"
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, cwd=cwd, env={**os.environ, **environment}) as process:
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        while process.poll() is None:
            # The child receives Ctrl-C too, and JupyterLab then asks for confirmation.
            with contextlib.suppress(KeyboardInterrupt):
                process.wait()
    if process.returncode:
        sys.exit(process.returncode)


def install_project(extras: str) -> None:
    """Install the project with ``extras``, unless its requirements and path are unchanged."""
    create_venv()
    inputs = (
        (ROOT / "pyproject.toml").read_bytes()
        + (ROOT / CONSTRAINTS_PATH).read_bytes()
        + bytes(ROOT)
    )
    stamp_file = VENV / f"installed-{extras}-{hashlib.sha256(inputs).hexdigest()[:12]}"
    if stamp_file.exists():
        return
    print("Installing into .venv. This takes a minute or two, the first time only.", flush=True)
    pip = (VENV_PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    # Building numba or PyAV from source needs compilers and takes an hour.
    run_command(
        *pip, "--only-binary=:all:", "--constraint", CONSTRAINTS_PATH, "--editable", f".[{extras}]"
    )
    stamp_file.touch()


def run_tests(options: list[str]) -> None:
    install_project("course,test")
    run_command(VENV_PYTHON, "-m", "sparsekit.precompile")
    # loadfile sends all cells of a notebook to one worker, in order.
    pytest = ["-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
    for option in options:
        pytest += ["-m", QUICK_MARKERS] if option == "--quick" else [option]
    run_command(VENV_PYTHON, *pytest, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def run_checks() -> None:
    install_project("course,test,check")
    run_command(VENV_PYTHON, "-m", "ruff", "check")
    run_command(VENV_PYTHON, "-m", "ruff", "format", "--check")
    run_command(VENV_PYTHON, "-m", "mypy")


def main(arguments: list[str]) -> None:
    command, *options = arguments or [""]
    if command in ("-h", "--help"):
        print(__doc__)
    elif command == "test":
        run_tests(options)
    elif command == "check":
        run_checks()
    elif command == "site":
        install_project("course,site")
        run_command(VENV_PYTHON, "-P", "-m", "tools.website", *options, cwd=Path.cwd())
    elif command in ("assign", "grade"):
        install_project("course,teach")
        # Run as a script: under -m, a file in the working directory could shadow a module.
        run_command(VENV_PYTHON, ROOT / "tools" / "assignments.py", *arguments, cwd=Path.cwd())
    else:
        install_project("course")
        run_command(VENV_SCRIPTS / "sparsekit-course", "notebooks", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
