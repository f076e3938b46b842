"""Tests of the import rules between packages."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from tests.course.lessons import LESSONS, ROOT, read_cells

BENCHMARK_PACKAGES = {"bm3d", "celer", "cv2", "maxflow", "scenedetect", "skglm", "sporco"}
UI_PACKAGES = {"IPython", "ipywidgets", "matplotlib", "sparsekit_widgets"}
DEVELOPMENT_PACKAGES = {"benchmarks", "tests", "tools"}
FAMILIES = ("lp", "mil", "motion", "mrf", "nmf", "video")


def iter_imports(source):
    """Yield each imported dotted name as a list of components."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*(node.module or "").split("."), alias.name] for alias in node.names)


def find_forbidden_imports(source, forbidden_packages, allow_private=False):
    for parts in iter_imports(source):
        is_private = parts[0] == "sparsekit" and any(part.startswith("_") for part in parts)
        if parts[0] in forbidden_packages | BENCHMARK_PACKAGES | DEVELOPMENT_PACKAGES or (
            is_private and not allow_private
        ):
            yield ".".join(parts)


def read_sources(directory):
    return [path.read_text(encoding="utf-8") for path in (ROOT / directory).rglob("*.py")]


def test_find_forbidden_imports_detects_violations():
    source = "import cv2\nfrom sparsekit.lp._thresholding import gst\nfrom sparsekit import lp"
    assert list(find_forbidden_imports(source, set())) == ["cv2", "sparsekit.lp._thresholding.gst"]


def test_library_imports_no_ui_package():
    assert [
        name
        for text in read_sources("sparsekit")
        for name in find_forbidden_imports(text, UI_PACKAGES, True)
    ] == []


def test_widgets_import_no_private_module_or_numba():
    assert [
        name for text in read_sources("widgets") for name in find_forbidden_imports(text, {"numba"})
    ] == []


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lessons_use_public_names(lesson):
    code = "\n".join(cell.source for cell in read_cells(lesson) if cell.cell_type == "code")
    assert list(find_forbidden_imports(code, set())) == []


@pytest.mark.parametrize("family", ["lp", "mrf", "nmf", "mil"])
def test_family_imports_no_other_family(family):
    other_families = {"lp", "mrf", "nmf", "mil", "motion", "video"} - {family}
    names = [parts for text in read_sources(f"sparsekit/{family}") for parts in iter_imports(text)]
    assert [
        parts for parts in names if parts[0] == "sparsekit" and parts[1] in other_families
    ] == []


def find_private_family_imports(source, family):
    """Return the private names that ``source`` imports from families other than ``family``."""
    return [
        ".".join(parts)
        for parts in iter_imports(source)
        if parts[0] == "sparsekit"
        and set(parts[1:2]) & (set(FAMILIES) - {family})
        and any(part.startswith("_") for part in parts[2:])
    ]


def test_find_private_family_imports_reports_only_other_families():
    source = (
        "from sparsekit.nmf._samples import Samples\nfrom sparsekit.nmf import NMF\n"
        "from sparsekit.video._shots import features\nfrom sparsekit._nmf_core import nnls"
    )
    assert find_private_family_imports(source, "video") == ["sparsekit.nmf._samples.Samples"]


@pytest.mark.parametrize("family", FAMILIES)
def test_family_imports_no_private_module_of_another_family(family):
    for source in read_sources(f"sparsekit/{family}"):
        assert find_private_family_imports(source, family) == []


def test_sparsekit_import_does_not_load_numerical_packages():
    script = "import sys, sparsekit; assert not {'numpy', 'numba', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def iter_library_imports():
    """Yield each library module with the set of library modules that it imports."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "sparsekit").rglob("*.py")
    }
    for module, path in paths.items():
        names = [
            name if (name := ".".join(parts)) in paths else ".".join(parts[:-1])
            for parts in iter_imports(path.read_text(encoding="utf-8"))
        ]
        yield module, {name for name in names if name in paths}


def test_library_has_no_import_cycles():
    def get_subpackage(module):
        return ".".join(module.split(".")[:2])

    modules = dict(iter_library_imports())
    subpackages = {}
    for module, names in modules.items():
        dependencies = set(map(get_subpackage, names)) - {get_subpackage(module)}
        subpackages.setdefault(get_subpackage(module), set()).update(dependencies)
    assert "sparsekit.nmf" in subpackages["sparsekit.video"]
    for graph in (modules, subpackages):
        TopologicalSorter(graph).prepare()  # raises CycleError, which lists the cycle


def test_library_uses_absolute_imports():
    """The JIT cache finds a compiled function's dependencies from absolute imports."""
    assert not [text for text in read_sources("sparsekit") if "\nfrom ." in text]


def test_library_directories_have_at_most_13_modules():
    module_counts = Counter(path.parent for path in (ROOT / "sparsekit").rglob("*.py"))
    assert {directory: count for directory, count in module_counts.items() if count > 13} == {}
