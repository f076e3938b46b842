"""Select the constants of OWABoost's linear learner: ``python -m tools.tune_linear_learner``.

It prints the mean AUC on the tuning problems for each setting; the best is the default. It needs
``bbc-news`` and ``text-bags`` in ``SPARSEKIT_DATA``.
"""

from itertools import product
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks.mil.sparse_problems import DESIGN_PROBLEMS, load_newsgroup_bags
from sparsekit import mil
from sparsekit.mil._ensemble import linear_learner


def main() -> None:
    newsgroups = load_newsgroup_bags()
    if newsgroups is None:
        raise SystemExit("SPARSEKIT_DATA must contain the directory text-bags")
    problems: list[Any] = [(*newsgroups, StratifiedKFold(5, shuffle=True, random_state=0))]
    splits = [(np.arange(n_training), np.arange(200, 400)) for n_training in (100, 200)]
    problems += [(*generate(400, 0), splits) for generate in DESIGN_PROBLEMS.values()]
    model = mil.OWABoost(learners="linear")
    for ridge, pooled_weight in product((1.0, 3.0, 10.0), (0.25, 1.0)):
        linear_learner._RIDGE = ridge
        linear_learner._PRIOR_WEIGHTS[1] = pooled_weight
        scores = [
            cross_val_score(model, bags, y, cv=cv, scoring="roc_auc").mean()
            for bags, y, cv in problems
        ]
        print(f"{ridge=} {pooled_weight=}: {np.mean(scores):.4f}", np.round(scores, 2))


if __name__ == "__main__":
    main()
