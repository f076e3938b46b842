"""Multiple-instance problems with sparse instances: text, fingerprints and counts."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.mil.baselines import Array
from sparsekit.datasets import fetch_news_counts

type SparseProblem = tuple[list[Any], Array]

_fetch_news_counts = cache(fetch_news_counts)


def load_newsgroup_bags() -> SparseProblem | None:
    """Load Newsgroups1 (Zhou, Sun and Li, 2009) from ``SPARSEKIT_DATA``, if it is there."""
    directory = Path(os.environ.get("SPARSEKIT_DATA", ""), "text-bags")
    if not directory.is_dir():
        return None
    data, ids, labels = (np.loadtxt(directory / f"{n}.csv") for n in ("data", "bagids", "labels"))
    bag_masks = [ids == bag_id for bag_id in np.unique(ids)]
    y = np.array([labels[mask].max() == labels.max() for mask in bag_masks], int)
    return [sparse.csr_array(data.T[mask]) for mask in bag_masks], y


def generate_news_bags(
    n_bags: int, seed: int, *, topic: int, n_words: int, bag_size: int, tfidf: bool
) -> SparseProblem:
    """Generate bags of short excerpts of news articles, positive if one or two are on ``topic``.

    An excerpt keeps each word of an article with probability 0.2. The two halves of the bags use
    disjoint articles.
    """
    counts, _, topic_names = _fetch_news_counts()
    is_witness = np.unique(topic_names, return_inverse=True)[1] == topic
    counts = counts[:, np.argsort(-counts.sum(axis=0), kind="stable")[:n_words]]
    rng = np.random.default_rng(seed)
    splits = np.array_split(rng.permutation(is_witness.size), 2)
    y = np.arange(n_bags) % 2
    articles = []
    for index, label in enumerate(y):
        candidates = splits[2 * index >= n_bags]
        article_indices = rng.choice(
            candidates[~is_witness[candidates]], rng.integers(bag_size // 2, 3 * bag_size // 2)
        )
        n_witnesses = label * rng.integers(1, 3)
        article_indices[:n_witnesses] = rng.choice(candidates[is_witness[candidates]], n_witnesses)
        articles.append(article_indices)
    instances = counts[np.concatenate(articles)]
    instances.data = rng.binomial(instances.data.astype(int), 0.2).astype(float)
    instances.eliminate_zeros()
    if tfidf:
        instances = TfidfTransformer().fit_transform(instances)
    return _split_rows(instances, [len(article_indices) for article_indices in articles]), y


def generate_fingerprint_bags(
    n_bags: int, seed: int, *, n_bits: int, pattern_size: int, decoy_rate: float
) -> SparseProblem:
    """Generate binary fingerprints. A witness has all the bits of one of three patterns.

    A fraction ``decoy_rate`` of the instances has half of the bits of a pattern.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.integers(3, 12, n_bags)
    y = np.arange(n_bags) % 2
    bits = rng.random((sizes.sum(), n_bits)) < rng.beta(0.5, 0.5 * n_bits / 30, n_bits)
    patterns = rng.choice(n_bits, (3, pattern_size), replace=False)
    for row in np.flatnonzero(rng.random(len(bits)) < decoy_rate):
        bits[row, rng.permutation(rng.choice(patterns))[: pattern_size // 2]] = True
    for row in (sizes.cumsum() - 1)[y == 1]:
        bits[row, rng.choice(patterns)] = True
    return _split_rows(bits, sizes), y


def generate_count_bags(
    n_bags: int, seed: int, *, n_features: int, n_markers: int, marker_rate: float
) -> SparseProblem:
    """Generate Poisson counts of varying depth. A witness has higher rates in ``n_markers``."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 25, n_bags)
    y = np.arange(n_bags) % 2
    rates = np.tile(rng.lognormal(-4, 1.2, n_features), (int(sizes.sum()), 1))
    rates[(sizes.cumsum() - 1)[y == 1], :n_markers] += marker_rate
    return _split_rows(rng.poisson(rates * rng.lognormal(0, 0.4, (len(rates), 1))), sizes), y


def _split_rows(instances: Any, sizes: Any) -> list[Any]:
    matrix = sparse.csr_array(instances, dtype=float)
    return [matrix[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def _list_news_problems(topic: int, name: str) -> dict[str, Any]:
    generate = partial(generate_news_bags, topic=topic)
    return {
        f"{name}, tf-idf of 200 words": partial(generate, n_words=200, bag_size=20, tfidf=True),
        f"{name}, counts of 5,000 words": partial(generate, n_words=5000, bag_size=8, tfidf=False),
    }


#: The problems on which the linear learner was designed, with Newsgroups1.
DESIGN_PROBLEMS: dict[str, Any] = {
    **_list_news_problems(0, "Business"),
    **_list_news_problems(1, "Entertainment"),
    "1,024 bits": partial(generate_fingerprint_bags, n_bits=1024, pattern_size=6, decoy_rate=0.1),
    "256 bits": partial(generate_fingerprint_bags, n_bits=256, pattern_size=6, decoy_rate=0.1),
    "500 counts, 30 markers": partial(
        generate_count_bags, n_features=500, n_markers=30, marker_rate=0.3
    ),
    "1,000 counts, 2 markers": partial(
        generate_count_bags, n_features=1000, n_markers=2, marker_rate=2
    ),
}
VALIDATION_PROBLEMS: dict[str, Any] = {
    **_list_news_problems(2, "Politics"),
    **_list_news_problems(3, "Sport"),
    **_list_news_problems(4, "Technology"),
    "2,048 bits": partial(generate_fingerprint_bags, n_bits=2048, pattern_size=4, decoy_rate=0.05),
    "512 bits": partial(generate_fingerprint_bags, n_bits=512, pattern_size=12, decoy_rate=0.2),
    "200 counts, 8 markers": partial(
        generate_count_bags, n_features=200, n_markers=8, marker_rate=0.7
    ),
    "2,000 counts, 100 markers": partial(
        generate_count_bags, n_features=2000, n_markers=100, marker_rate=0.2
    ),
}
