"""Non-negative matrix factorization (NMF): batch, incremental, and for clustering."""

from sparsekit.nmf import reference
from sparsekit.nmf._batch.estimator import NMF
from sparsekit.nmf._batch.factorize import Factorization, factorize, factorize_steps
from sparsekit.nmf._streaming.competitive import CompetitiveNMF
from sparsekit.nmf._streaming.incremental import IncrementalNMF
from sparsekit.nmf._survey.ranks import (
    RankReport,
    RankSurvey,
    hoyer_sparseness,
    survey_ranks,
    survey_ranks_steps,
)

__all__ = [
    "NMF",
    "CompetitiveNMF",
    "Factorization",
    "IncrementalNMF",
    "RankReport",
    "RankSurvey",
    "factorize",
    "factorize_steps",
    "hoyer_sparseness",
    "reference",
    "survey_ranks",
    "survey_ranks_steps",
]
