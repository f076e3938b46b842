"""Sparse and low-rank models for images, video and tabular data.

``lp`` implements lp sparse coding, ``mrf`` Markov random fields, ``nmf`` non-negative matrix
factorization, ``motion`` temporal factorization and ``mil`` multiple-instance boosting. ``video``
builds on them; ``datasets`` and ``metrics`` provide data and evaluation. Subpackages load lazily.
"""

import lazy_loader

from sparsekit import storage

storage.install_format_1_importer()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
