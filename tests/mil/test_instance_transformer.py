import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from sparsekit import mil
from sparsekit.datasets import make_bags


def test_transform_uses_statistics_of_all_training_instances():
    transformer = mil.InstanceTransformer(SimpleImputer())
    with pytest.raises(NotFittedError):
        transformer.transform([[[1]]])
    transformer.fit([[[1], [np.nan]], [[2], [6]]])
    first, second = transformer.transform([np.array([[np.nan], [0]]), [[7]]])
    assert (first.tolist(), second.tolist()) == ([[3], [0]], [[7]])


def test_grid_search_tunes_supervised_transformer():
    bags, y, _ = make_bags(60, n_features=9, separation=8, random_state=0)
    pipeline = make_pipeline(mil.InstanceTransformer(SelectKBest()), mil.MILBoost(n_rounds=5))
    search = GridSearchCV(pipeline, {"instancetransformer__transformer__k": [2, 3]}, cv=2)
    assert search.fit(bags, y).best_score_ > 0.9
    assert search.best_estimator_[0].transformer_.get_support()[:2].all()


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_pipeline_classifies_bags_of_strings_after_pickling(container):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    words = rng.integers(10, 90, size=(60, 4, 5)).astype(str)
    words[y == 1, 0, 0] = "refund"
    bags = [container([" ".join(document) for document in bag]) for bag in words]
    pipeline = make_pipeline(mil.InstanceTransformer(TfidfVectorizer()), mil.OWABoost(n_rounds=5))
    stored = pickle.dumps(pipeline.fit(bags[:40], y[:40]))
    assert b"sparsekit.mil._" not in stored
    restored = pickle.loads(stored)
    assert sparse.issparse(restored[0].transform(bags)[0])
    assert restored.score(bags[40:], y[40:]) == 1


def test_transform_keeps_data_frame_columns_and_sparse_input():
    frames = [
        pd.DataFrame({"kind": ["a", "b"], "x": [1, 2]}),
        pd.DataFrame({"kind": ["b"], "x": 4}),
    ]
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (MaxAbsScaler(), ["x"]))
    assert mil.InstanceTransformer(columns).fit_transform(frames)[1].tolist() == [[0, 1, 1]]
    matrices = [sparse.coo_array([[2, 0]]), sparse.csc_matrix([[4, 0], [0, 1]])]
    scaled = mil.InstanceTransformer(MaxAbsScaler()).fit_transform(matrices)
    assert scaled[0].toarray().tolist() == [[0.5, 0]]


@pytest.mark.parametrize("X", [["a document", "another"], [1, 2], np.ones((2, 2)), []], ids=str)
def test_fit_rejects_input_that_is_not_a_list_of_bags(X):
    with pytest.raises(ValueError, match="X must"):
        mil.InstanceTransformer(StandardScaler()).fit(X)
