"""Pickles, names, lessons and assignments from each release still work. record.py recorded them."""

import copy
import csv
import io
import json
import pickle
import pkgutil
import re
import shutil
from functools import cache
from pathlib import Path

import joblib
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

from sparsekit import lp, metrics, nmf, storage, video
from tests.course.lessons import ROOT
from tests.released.estimators import compute_outputs, fit_estimators, make_object_masks
from tests.released.interface import INTERFACES, get_parameter_names
from tests.released.record import list_exercise_ids, list_lesson_code
from tools import assignments

RECORDINGS_DIRECTORY = Path(__file__).parent
PICKLES = sorted(RECORDINGS_DIRECTORY.glob("format-*/*.pickle"))

# scikit-learn warns about any pickle from another of its versions.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def get_test_id(path):
    return f"{path.parent.name}/{path.stem}"


def parametrize_recordings(name):
    paths = sorted(RECORDINGS_DIRECTORY.glob(f"format-*/{name}"))
    return pytest.mark.parametrize("path", paths, ids=get_test_id)


def list_changed_lessons():
    """Return each released lesson whose code differs from the current version, run by nbval."""
    current = list_lesson_code()
    return [
        pytest.param(sources, id=f"{path.parent.name}/{name}")
        for path in sorted(RECORDINGS_DIRECTORY.glob("format-*/lesson_code.json"))
        for name, sources in json.loads(path.read_text()).items()
        if sources != current[name]
    ]


def assert_same_outputs(actual, expected):
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            atol = 1e-5 * np.abs(value).max(initial=0)  # streams compute in float32
            np.testing.assert_allclose(actual[name], value, 0, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(actual[name], value, err_msg=name)


def assert_same_background(actual, expected):
    """Assert that the state equals the recording, and that later masks keep its F-measure."""
    later_names = {"masks", "later background_"}
    assert_same_outputs(actual, {name: expected[name] for name in expected.keys() - later_names})
    truth = make_object_masks().any(axis=0)[-len(expected["masks"]) :]
    f_measure, recorded_f_measure = (
        metrics.score_masks(truth, outputs["masks"]).f_measure for outputs in (actual, expected)
    )
    assert recorded_f_measure > 0.5
    assert f_measure > recorded_f_measure - 0.015  # the corner pixels of the two rectangles


@pytest.mark.parametrize(("version", "n_classes"), [(1, 9), (2, 10), (3, 11)])
def test_recorded_pickles_cover_every_estimator(version, n_classes):
    paths = RECORDINGS_DIRECTORY.glob(f"format-{version}/*.pickle")
    assert len({type(pickle.loads(path.read_bytes())) for path in paths}) == n_classes


def test_every_storage_format_is_recorded():
    recorded = {path.parent.name for path in PICKLES}
    assert recorded == {f"format-{version}" for version in range(1, storage.FORMAT + 1)}


@pytest.mark.parametrize("path", PICKLES, ids=get_test_id)
def test_released_pickle_gives_its_recorded_outputs(path):
    X, expected = pickle.loads(path.with_suffix(".answers").read_bytes())
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    model = pickle.loads(path.read_bytes())
    restored = pickle.loads(pickle.dumps(model))
    if isinstance(model, lp.LpRegression) and path.parent.name != "format-3":
        # Migration keeps the defaults of formats 1 and 2, which repr now lists as non-default.
        lam = "cv" if "cv" in str(expected["parameters"]) else "auto"
        expected["parameters"] = f"LpRegression(lam={lam!r}, p=0.5)"
    if isinstance(model, nmf.IncrementalNMF) and path.parent.name in ("format-1", "format-2"):
        # The model keeps its forgetting factor, which repr omitted while it was the default.
        expected["parameters"] = expected["parameters"].replace("(", "(forgetting=0.01, ", 1)
    is_migrated_background = (
        path.parent.name == "format-2" and getattr(model, "method", None) == "robust"
    ) and isinstance(model, video.BackgroundModel)
    compare = assert_same_background if is_migrated_background else assert_same_outputs
    compare(compute_outputs(model, X), expected)
    compare(compute_outputs(restored, X), expected)


class PublicNameUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert not (module.startswith("sparsekit") and "._" in f"{module}.{name}"), (module, name)
        return super().find_class(module, name)


def test_new_pickle_references_only_public_names(subtests, tmp_path):
    for name, model, X in fit_estimators():
        with subtests.test(name):
            joblib.dump(model, tmp_path / name)
            copies = [
                PublicNameUnpickler(io.BytesIO(pickle.dumps(model))).load(),
                copy.deepcopy(model),
                joblib.load(tmp_path / name),
            ]
            expected = compute_outputs(model, X)
            for restored in copies:
                assert_same_outputs(compute_outputs(restored, X), expected)


def test_stored_state_is_flat_and_documented():
    manual = (ROOT / "docs" / "storage.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", manual))))
    for _, model, _ in fit_estimators():
        _, attributes, arrays = model.__getstate__()
        assert [name for name in attributes if name.startswith("_")] == []
        for key, value in arrays.items():
            assert isinstance(value, np.ndarray | np.generic | int | float | None), key
            names = re.sub(r"_lengths$|nmf/\w+_$|model_\d+", "", key).split("/")
            assert set(names) - {""} <= documented


class SubclassedNMF(nmf.IncrementalNMF):
    pass


def test_subclass_and_user_attributes_survive_pickling():
    X = np.random.default_rng(0).random((20, 4))
    model = SubclassedNMF(2).fit(X)
    model.note = "batch 7"
    restored = copy.deepcopy(model)
    assert (type(restored), restored.note) == (SubclassedNMF, "batch 7")
    assert_same_outputs(compute_outputs(restored, X), compute_outputs(model, X))


def test_pickle_from_a_newer_release_raises():
    newer_pickle = b"csparsekit.storage\ncreate\n(I99\nVnmf.NMF\ntR."
    with pytest.raises(pickle.UnpicklingError, match="newer"):
        pickle.loads(newer_pickle)


@parametrize_recordings("names.json")
def test_released_name_is_kept_or_has_an_upgrade_step(path):
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    removed = []
    for name, released_parameters in json.loads(path.read_text()).items():
        short_name = name.partition(".")[2]
        try:
            parameters = get_parameter_names(pkgutil.resolve_name(name))
        except AttributeError:
            removed.append(f"`{short_name}`")
        else:
            removed += [f"`{short_name}({p}=)`" for p in released_parameters if p not in parameters]
    assert [name for name in removed if name not in changelog] == []


@cache
def list_current_strings(kind):
    return {**INTERFACES, "lessons": list_exercise_ids}[kind]()


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [
        path
        for kind in [*INTERFACES, "lessons"]
        for path in RECORDINGS_DIRECTORY.glob(f"format-*/{kind}.json")
    ],
    ids=get_test_id,
)
def test_released_options_attributes_columns_controls_and_exercise_ids_are_kept(path):
    current = list_current_strings(path.stem)
    removed = [
        (owner, string)
        for owner, strings in json.loads(path.read_text()).items()
        for string in strings
        if string not in current.get(owner, ())
    ]
    assert removed == []


@pytest.mark.slow
@pytest.mark.parametrize("sources", list_changed_lessons())
def test_released_lesson_still_runs(sources, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONSTARTUP")  # a learner's old copy may use a deprecated call
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(
        notebook, kernel_name="python3", allow_errors=True, resources=resources
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert outputs
    assert [(out.ename, out.evalue) for out in outputs if out.output_type == "error"] == []


@pytest.mark.slow
@parametrize_recordings("assignments")
def test_released_assignments_give_correct_answers_full_score(path, tmp_path):
    shutil.copytree(path, tmp_path / "submissions" / "learner")
    assignments.main(["grade", str(tmp_path / "submissions"), "--timeout", "300"])
    with (tmp_path / "submissions-graded" / "grades.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["automatic"], row["notes"]) for row in rows] == [("50", "")] * 5
