"""Scores that scikit-learn and scikit-image lack."""

from sparsekit.metrics._clustering import clustering_error as clustering_error
from sparsekit.metrics._index_lp import *  # noqa: F403
from sparsekit.metrics._index_mil import *  # noqa: F403
from sparsekit.metrics._index_motion import *  # noqa: F403
from sparsekit.metrics._index_mrf import *  # noqa: F403
from sparsekit.metrics._index_nmf import *  # noqa: F403
