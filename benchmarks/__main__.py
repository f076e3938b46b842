"""Run benchmarks on one thread, print their tables, and with --write put them in the docs.

A family's module lists its sections in ``TIMED`` and, where only quality is measured, ``UNTIMED``.
A section is a function that yields rows; its docstring is the table's title and method.
"""

import argparse
import importlib
import inspect
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import Row
from sparsekit.datasets import DataUnavailableError

FAMILIES = (
    "lp",
    "mrf",
    "photographs",
    "nmf",
    "video",
    "motion",
    "mil",
    "tables",
    "calls",
    "course",
)
DOCS_PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
RESULTS = Path(__file__).with_name("results.md")
type Section = Callable[[], Iterable[Row]]


def run_section(section: Section) -> str:
    title, _, method = (inspect.getdoc(section) or "").partition("\n")
    with threadpool_limits(1):
        rows = list(section())
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join(filter(None, [f"### {title.rstrip('.')}", method.strip(), table])) + "\n"


def write_section(family: str, name: str, markdown: str) -> None:
    """Replace the section's table in the file that has it. A new section goes in results.md."""
    path = DOCS_PAGE if f"<!-- {name} -->" in DOCS_PAGE.read_text(encoding="utf-8") else RESULTS
    document = path.read_text(encoding="utf-8")
    section_text = f"<!-- {name} -->\n{markdown}\n"
    existing_section = re.search(rf"<!-- {re.escape(name)} -->\n.*?(?=<!-- )", document, re.DOTALL)
    start, end = (
        existing_section.span()
        if existing_section
        else (document.index(f"<!-- end of {family} -->"),) * 2
    )
    path.write_text(document[:start] + section_text + document[end:], encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=FAMILIES, help="a family, or family.section")
    parser.add_argument("--only", choices=["timed", "untimed"])
    parser.add_argument("--write", action="store_true", help="update the tables in the docs")
    options = parser.parse_args()
    for name in options.names:
        family, _, requested_section = name.partition(".")
        if family not in FAMILIES:
            parser.error(f"family must be one of {', '.join(FAMILIES)}; got {family!r}")
        module = importlib.import_module(f"benchmarks.{family}")
        kinds = [options.only] if options.only else ["timed", "untimed"]
        sections = {s.__name__: s for kind in kinds for s in getattr(module, kind.upper())}
        if requested_section and requested_section not in sections:
            parser.error(f"section must be one of {', '.join(sections)}; got {requested_section!r}")
        for section in [requested_section] if requested_section else sections:
            try:
                markdown = run_section(sections[section])
            except DataUnavailableError as error:
                print(f"{family}.{section} was not run: {error}\n")
                continue
            print(markdown, flush=True)
            if options.write:
                write_section(family, f"{family}.{section}", markdown)


if __name__ == "__main__":
    main()
