"""Minimal calls that trigger compilation of every JIT function in ``nmf``."""

import numpy as np
from scipy import sparse

from sparsekit import nmf


def warm_up() -> None:
    X = np.eye(2)
    nmf.NMF(2).fit(X)
    nmf.NMF(2).fit(np.eye(2, 256))
    nmf.NMF(2, beta_loss="kullback-leibler").fit(X)
    nmf.NMF(2).fit(X + np.diag([np.nan, 0]))
    nmf.IncrementalNMF(2).fit(X)
    nmf.IncrementalNMF(2, method="multiplicative").fit(X)
    nmf.IncrementalNMF(1).fit(sparse.eye_array(2, 32)).partial_fit(np.eye(2, 32))
    nmf.IncrementalNMF(2, beta_loss="kullback-leibler").fit(X)
    nmf.CompetitiveNMF().fit(X)
    nmf.CompetitiveNMF(max_error=0.5).fit(X)
