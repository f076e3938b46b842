import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, lp
from sparsekit_widgets import SolverRaceExplorer
from tests.widgets.explorers import run_generated_code


@pytest.fixture(scope="module")
def explorer():
    return SolverRaceExplorer()


def test_gisa_stalls_without_continuation(explorer):
    explorer.set(step=2000)
    final_errors = {name: line.get_ydata()[-1] for name, line in explorer.error_lines.items()}
    assert final_errors["plain GISA"] > 0.3
    assert final_errors["GISA with continuation"] < 0.03 < final_errors["FISTA (p = 1)"]


def test_markers_show_selected_iterate_of_selected_solver(explorer):
    explorer.set(step=7, watched="OMP")
    A, y, _ = datasets.make_sparse_problem(100, 300, 24, sigma=0.01, random_state=0)
    x = lp.omp(A, y, 7).x
    np.testing.assert_array_equal(explorer.estimate_markers.get_xdata(), np.flatnonzero(x))
    assert explorer.estimate_markers.get_ydata() == pytest.approx(x[x != 0])
    assert max(line.get_xdata()[-1] for line in explorer.error_lines.values()) == 7


def test_solver_explorer_accepts_user_problem():
    A, y, x = datasets.make_sparse_problem(20, 30, 3, random_state=1)
    for explorer in (SolverRaceExplorer(A, y, x), SolverRaceExplorer(A.tolist(), y.tolist())):
        np.testing.assert_array_equal(explorer.truth_markers.get_xdata(), np.flatnonzero(x))
        run_generated_code(explorer)
        saved = pd.read_csv(*explorer.save())["x"]
        np.testing.assert_allclose(saved, explorer.result.selected.x)
    with pytest.raises(ValueError, match="truth"):
        SolverRaceExplorer(A, y, x[1:])
