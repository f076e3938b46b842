"""The API reference, and the links between it, the lessons and the published algorithms."""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from tools.website.project import LESSONS, get_lesson_id

_FAMILIES = ["lp", "mrf", "nmf", "video", "motion", "mil"]
_MODULES = [
    *(f"{f}{part}" for f in _FAMILIES for part in ("", ".reference")),
    "datasets",
    "metrics",
]
_LESSON_ID_PATTERN = r"\b\d\d[a-z]?\b"


@cache
def _collect_public_objects() -> dict[str, Any]:
    """Return every public function and class, keyed by a name such as ``lp.gst``."""
    objects = {}
    for name in _MODULES:
        module = importlib.import_module(f"sparsekit.{name}")
        defined_names = (
            n for n, f in vars(module).items() if inspect.getmodule(f) is module and n[0] != "_"
        )
        for member in getattr(module, "__all__", None) or defined_names:
            if callable(obj := getattr(module, member)):
                objects[f"{name}.{member}"] = obj
    return objects


@cache
def _find_used_names(lesson: Path) -> list[str]:
    """Return the public names that ``lesson`` uses, and the reference functions that it defines."""
    cells = nbformat.read(lesson, as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    return [
        name
        for name, obj in _collect_public_objects().items()
        if re.search(rf"\b{re.escape(name)}\b", code)
        or (".reference." in name and f'"""{obj.__doc__.splitlines()[0]}' in code)
    ]


def format_api_links(lesson: Path) -> str:
    """Return the Markdown that lists the library names used in ``lesson``."""
    names = [name for name in _find_used_names(lesson) if not name.startswith("datasets.")]
    return f"**In the library:** {', '.join(f'`{name}`' for name in names)}." if names else ""


def write_pages(source: Path) -> list[str]:
    (source / "api").mkdir()
    for module in _MODULES:
        lines = [module, "=" * len(module), "", f".. automodule:: sparsekit.{module}"]
        for name, obj in _collect_public_objects().items():
            if name.rpartition(".")[0] == module:
                lines += ["", *_format_entry(name.rpartition(".")[2], obj)]
        (source / "api" / f"{module}.rst").write_text("\n".join(lines), encoding="utf-8")
    return [f"api/{module}" for module in _MODULES]


def _format_entry(name: str, obj: Any) -> list[str]:
    if not inspect.isclass(obj):
        return [f".. autofunction:: {name}", ""]
    methods = (f"   .. auto{kind}:: {method}\n" for method, kind in _list_members(obj).items())
    return [f".. autoclass:: {name}", "", *methods]


def _list_members(cls: type) -> dict[str, str]:
    """Return the public methods and properties defined in sparsekit, excluding scikit-learn's."""
    sparsekit_bases = (base for base in cls.__mro__ if base.__module__.startswith("sparsekit"))
    return {
        name: "property" if isinstance(member, property) else "method"
        for base in sparsekit_bases
        for name, member in vars(base).items()
        if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, property))
    }


def _link_docstring(
    _app: Sphinx, _kind: str, name: str, _obj: Any, _options: Any, lines: list[str]
) -> None:
    pages = {get_lesson_id(lesson): f"/notebooks/{lesson.stem}" for lesson in LESSONS}

    def format_lesson_link(match: re.Match[str]) -> str:
        return f":doc:`{match[0]} <{pages[match[0]]}>`"

    mention_pattern = (
        rf"[Ll]essons?\s+{_LESSON_ID_PATTERN}((,|\s+and|\s+to)\s+{_LESSON_ID_PATTERN})*"
    )
    text = re.sub(
        mention_pattern,
        lambda match: re.sub(_LESSON_ID_PATTERN, format_lesson_link, match[0]),
        "\n".join(lines),
    )
    short_name = name.removeprefix("sparsekit.")
    if lesson_ids := [
        get_lesson_id(lesson) for lesson in LESSONS if short_name in _find_used_names(lesson)
    ]:
        links = re.sub(_LESSON_ID_PATTERN, format_lesson_link, ", ".join(lesson_ids))
        text += f"\n\n**Lessons that use it:** {links}."
    reference_names = [
        f"``{other}``"
        for other, obj in _collect_public_objects().items()
        if ".reference." in other and re.search(rf"^\s*{re.escape(name)} :", obj.__doc__, re.M)
    ]
    if reference_names:
        text += f"\n\n**As published, in plain NumPy:** {', '.join(reference_names)}."
    lines[:] = [*text.split("\n"), ""]


def _escape_rst_markup(*event: Any) -> None:
    """Escape ``|x|`` and ``n_components_`` outside code, which reST would parse as markup."""
    lines = event[-1]
    code_or_markup = r"(?sm)(``.*?``|^ *>>>.*?(?=\n\n|\Z)|^:[^:]*:)|(\||(?<=[a-z])_\b)"
    text = re.sub(code_or_markup, lambda match: match[1] or f"\\{match[2]}", "\n".join(lines))
    lines[:] = text.split("\n")


def _link_names(app: Sphinx, tree: nodes.document) -> None:
    """Link each inline literal that is a public name to its API entry."""
    page_name = app.env.docname.rpartition("/")[2]  # on a family's page, its names need no prefix
    for literal in list(tree.findall(nodes.literal)):
        literal_name = literal.astext().partition("(")[0].removeprefix("sparsekit.")
        name = next(
            (
                n
                for n in (literal_name, f"{page_name}.{literal_name}")
                if n in _collect_public_objects()
            ),
            None,
        )
        is_linkable = not isinstance(
            literal.parent, nodes.reference | addnodes.pending_xref | nodes.title
        )
        if name and is_linkable:
            link = addnodes.pending_xref(
                refdomain="py", reftype="obj", reftarget=f"sparsekit.{name}", refwarn=True
            )
            literal.replace_self(link)
            link.append(literal)


def setup(app: Sphinx) -> None:
    for handler in (_escape_rst_markup, _link_docstring):
        app.connect("autodoc-process-docstring", handler, priority=600)  # after napoleon
    app.connect("doctree-read", _link_names)
