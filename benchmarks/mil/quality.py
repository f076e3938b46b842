"""Accuracy benchmarks of the bag classifiers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

from benchmarks.harness import Row, format_against_goal
from benchmarks.mil.baselines import Array, PooledExtraTrees, SetKernel, pool_max
from benchmarks.mil.problems import HELD_OUT_PROBLEMS, PROBLEMS
from benchmarks.mil.sparse_problems import VALIDATION_PROBLEMS, load_newsgroup_bags
from sparsekit import mil
from sparsekit.datasets import BAG_BENCHMARKS, fetch_bags, make_bags

SEEDS = (701, 702, 703)
LEARNERS = ("kernel", "prototype", "tree")
# Hajimirsadeghi and Mori's table: a row for each of mil.AGGREGATORS.
PUBLISHED = (
    (83, 63, 72, 85, 74),
    (77, 58, 68, 85, 74),
    (75, 58, 70, 83, 72),
    (75, 57, 73, 85, 75),
    (72, 54, 70, 90, 77),
    (67, 52, 67, 91, 75),
    (54, 50, 51, 83, 69),
    (50, 50, 50, 84, 69),
)


def _cross_validate(model: Any, seeds: tuple[int, ...]) -> Array:
    """Return stratified 10-fold accuracy in percent, with a row per seed and a column per set."""
    accuracies = np.empty((len(seeds), len(BAG_BENCHMARKS)))
    for column, name in enumerate(BAG_BENCHMARKS):
        bags, y = fetch_bags(name)
        for row, seed in enumerate(seeds):
            folds = StratifiedKFold(10, shuffle=True, random_state=seed)
            accuracies[row, column] = 100 * np.mean(
                cross_val_predict(model, bags, y, cv=folds) == y
            )
    return accuracies


def evaluate_held_out_problems() -> Iterator[Row]:
    """Accuracy on problems not used for tuning.

    Accuracy (%) on 400 test bags after training on 200, as the mean over three seeds. A bag
    contains 4 to 16 real instances, and is positive if any is of the named class; test bags use
    other instances. The baselines are 200 ExtraTrees on each bag's minimum, maximum and mean, and
    an SVM on the mean Gaussian kernel between bags (MI-Kernel), tuned by cross-validation on the
    training bags.
    """
    for name, generate_problem in HELD_OUT_PROBLEMS.items():
        models: dict[str, Any] = {
            "OWABoost": mil.OWABoost(),
            **{f"{name} alone": mil.OWABoost(learners=name) for name in LEARNERS},
            "MIRealBoost": mil.MIRealBoost(),
            "ExtraTrees": PooledExtraTrees(),
            "MI-Kernel": SetKernel(),
        }
        problems = [generate_problem(600, seed) for seed in SEEDS]
        row = {"Data": name}
        for title, model in models.items():
            scores = [model.fit(X[:200], y[:200]).score(X[200:], y[200:]) for X, y in problems]
            row[title] = f"{100 * np.mean(scores):.1f}"
        yield row


def evaluate_classic_benchmarks() -> Iterator[Row]:
    """Accuracy on the five classic benchmarks.

    Accuracy (%) with default settings: stratified 10-fold cross-validation by bag, as the mean of
    three shuffles. The defaults were selected on other shuffles of the same bags, so these figures
    are slightly optimistic. One data set's standard error is 2 to 4 points.
    """
    models = {
        "OWABoost": (mil.OWABoost(), 84.5),
        **{f"its {name} learner alone": (mil.OWABoost(learners=name), None) for name in LEARNERS},
        "MIRealBoost": (mil.MIRealBoost(), 77.4),
        "MILBoost": (mil.MILBoost(), None),
        "ExtraTrees on min, max and mean": (PooledExtraTrees(), None),
    }
    for name, (model, goal) in models.items():
        scores = _cross_validate(model, SEEDS).mean(axis=0)
        mean = f"{scores.mean():.1f}"
        yield {
            "Model": name,
            **{n.capitalize(): f"{s:.1f}" for n, s in zip(BAG_BENCHMARKS, scores, strict=True)},
            "Mean": format_against_goal(mean, f"{goal}", scores.mean() >= goal) if goal else mean,
        }


def _compare_on_sparse_bags(bags: list[Any], y: Array, splits: Any) -> list[float]:
    """Return the mean AUC of OWABoost, ExtraTrees and logistic regression."""
    pooled_features = pool_max(bags)
    candidates = [
        (mil.OWABoost(), bags),
        (ExtraTreesClassifier(200, random_state=0), pooled_features),
        (LogisticRegression(max_iter=1000), pooled_features),
    ]
    return [
        cross_val_score(model, X, y, cv=splits, scoring="roc_auc", error_score="raise").mean()
        for model, X in candidates
    ]


def _format_sparse_row(name: str, scores: list[list[float]]) -> Row:
    owaboost_auc, extra_trees_auc, logistic_auc = np.mean(scores, axis=0)
    difference = owaboost_auc - max(extra_trees_auc, logistic_auc)
    return {
        "Data": name,
        "OWABoost": f"{owaboost_auc:.3f}",
        "ExtraTrees": f"{extra_trees_auc:.3f}",
        "Logistic regression": f"{logistic_auc:.3f}",
        "Difference": format_against_goal(f"{difference:+.3f}", "-0.03", difference >= -0.03),
    }


def evaluate_sparse_problems() -> Iterator[Row]:
    """OWABoost on sparse features.

    AUC as the mean over three seeds, against the better of two baselines on each bag's feature
    maxima. Newsgroups1 (5-fold cross-validation) was used for design, on another shuffle. The other
    problems (150 training and 200 test bags) were not: excerpts of BBC articles on other topics,
    and generated fingerprints and counts with other parameters.
    """
    if newsgroups := load_newsgroup_bags():
        folds = [StratifiedKFold(5, shuffle=True, random_state=seed) for seed in SEEDS]
        bags, y = newsgroups
        scores = [_compare_on_sparse_bags(bags, y, splits) for splits in folds]
        yield _format_sparse_row("Newsgroups1, tf-idf of 200 words", scores)
    splits = [(np.arange(150), np.arange(200, 400))]
    for name, generate_problem in VALIDATION_PROBLEMS.items():
        problems = (generate_problem(400, seed) for seed in SEEDS)
        scores = [_compare_on_sparse_bags(bags, y, splits) for bags, y in problems]
        yield _format_sparse_row(name, scores)


def evaluate_rare_positives() -> Iterator[Row]:
    """Probabilities with 5% positive bags.

    1,500 generated test bags after training on 400, as the mean over three seeds. Recall is at the
    threshold 0.5. Always predicting 5% has a log loss of 0.199.
    """
    options: dict[str, Any] = {"bag_size": (5, 40), "n_features": 10, "n_informative": 3}
    problems = [
        make_bags(1900, separation=4.5, positive_bags=0.05, random_state=seed, **options)[:2]
        for seed in SEEDS
    ]
    models = [mil.OWABoost(), mil.MILBoost(), mil.MIRealBoost(), mil.MIRealBoost(calibrate=False)]
    for model in models:
        scores = []
        for bags, y in problems:
            p = model.fit(bags[:400], y[:400]).predict_proba(bags[400:])[:, 1]
            truth = y[400:]
            scores.append(
                [
                    roc_auc_score(truth, p),
                    recall_score(truth, p > 0.5),
                    log_loss(truth, p),
                    p.mean(),
                ]
            )
        titles = ("AUC", "Recall", "Log loss", "Mean probability")
        means = zip(titles, np.mean(scores, axis=0), strict=True)
        yield {"Model": f"`{model!r}`", **{title: f"{value:.3f}" for title, value in means}}


def evaluate_aggregators() -> Iterator[Row]:
    """MIRealBoost with each aggregator.

    Accuracy (%) under the protocol of the five classic benchmarks, with the published figure in
    brackets.
    """
    for aggregator, published in zip(mil.AGGREGATORS, PUBLISHED, strict=True):
        scores = _cross_validate(mil.MIRealBoost(aggregator, calibrate=False), SEEDS).mean(axis=0)
        cells = zip(BAG_BENCHMARKS, scores, published, strict=True)
        yield {
            "Aggregator": aggregator,
            **{
                name.capitalize(): f"{score:.1f} ({published_score})"
                for name, score, published_score in cells
            },
            "Mean": f"{scores.mean():.1f} ({np.mean(published):.1f})",
        }


def evaluate_generated_problems() -> Iterator[Row]:
    """OWABoost on other kinds of data.

    Accuracy (%) on 1,500 test bags, as the mean of three generated problems of each kind. These
    kinds were used during development. The goal is at most one point below the baseline.
    """
    for name, (generate_problem, n) in PROBLEMS.items():
        scores = np.zeros(2)
        for seed in SEEDS:
            bags, y = generate_problem(n + 1500, seed)
            models: list[Any] = [mil.OWABoost(), PooledExtraTrees()]
            for k, model in enumerate(models):
                scores[k] += 100 * model.fit(bags[:n], y[:n]).score(bags[n:], y[n:]) / len(SEEDS)
        difference = scores[0] - scores[1]
        yield {
            "Data": name,
            "Training bags": f"{n:,}",
            "OWABoost": f"{scores[0]:.1f}",
            "ExtraTrees": f"{scores[1]:.1f}",
            "Difference": format_against_goal(f"{difference:+.1f}", "-1", difference >= -1),
        }
