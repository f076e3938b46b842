"""Lesson 13b: topics in a document-term matrix, by loss, rank and fraction of missing entries."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import kl_div
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from sparsekit import datasets, nmf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._documents import (
    Corpus,
    count_words,
    is_text_collection,
    read_counts,
)
from sparsekit_widgets.explorers._table import (
    TableExplorer,
    describe_table,
    format_columns,
    sample_rows,
)
from sparsekit_widgets.explorers._table_menus import Column, ReadOptions
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import GREY

type _Loss = Literal["kullback-leibler", "frobenius"]

_TOPIC_COUNT = 5
_DOCUMENT_COUNT = 150
_WORD_COUNT = 200
_MAX_RANK = 10
_MAX_DOCUMENTS = 2000
_MAX_WORDS = 2000
_DISPLAYED_WORD_COUNT = 80
_TOP_WORD_COUNT = 10
_LOSSES: dict[str, _Loss] = {"KL divergence": "kullback-leibler", "squared error": "frobenius"}


@dataclass(frozen=True)
class CountSample:
    """The part of a corpus that is factorized."""

    corpus: Corpus
    counts: NDArray[Any]  # dense, with the most frequent word first
    rows: NDArray[Any]  # indices into the corpus
    columns: NDArray[Any]
    true_topics: NDArray[Any] | None = None


@dataclass(frozen=True)
class TopicModel:
    sample: CountSample
    observed: NDArray[Any]  # NaN where missing or hidden
    estimator: nmf.NMF
    codes: NDArray[Any]
    topic_order: NDArray[Any]  # topic k + 1 is component topic_order[k]
    top_words: list[list[str]]  # in that order
    observed_divergence: float  # per entry
    hidden_divergence: float | None
    ari: float | None


def make_topic_sample(length: int) -> CountSample:
    counts, topics = datasets.make_topics(
        _TOPIC_COUNT,
        n_documents=_DOCUMENT_COUNT,
        n_words=_WORD_COUNT,
        length=length,
        random_state=1,
    )
    rows, columns = np.arange(_DOCUMENT_COUNT), np.arange(_WORD_COUNT)
    corpus = Corpus(counts, pd.Index(rows), pd.Index([f"word{index}" for index in columns]))
    return CountSample(corpus, counts, rows, columns, topics)


def sample_corpus(corpus: Corpus) -> CountSample:
    """Select random documents and the most frequent words."""
    counts = corpus.counts
    if min(counts.shape) < 2:
        raise ValueError(
            "the counts must have at least 2 documents and 2 words (upload texts as a .txt or "
            f".zip file); got shape {counts.shape}"
        )
    totals = np.ravel(counts.sum(axis=0) if sparse.issparse(counts) else np.nansum(counts, axis=0))
    rows = sample_rows(counts.shape[0], _MAX_DOCUMENTS)
    columns = np.argsort(-totals, kind="stable")[:_MAX_WORDS]
    selected = counts[rows][:, columns]
    if sparse.issparse(selected):
        selected = selected.toarray()
    return CountSample(corpus, selected, rows, columns)


def fit_topics(sample: CountSample, rank: int, loss: _Loss, missing: float) -> TopicModel:
    """Hide the fraction ``missing`` of the counts, and factorize the others."""
    counts = sample.counts
    is_hidden = (np.random.default_rng(0).random(counts.shape) < missing) & ~np.isnan(counts)
    observed = np.where(is_hidden, np.nan, counts)
    is_observed = ~np.isnan(observed)
    estimator = nmf.NMF(rank, beta_loss=loss, progress=True)
    codes = estimator.fit_transform(sparse.csr_array(observed) if is_observed.all() else observed)
    # The offset keeps the divergence finite where the prediction is 0.
    divergence = kl_div(counts, codes @ estimator.components_ + np.nanmean(counts) / 100)

    proportions = normalize(codes, "l1")
    order = np.argsort(-proportions.sum(axis=0), kind="stable")
    ari = None
    if sample.true_topics is not None:
        means = pd.DataFrame(proportions).groupby(sample.true_topics).mean().to_numpy()
        order = np.argsort(means.argmax(axis=0), kind="stable")
        ari = adjusted_rand_score(sample.true_topics, codes.argmax(axis=1))
    words = sample.corpus.words[sample.columns]
    return TopicModel(
        sample,
        observed,
        estimator,
        codes,
        order,
        find_top_words(estimator.components_[order], words),
        observed_divergence=divergence[is_observed].mean(),
        hidden_divergence=divergence[is_hidden].mean() if is_hidden.any() else None,
        ari=ari,
    )


def find_top_words(components: NDArray[Any], words: pd.Index) -> list[list[str]]:
    """Return the words whose weight in each topic most exceeds their mean over the topics."""
    excess = components - components.mean(axis=0) if len(components) > 1 else components
    rankings = np.argsort(-excess, axis=1, kind="stable")[:, :_TOP_WORD_COUNT]
    return [
        [str(words[index]) for index in ranking if row[index] > 0]
        for ranking, row in zip(rankings, excess, strict=True)
    ]


class TopicExplorer(TableExplorer[CountSample | None, TopicModel]):
    """Vary the rank, the loss and the fraction of missing entries, and see the topics.

    Parameters
    ----------
    documents : (m, n) array, sparse matrix or data frame of counts, or list of str, optional
        Or the path of a table of counts or of a set of texts, as in ``read_counts``.
    **options
        For a file: ``names``, ``ignore`` and the other options of ``datasets.read_table``.

    Examples
    --------
    >>> TopicExplorer().readout
    'The largest codes match the 5 topics with ARI 0.9...'
    """

    size = (9.0, 3.5)
    accepts = f"{TableExplorer.accepts},.zip"
    presets: ClassVar[Presets] = {
        "Squared error": {"loss": "squared error"},
        "Too many topics": {"rank": 10},
        "Four fifths missing": {"missing": 0.8},
    }

    def __init__(
        self, documents: ArrayLike | Sequence[str] | str | Path | None = None, **options: Any
    ) -> None:
        source: InputData[CountSample | None] | str | Path = InputData(None, stem="generated")
        if documents is not None:
            source = documents if isinstance(documents, str | Path) else _wrap_documents(documents)
        super().__init__(
            source,
            options,
            rank=controls.make_int_slider("rank r", _TOPIC_COUNT, 1, _MAX_RANK),
            loss=controls.make_dropdown("loss", _LOSSES.keys()),
            missing=controls.make_slider("share missing", 0.1, 0, 0.9, 0.05),
            length=controls.make_int_slider("words each", 100, 20, 500, 20),
        )

    def list_file_columns(self, path: Path, options: ReadOptions) -> list[Column]:
        return [] if is_text_collection(path) else super().list_file_columns(path, options)

    def read_file(self, path: Path, options: ReadOptions) -> InputData[CountSample | None]:
        pipeline = Pipeline()
        corpus = pipeline.call("corpus", read_counts, path, **options)
        return _create_input(corpus, pipeline, path.stem)

    def get_initial_values(self) -> dict[str, Any]:
        return {"missing": 0.0} if self.data.is_user_data else {}

    def build_figure(self, canvas: Canvas) -> None:
        sample = self.data.value
        self.controls["length"].disabled = sample is not None
        height, width = (_DOCUMENT_COUNT, _WORD_COUNT) if sample is None else sample.counts.shape
        shape = (height, min(width, _DISPLAYED_WORD_COUNT))
        count_axes, middle_axes, code_axes = canvas.figure.subplots(1, 3, width_ratios=(3, 3, 2))
        style: dict[str, Any] = {"cmap": "Blues", "extent": (0, shape[1], 0, height)}
        self.count_image = canvas.add_image(count_axes, shape, "Counts (grey: missing)", **style)
        count_axes.set(xlabel="word, commonest first", facecolor=GREY)
        self.word_labels = []
        if sample is None:
            ticks = range(0, height + 1, height // _TOPIC_COUNT)
            count_axes.set(ylabel="document, sorted by true topic", yticks=ticks)
            self.fit_image = canvas.add_image(middle_axes, shape, "Expected counts, WH", **style)
            middle_axes.set(xlabel="word, commonest first", yticks=[])
        else:
            count_axes.set(ylabel="document, sorted by main topic")
            middle_axes.set(title="Top words of each topic", ylim=(_MAX_RANK, 0))
            middle_axes.set_axis_off()
            text_style: dict[str, Any] = {"fontsize": 9, "parse_math": False, "clip_on": True}
            self.word_labels = [
                canvas.add_artist(middle_axes.text(0, row + 0.7, "", **text_style))
                for row in range(_MAX_RANK)
            ]
        style["extent"] = (0, 1, 0, height)
        title = "Each document's shares"
        self.code_image = canvas.add_image(code_axes, (height, 1), title, **style)
        code_axes.set(xlabel="component", xticks=[], yticks=[])

    def run_stages(
        self, pipeline: Pipeline, data: CountSample | None, settings: Settings
    ) -> TopicModel:
        sample = data or pipeline.call("sample", make_topic_sample, settings.length)
        loss = _LOSSES[settings.loss]
        return pipeline.call("model", fit_topics, sample, settings.rank, loss, settings.missing)

    def draw(self, settings: Settings, result: TopicModel) -> str:
        proportions = normalize(result.codes, "l1")[:, result.topic_order]
        true_topics = result.sample.true_topics
        topics = proportions.argmax(axis=1) if true_topics is None else true_topics
        order = np.argsort(topics, kind="stable")
        counts = result.observed[order, :_DISPLAYED_WORD_COUNT]
        self.code_image.set_data(proportions[order])
        if true_topics is None:
            positive_counts = counts[counts > 0]
            scale = np.quantile(positive_counts, 0.95) if positive_counts.size else 1
            self.count_image.set_data(np.sqrt(counts / scale))
            lines = [_format_topic(k, words) for k, words in enumerate(result.top_words, start=1)]
            for row, label in enumerate(self.word_labels):
                label.set_text(lines[row] if row < len(lines) else "")
            readout = f"{settings.rank} topics in {len(counts):,} documents."
        else:
            expected_counts = (
                result.codes[order] @ result.estimator.components_[:, :_DISPLAYED_WORD_COUNT]
            )
            self.count_image.set_data(np.sqrt(counts) / 2)
            self.fit_image.set_data(np.sqrt(expected_counts) / 2)
            readout = (
                f"The largest codes match the {_TOPIC_COUNT} topics with ARI {result.ari:.2f}."
            )
        readout += f" Divergence per entry: {result.observed_divergence:.3f} where observed"
        if result.hidden_divergence is not None:
            readout += f", {result.hidden_divergence:.3f} where missing"
        return f"{readout}."

    def export(
        self,
        output: OutputFiles,
        data: InputData[CountSample | None],
        settings: Settings,
        result: TopicModel,
    ) -> str:
        sample, corpus = result.sample, result.sample.corpus
        topic_numbers = pd.RangeIndex(1, settings.rank + 1, name="topic")
        components = result.estimator.components_[result.topic_order]
        topics = pd.DataFrame(components, topic_numbers, corpus.words[sample.columns])
        top_words = [", ".join(words) for words in result.top_words]
        topics.insert(0, "top words", top_words, allow_duplicates=True)
        datasets.write_table(
            output.create_path(f"{data.stem}-topics.csv"), topics, like=corpus.table
        )

        codes = result.codes
        note = ""
        if len(corpus.documents) > len(sample.rows):
            codes = result.estimator.transform(corpus.counts[:, sample.columns])
            codes[sample.rows] = result.codes
            note = "Documents that are not shown are encoded with the topics on screen."
        proportions = normalize(codes, "l1")[:, result.topic_order]
        documents = pd.DataFrame(proportions, corpus.documents, topic_numbers).add_prefix("topic ")
        path = output.create_path(f"{data.stem}-documents.csv")
        datasets.write_table(path, documents, like=corpus.table, index=True)
        return note


def _format_topic(number: int, words: list[str]) -> str:
    return textwrap.shorten(f"{number}: {', '.join(words)}", 38, placeholder="…")


def _wrap_documents(documents: Any) -> InputData[CountSample | None]:
    pipeline = Pipeline()
    is_sequence = isinstance(documents, Sequence | pd.Series)
    if is_sequence and all(isinstance(text, str) for text in documents):
        texts = pipeline.add_input("texts", list(documents))
        return _create_input(pipeline.call("corpus", count_words, texts), pipeline, "texts")
    counts = documents.tocsr() if sparse.issparse(documents) else np.asarray(documents, float)
    if counts.ndim != 2:
        raise ValueError(f"documents must be a matrix or a list of str; got shape {counts.shape}")
    is_data_frame = isinstance(documents, pd.DataFrame)
    row_labels, column_labels = (
        documents.axes if is_data_frame else map(pd.RangeIndex, counts.shape)
    )
    inputs = pipeline.add_input("inputs", (counts, row_labels, column_labels))
    return _create_input(pipeline.call("corpus", Corpus, *inputs), pipeline, "counts")


def _create_input(corpus: Corpus, pipeline: Pipeline, stem: str) -> InputData[CountSample | None]:
    sample = pipeline.call("sample", sample_corpus, corpus)
    document_count, word_count = corpus.counts.shape
    notes = [f"{document_count:,} documents and {word_count:,} words."]
    if corpus.table is not None:
        notes = [describe_table(corpus.documents, word_count)]
        if unused_columns := list(corpus.table.select_dtypes(exclude="number")):
            notes.append(f"Unused text: {format_columns(unused_columns)}.")
    if word_count > _MAX_WORDS:
        notes.append(f"The topics use the {_MAX_WORDS:,} most frequent words.")
    if document_count > _MAX_DOCUMENTS:
        notes.append(f"{_MAX_DOCUMENTS:,} random documents are fitted; Save encodes them all.")
    return InputData(sample, pipeline, stem, " ".join(notes), is_user_data=True)
