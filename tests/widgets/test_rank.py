from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, metrics, nmf
from sparsekit_widgets import RankExplorer
from tests.widgets.explorers import run_generated_code
from tests.widgets.tables import make_samples, upload_table

pytestmark = pytest.mark.slow


@pytest.mark.slow
def test_rank_explorer_draws_survey_of_user_data():
    X, labels = datasets.make_parts(3, n_samples=30, random_state=0)
    explorer = RankExplorer(X, np.array(["a", "$b^$", "c"])[labels]).set(rank=3)
    np.testing.assert_array_equal(
        explorer.consensus_image.image, np.kron(np.eye(3), np.ones((10, 10)))
    )
    table = nmf.survey_ranks(X, range(2, 9), n_runs=10).to_table()
    for name, curve in explorer.criterion_lines.items():
        np.testing.assert_allclose(curve.get_ydata(), table[name])
    assert len(explorer.count_markers.get_offsets()) == 3
    assert [name.get_text() for name in explorer.class_labels[:4]] == ["$b^$", "a", "c", ""]
    assert explorer.readout.endswith(
        "0 of 30 samples are misplaced among the 3 classes. "
        "Hidden entries are best predicted at rank 3."
    )
    assert "rank 2, the smallest tried" in explorer.set(data="pure noise").readout


def test_rank_explorer_rejects_invalid_arrays():
    with pytest.raises(ValueError, match="non-negative"):
        RankExplorer(-np.ones((9, 9)))
    with pytest.raises(ValueError, match="classes"):
        RankExplorer(np.ones((9, 9)), [1, 2])


@pytest.mark.slow
def test_index_and_class_menus_change_column_roles():
    table = make_samples().drop(columns="name")
    explorer = upload_table(RankExplorer(np.ones((4, 3))), "genes.csv", table)
    feature_count = table.shape[1] - 2
    assert run_generated_code(explorer)["survey"].best_rank == 4
    assert explorer.data.value.X.shape[1] == feature_count
    explorer.pickers["names"].label = ("(no column)",)
    assert explorer.data.value.X.shape[1] == feature_count + 1
    explorer.pickers["classes"].value = "id"
    assert explorer.data.value.X.shape[1] == feature_count
    assert "among the 40 classes" in explorer.readout


def test_save_extends_displayed_clusters_to_all_rows():
    X, parts = datasets.make_parts(3, n_samples=600, random_state=0)
    explorer = RankExplorer(X).set(rank=3)
    clusters = pd.read_csv(*explorer.save())["cluster"].to_numpy()
    displayed_rows = np.isin(X.sum(axis=1), run_generated_code(explorer)["samples"].X.sum(axis=1))
    np.testing.assert_array_equal(clusters[displayed_rows], explorer.result[1].report.labels + 1)
    assert metrics.clustering_error(parts, clusters) < 0.02


@pytest.mark.parametrize(
    ("cell", "location"), [("n.d.", "row 4, column 'b'"), ("-2", "“z”, column “b”")]
)
def test_invalid_cell_is_located_and_its_column_can_be_excluded(cell, location):
    explorer = RankExplorer(np.ones((4, 3)))
    explorer.upload("t.csv", f"id,a,b\nx,1,2\ny,2,3\nz,3,{cell}\nw,4,4\n".encode())
    assert location in explorer.error
    assert "=" not in explorer.error
    explorer.pickers["ignore"].value = ("b",)
    assert explorer.error == ""
    assert explorer.data.value.X.tolist() == [[1], [2], [3], [4]]


def test_constructor_accepts_parameter_suggested_by_error_message():
    path = Path("t.csv")
    path.write_text("id,a,b\nx,1,2\ny,2,3\nz,3,1\nw,4,4\nTotal,10,10\n")
    with pytest.raises(datasets.TableError, match="pass summary_rows= to RankExplorer"):
        RankExplorer(path)
    assert len(RankExplorer(path, summary_rows="drop").data.value.X) == 4


@pytest.mark.slow
def test_header_and_sheet_menus_resolve_ambiguous_workbook():
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, row_count in {"first": 5, "second": 7}.items():
            table = pd.DataFrame(np.random.default_rng(0).integers(1, 9, (row_count, 3)))
            table.to_excel(writer, sheet_name=name, header=False, index=False)
    explorer = RankExplorer(np.ones((4, 3)))
    explorer.upload("book.xlsx", Path("book.xlsx").read_bytes())
    assert "“sheet” menu" in explorer.error
    explorer.pickers["sheet"].value = "second"
    assert explorer.pickers["header"] in explorer.pickers.row.children
    explorer.pickers["header"].value = False
    assert explorer.data.value.X.shape == (7, 3)
    explorer.pickers["names"].value = (0,)
    assert explorer.data.value.X.shape == (7, 2)
