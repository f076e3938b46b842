"""Comparison of the optimized implementations with the reference implementations."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sparsekit import datasets, nmf
from sparsekit.nmf import reference

X, CLASSES = datasets.make_parts(3, n_samples=90, n_features=60, random_state=0)


def test_nmf_error_matches_reference():
    W, H = reference.multiplicative_nmf(X.T, 3, n_steps=1000)
    error = np.linalg.norm(X.T - W @ H)
    assert nmf.NMF(3).fit(X).reconstruction_err_ == pytest.approx(error, rel=0.01)


def test_incremental_components_match_reference():
    *_, (W, _) = reference.incremental_nmf(X, 3, eta=0.02, n_start=12)
    components = nmf.IncrementalNMF(3, forgetting=0.02).fit(X).components_
    assert (components @ (W / np.linalg.norm(W, axis=0))).max(axis=1).min() > 0.95


def test_competitive_labels_match_reference():
    labels = reference.competitive_inmf(X, max_error=0.5)
    assert adjusted_rand_score(labels, CLASSES) == 1
    assert adjusted_rand_score(labels, nmf.CompetitiveNMF().fit(X).labels_) == 1
