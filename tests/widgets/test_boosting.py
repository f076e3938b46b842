import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets
from sparsekit_widgets import BoostingExplorer
from tests.widgets.explorers import run_generated_code
from tests.widgets.tables import make_slides, upload_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def explorer():
    return BoostingExplorer()


def test_witnesses_and_score_maximum_are_near_planted_center(explorer):
    explorer.set(orness=0.8, share=0.1)
    center = explorer.planted_circle.get_xydata().mean(axis=0)
    assert np.median(np.linalg.norm(explorer.witness_markers.get_xydata() - center, axis=1)) < 1
    row, column = np.unravel_index(
        explorer.score_image.image.argmax(), explorer.score_image.image.shape
    )
    assert row < 20 < column


def test_best_orness_decreases_with_witness_rate(explorer):
    argmax_indices = [
        explorer.set(share=share).orness_line.get_ydata().argmax() for share in (0.1, 0.5, 1.0)
    ]
    assert argmax_indices[0] > argmax_indices[1] >= argmax_indices[2]


def test_round_control_does_not_refit(explorer):
    history = explorer.set(round=15).result.history
    previous_image = explorer.score_image.image
    explorer.controls["round"].value = 2
    assert explorer.result.history is history
    assert explorer.round_marker.get_xydata().tolist() == [[2, explorer.test_line.get_ydata()[1]]]
    assert not np.array_equal(explorer.score_image.image, previous_image)


def test_boosting_explorer_accepts_many_features_and_text_labels():
    bags, y = datasets.load_musk1()
    explorer = BoostingExplorer(bags, np.where(y, "musk", "non-musk"))
    assert len(explorer.witness_markers.get_xdata()) == 24
    assert explorer.orness_marker.get_ydata()[0] > 65
    assert "166 features" in explorer.note
    run_generated_code(explorer)
    assert len(pd.read_csv(*explorer.save())) == len(bags)


def test_boosting_explorer_accepts_uploaded_table():
    explorer = BoostingExplorer()
    rows = [
        f"{bag},{bag % 2},{j + 9 * (bag % 2) * (j == 0)}" for bag in range(12) for j in range(3)
    ]
    explorer.upload("mine.csv", "\n".join(["bag,label,x", *rows]).encode())
    assert explorer.error == ""
    assert list(explorer.witness_markers.get_xdata()) == [9, 9, 9]


def test_selected_columns_persist_for_unlabelled_table():
    names = {"bag": "slide", "label": "outcome"}
    table = make_slides(range(24), range(20)).rename(columns=names)
    explorer = upload_table(BoostingExplorer(), "slides.csv", table)
    assert "“bags in” menu" in explorer.error
    explorer.pickers["bag"].value = ("slide",)
    explorer.pickers["label"].value = "outcome"
    assert "Of 4 unlabelled bags, 2 are predicted" in explorer.readout

    unlabelled_table = make_slides([31, 33, 34], []).rename(columns=names)
    for table, message in [
        (
            unlabelled_table.drop(columns=["outcome", "shade"]),
            "lacks the columns “shade”, “outcome”",
        ),
        (unlabelled_table[["shade", "size", "slide"]], "same order"),
        (unlabelled_table.drop(columns="outcome").assign(age=3), "does not have “age”"),
    ]:
        assert message in upload_table(explorer, "later.csv", table).error
    explorer.pickers["ignore"].value = ("age",)
    assert "Of 7 unlabelled bags" in explorer.readout
    assert "Of 10 unlabelled bags" in upload_table(explorer, "blank.csv", unlabelled_table).readout
    run_generated_code(explorer)
    saved = pd.read_csv(*explorer.save())
    expected = [["well", "ill"][int(name[1:]) % 2] for name in saved["bag"]]
    assert saved["predicted"].tolist() == expected
    assert saved["file"].value_counts().tolist() == [24, 3, 3]
