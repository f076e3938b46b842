"""Non-negative data matrices with a class label for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_number,
    require_memory,
)
from sparsekit.datasets._download import BUNDLED_DATA_DIRECTORY, locate_file

_DOMINANT_TOPIC_WEIGHT = 4


def load_leukaemia() -> tuple[Floats, NDArray[Any]]:
    """Load the ALL/AML gene expression data: 38 leukaemia samples and their diagnoses.

    Returns
    -------
    X : (38, 5000) array
        Expression levels, one sample per row.
    diagnosis : (38,) array of str
        AML, or one of two subtypes of ALL.

    References
    ----------
    Golub et al., Science 1999, with the genes chosen by Brunet et al., PNAS 2004.

    Examples
    --------
    >>> X, diagnosis = load_leukaemia()
    >>> X.shape, np.unique(diagnosis).tolist()
    ((38, 5000), ['AML', 'B-cell ALL', 'T-cell ALL'])
    """
    with np.load(BUNDLED_DATA_DIRECTORY / "leukaemia.npz") as file:
        expression = file["expression"]
        sample_names = file["samples"]
    diagnosis = ["AML" if name.startswith("AML") else f"{name[-6:]} ALL" for name in sample_names]
    return np.ascontiguousarray(expression, np.float64), np.array(diagnosis)


def make_parts(
    n_parts: int = 4,
    *,
    n_samples: int = 80,
    n_features: int = 200,
    mixing: float = 0.3,
    noise: float = 0.3,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Floats, Ints]:
    """Generate noisy non-negative mixtures of ``n_parts`` components, one dominant per sample.

    The dominant component has coefficient 1, and the others are uniform in [0, ``mixing``]. Then
    Gaussian noise of ``noise`` times the mean value is added, and negative values are set to zero.

    Parameters
    ----------
    n_parts, n_samples, n_features : int
        The rank, the number of rows and the number of columns.
    mixing, noise : float
        The maximum non-dominant coefficient (at most 1), and the relative noise level.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    X : (n_samples, n_features) array
        The samples.
    labels : (n_samples,) array
        The index of each sample's dominant component.

    Examples
    --------
    >>> X, labels = make_parts(3, n_samples=6, random_state=0)
    >>> X.shape, labels
    ((6, 200), array([0, 1, 2, 0, 1, 2]))
    """
    n_parts = as_count(n_parts, "n_parts")
    n_samples = as_count(n_samples, "n_samples", n_parts)
    n_features = as_count(n_features, "n_features")
    require_memory(
        20 * (n_samples + n_parts) * (n_features + n_parts),
        max_memory,
        "lower n_samples or n_features",
    )
    rng = as_generator(random_state)
    labels = np.arange(n_samples) % n_parts
    components = rng.gamma(0.5, size=(n_parts, n_features))
    coefficients = rng.uniform(0, as_number(mixing, "mixing", 0, 1), (len(labels), n_parts))
    coefficients[np.arange(len(labels)), labels] = 1
    X = coefficients @ components
    X += rng.normal(0, as_number(noise, "noise", 0) * X.mean(), X.shape)
    return np.maximum(X, 0), labels


def make_topics(
    n_topics: int = 5,
    *,
    n_documents: int = 200,
    n_words: int = 300,
    length: float = 100,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Ints, Ints]:
    """Generate a document-term matrix from a topic model, with one dominant topic per document.

    Word j has a frequency near 1 / j (Zipf's law), scaled by a gamma-distributed factor in each
    topic. Document lengths are log-normal and the counts are Poisson.

    Parameters
    ----------
    n_topics, n_documents, n_words : int
        The rank, the number of rows and the number of columns.
    length : float
        The median number of words in a document.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    counts : (n_documents, n_words) int array
        Columns are in decreasing order of expected frequency.
    labels : (n_documents,) array
        Each document's dominant topic.

    Examples
    --------
    >>> counts, labels = make_topics(3, n_documents=6, random_state=0)
    >>> counts.shape, labels
    ((6, 300), array([0, 1, 2, 0, 1, 2]))
    """
    n_topics = as_count(n_topics, "n_topics")
    n_documents = as_count(n_documents, "n_documents", n_topics)
    n_words = as_count(n_words, "n_words")
    require_memory(
        32 * (n_documents + n_topics) * (n_words + n_topics),
        max_memory,
        "lower n_documents or n_words",
    )
    rng = as_generator(random_state)
    labels = np.arange(n_documents) % n_topics
    word_ranks = 1 + np.arange(n_words)
    gamma_shapes = 0.5 + 100 / word_ranks**2  # frequent words vary little between topics
    topics = rng.gamma(gamma_shapes, 1 / (gamma_shapes * word_ranks), (n_topics, word_ranks.size))
    topic_weights = rng.dirichlet(np.full(n_topics, 0.5), labels.size)
    topic_weights += _DOMINANT_TOPIC_WEIGHT * np.eye(n_topics)[labels]
    rates = topic_weights @ topics
    lengths = as_number(length, "length", 0, 1e9) * rng.lognormal(size=(labels.size, 1))
    return rng.poisson(lengths * rates / rates.sum(axis=1, keepdims=True)), labels


def fetch_news_counts() -> tuple[sparse.csr_array, NDArray[Any], NDArray[Any]]:
    """Load word counts of 2,225 BBC news articles on five topics, from ``SPARSEKIT_DATA``.

    The articles are for non-commercial research, and these counts have no public URL.

    Returns
    -------
    counts : (2225, 9138) CSR array
        English stop words, and words in fewer than five articles, are excluded.
    words : (9138,) array of str
        The word of each column.
    topics : (2225,) array of str
        The section in which each article appeared.

    Raises
    ------
    DataUnavailableError
        If the directory has no ``bbc-news/counts.npz``.

    References
    ----------
    Greene and Cunningham, ICML 2006. Used in lesson 13b.

    Examples
    --------
    >>> fetch_news_counts()[0].shape[0]
    2225
    """
    with np.load(locate_file("bbc-news/counts.npz")) as file:
        counts = sparse.csr_array((file["data"], file["indices"], file["indptr"]), dtype=np.int64)
        return counts, file["words"], file["topics"]
