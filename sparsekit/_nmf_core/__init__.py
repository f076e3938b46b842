"""NNLS solvers and online NMF updates, shared by ``nmf`` and ``video``."""
