"""Repository paths and project metadata."""

import tomllib
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).resolve().parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def get_lesson_id(lesson: Path) -> str:
    return lesson.name.partition("-")[0]


def make_binder_url(lesson: Path) -> str | None:
    """Return the lesson's Binder URL, if ``[project.urls]`` in pyproject.toml has a Repository."""
    if repository := PROJECT.get("urls", {}).get("Repository"):
        base_url = f"https://mybinder.org/v2/git/{quote(repository, safe='')}/HEAD"
        return f"{base_url}?urlpath=lab/tree/notebooks/{lesson.name}"
    return None
