"""Build the website from the saved lessons, the docs and the docstrings."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from sphinx.cmd.build import build_main

from tools.website import api, mathml, sliders
from tools.website.project import LESSONS, ROOT, make_binder_url

_GUIDES = ["lp", "photographs", "mrf", "nmf", "video", "motion", "mil"]


def prepare_sources(source: Path, n_slider_positions: int) -> None:
    """Copy the pages to ``source`` in the repository's layout, so that relative links resolve."""
    shutil.copytree(ROOT / "docs", source / "docs")
    shutil.copy(ROOT / "CHANGELOG.md", source)
    shutil.copy(ROOT / "CONTRIBUTING.md", source)
    for linked_path in [*ROOT.glob("sparsekit/**/CREDIT*.md"), ROOT / "benchmarks" / "results.md"]:
        page = source / linked_path.relative_to(ROOT)
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_bytes(b"---\norphan: true\n---\n" + linked_path.read_bytes())
    (source / "notebooks").mkdir()
    for lesson in LESSONS:
        print(f"rendering the slider frames of {lesson.stem}", flush=True)
        notebook = nbformat.read(lesson, as_version=4)
        sliders.replace_widget_outputs(notebook, source / "_static", n_slider_positions)
        if url := make_binder_url(lesson):
            title, _, cell_body = notebook.cells[0].source.partition("\n")
            button = f'<a class="binder" href="{url}">Run this lesson on Binder</a>'
            notebook.cells[0].source = f"{title}\n\n{button}\n{cell_body}"
        api_links_cell = nbformat.v4.new_markdown_cell(api.format_api_links(lesson), id="library")
        notebook.cells.append(api_links_cell)
        nbformat.write(notebook, source / "notebooks" / lesson.name)
    mathml.write_font(source / "_static")
    other_pages = sorted(
        {page.stem for page in (ROOT / "docs").glob("*.md")} - {"glossary", *_GUIDES}
    )
    contents = {
        "Lessons": [*(f"notebooks/{lesson.stem}" for lesson in LESSONS), "docs/glossary"],
        "Manual": [
            *(f"docs/{name}" for name in [*_GUIDES, *other_pages]),
            "CONTRIBUTING",
            "CHANGELOG",
        ],
        "API": api.write_pages(source),
    }
    index_page = (ROOT / "README.md").read_text(encoding="utf-8")
    for caption, pages in contents.items():
        index_page += "\n".join(
            ["\n```{toctree}", ":hidden:", f":caption: {caption}\n", *pages, "```\n"]
        )
    (source / "index.md").write_text(index_page, encoding="utf-8")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="course.py site", description=__doc__)
    parser.add_argument("output_directory", nargs="?", type=Path, default=ROOT / "site")
    parser.add_argument("--stops", type=int, default=21, help="maximum positions per slider")
    options = parser.parse_args(arguments)
    output_directory = options.output_directory.resolve()
    if (
        output_directory.exists()
        and any(output_directory.iterdir())
        and not (output_directory / ".buildinfo").exists()
    ):
        parser.error(f"{output_directory} contains other files; use an empty or new directory")
    with tempfile.TemporaryDirectory() as temporary_directory:
        source = Path(temporary_directory, "source")
        prepare_sources(source, max(options.stops, 2))
        shutil.copytree(Path(__file__).with_name("static"), source / "_static", dirs_exist_ok=True)
        shutil.copy(Path(__file__).with_name("conf.py"), source)
        path_arguments = [
            "--doctree-dir",
            f"{temporary_directory}/trees",
            str(source),
            str(output_directory),
        ]
        exit_code = build_main(["--quiet", "--fail-on-warning", "--write-all", *path_arguments])
    if not exit_code:
        print(f"Open {output_directory / 'index.html'}, or upload its directory to a static host.")
    return exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
