import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsekit import datasets, lp

DIGITS, LABELS = load_digits(return_X_y=True)


@parametrize_with_checks(
    [
        lp.LpRegression(),
        lp.LpRegression("auto"),
        lp.LpRegression(0.1, 1),
        lp.SparseRepresentationClassifier(),
        lp.SparseRepresentationClassifier(q=None, threshold=0.5),  # sufficient for 2 features
    ]
)
def test_estimator_passes_sklearn_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("options", [{}, {"q": None}, {"q": None, "p": 0.5}, {"p": 0.5, "q": 1}])
def test_classifier_is_accurate_on_clean_digits(options):
    model = lp.SparseRepresentationClassifier(**options).fit(DIGITS[::2], LABELS[::2])
    assert model.score(DIGITS[1:300:4], LABELS[1:300:4]) > 0.93


def test_classifier_explain_recovers_sparse_corruption():
    rng = np.random.default_rng(0)
    train = rng.standard_normal((20, 200))
    corruption = 8 * rng.choice([-1, 0, 0, 0, 0, 1], (20, 200))
    representation = (
        lp.SparseRepresentationClassifier().fit(train, np.arange(20)).explain(train + corruption)
    )
    np.testing.assert_array_equal(representation.labels, np.arange(20))
    assert representation.error == pytest.approx(corruption, abs=0.3)
    assert representation.reconstruction == pytest.approx(train, abs=0.3)


@pytest.mark.slow
@pytest.mark.research_data
def test_classifier_regression_on_yale_b_with_70_percent_corruption():
    """Regression test: the classifier's thresholds were tuned on these faces."""
    faces, labels = datasets.fetch_yale_faces()
    train, test = np.s_[::2], np.s_[1::24]
    corrupted = datasets.damage_images(faces[test], 0.7, random_state=0).reshape(-1, 1024)
    training_data = faces[train].reshape(-1, 1024), labels[train]
    assert (
        lp.SparseRepresentationClassifier().fit(*training_data).score(corrupted, labels[test])
        > 0.85
    )
    assert KNeighborsClassifier(1).fit(*training_data).score(corrupted, labels[test]) < 0.4
