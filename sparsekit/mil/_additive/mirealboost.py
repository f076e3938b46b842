"""The MIRealBoost estimator, with optional selection of the aggregator by cross-validation."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import as_generator, as_n_jobs, as_option
from sparsekit.mil._additive.binned import AdditiveModel
from sparsekit.mil._additive.real_boosting import (
    fit_calibration,
    generate_rounds,
    truncate_extra_rounds,
)
from sparsekit.mil._bags import BagList, Bags
from sparsekit.mil._base import BagClassifier
from sparsekit.mil._owa.quantifiers import QUANTIFIERS, Quantifier, as_exponent
from sparsekit.storage import register_estimator

#: The eight aggregators of the MIRealBoost paper, in the order of its table.
AGGREGATORS = ("noisy-or", *QUANTIFIERS)
_INNER_FOLDS = 5


@register_estimator
@dataclass(eq=False, repr=False)
class MIRealBoost(BagClassifier):
    """RealBoost for bags, with any aggregator from instance to bag probabilities.

    Every instance inherits its bag's label. Each round fits the log-odds ``f = ln(H+ / H-)``, a
    ratio of weighted, smoothed histograms, to each unused feature. It selects the one for which
    ``P_i = aggregator_j expit(F(z_ij))`` maximizes the bag likelihood, and then weights each bag
    by the square root of the odds against its label. Once all features are used they become
    candidates again, and those extra rounds are truncated at the minimum training error.

    ``P_i`` ranks the bags, but is not a calibrated probability: if positive bags are rare, it may
    never exceed 0.5. By default it is mapped to ``expit(a logit(P_i) + b)`` (Platt scaling), with
    ``a > 0`` and ``b`` fitted to scores for which each bag is left out of the histograms.

    Parameters
    ----------
    aggregator : str or float
        "noisy-or", a quantifier or exponent as for ``owa_weights``, or "auto", which selects among
        the eight ``AGGREGATORS`` by 5-fold cross-validation on the training bags.
    n_rounds, class_weight, pos_label, progress, max_memory
        See ``BagClassifier``, which also documents the methods.
    calibrate : bool
        If false, ``predict_proba`` gives the published ``P_i``. Instance scores are unaffected.
    random_state, n_jobs
        Shuffle seed and number of processes for "auto". Boosting is deterministic.

    Attributes
    ----------
    aggregator_ : str or float
        The aggregator in use.
    aggregator_scores_ : dict
        Each aggregator's cross-validated accuracy; empty unless ``aggregator="auto"``.

    References
    ----------
    Hajimirsadeghi and Mori, ICPR 2012. Taught in lesson 15b.

    Examples
    --------
    >>> from sparsekit.datasets import load_musk1
    >>> bags, y = load_musk1()
    >>> model = MIRealBoost(aggregator="many").fit(bags[::2], y[::2])
    >>> bool(model.score(bags[1::2], y[1::2]) > 0.75)
    True
    """

    aggregator: Quantifier = "some"
    _: KW_ONLY
    calibrate: bool = True
    random_state: Seed = 0
    n_jobs: int | None = None

    def _tune_hyperparameters(
        self, bags: Bags, codes: Ints, weights: Floats, positive_code: int | None
    ) -> None:
        seed = int(as_generator(self.random_state).integers(2**31))
        self.aggregator_ = self.aggregator
        self.aggregator_scores_: dict[str, float] = {}
        if not (isinstance(self.aggregator, str) and self.aggregator == "auto"):
            return
        n_folds = min(_INNER_FOLDS, int(np.bincount(codes).min()))
        if n_folds < 2:
            raise ValueError(
                "y must have at least 2 bags of each class when aggregator='auto'; "
                f"got class counts {np.bincount(codes).tolist()}"
            )
        class_weights = dict(zip(codes.tolist(), weights / bags.frequencies, strict=True))

        def score_fold(model: MIRealBoost, X: BagList, y: Ints, sample_weight: Floats) -> float:
            return float(model.score(X, y, sample_weight * [class_weights[code] for code in y]))

        search = GridSearchCV(
            clone(self).set_params(
                class_weight=class_weights, pos_label=positive_code, progress=False
            ),
            {"aggregator": AGGREGATORS},
            scoring=score_fold,
            cv=StratifiedKFold(n_folds, shuffle=True, random_state=seed),
            n_jobs=as_n_jobs(self.n_jobs),
            refit=False,
            error_score="raise",
        ).fit(bags.split(bags.instances), codes, sample_weight=bags.frequencies)
        scores = search.cv_results_["mean_test_score"].tolist()
        self.aggregator_ = search.best_params_["aggregator"]
        self.aggregator_scores_.update(zip(AGGREGATORS, scores, strict=True))

    def _fit_binary(self, bags: Bags, positive: Floats, weights: Floats) -> AdditiveModel:
        gamma = None
        if str(self.aggregator_).lower().replace("_", "-") != "noisy-or":
            gamma = as_exponent(self.aggregator_, "aggregator", extra_options=("auto", "noisy-or"))
        calibrate = as_option(self.calibrate, "calibrate", (True, False))
        rounds = self._run_rounds(generate_rounds(bags, positive, weights, gamma))
        rounds = truncate_extra_rounds(rounds)
        calibration = fit_calibration(rounds, bags, positive, weights, gamma) if calibrate else None
        return AdditiveModel(0.0, [step.learner for step in rounds], gamma, calibration)

    _model_class = AdditiveModel
