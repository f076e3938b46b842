"""Glossary search, which works without the repository's docs directory."""

import re
from pathlib import Path

from IPython.display import Markdown


def look_up(word: str = "") -> Markdown:
    """Return the glossary entries whose term contains ``word`` (case-insensitive; default all).

    Examples
    --------
    >>> look_up("lasso").data
    '- **Lasso**: ... ([02](02-sparse-coding.ipynb))'
    """
    package_directory = Path(__file__).parent
    # A wheel includes the glossary; an editable install leaves it in the checkout.
    candidate_paths = (
        package_directory / "glossary.md",
        package_directory / "../../docs/glossary.md",
    )
    text = next(filter(Path.exists, candidate_paths)).read_text(encoding="utf-8")
    entries = re.findall(r"(?m)^- (\*\*.+?): (.+)$", text.replace("../notebooks/", ""))
    matches = [
        f"- {term}: {definition}" for term, definition in entries if word.lower() in term.lower()
    ]
    return Markdown("\n".join(matches) or "The glossary has no such term.")
