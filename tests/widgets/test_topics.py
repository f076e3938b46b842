import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, metrics
from sparsekit_widgets import TopicExplorer, read_counts
from tests.widgets.explorers import run_generated_code
from tests.widgets.tables import TEXTS


def parse_readout(explorer):
    return [float(number) for number in re.findall(r"-?\d\.\d+", explorer.readout)]


def test_kl_loss_recovers_topics_and_high_rank_overfits():
    explorer = TopicExplorer()
    ari, training_error, held_out_error = parse_readout(explorer)
    assert ari > parse_readout(explorer.set(loss="squared error"))[0] + 0.2
    _, overfit_training_error, overfit_held_out_error = parse_readout(
        explorer.set(loss="KL divergence", rank=10)
    )
    assert overfit_training_error < training_error < held_out_error < overfit_held_out_error


def test_missing_entries_are_drawn():
    explorer = TopicExplorer().set(missing=0.5, rank=4, length=60)
    assert np.isnan(explorer.count_image.image).mean() == pytest.approx(0.5, abs=0.02)


def test_read_counts_gives_same_matrix_for_lines_archive_directory_and_table():
    Path("lines.txt").write_text("\r\n\r\n".join(TEXTS), "utf-8-sig")
    expected = read_counts("lines.txt")
    assert "crème" in expected.words
    assert "the" not in expected.words
    assert list(expected.documents[:2]) == [1, 3]
    with zipfile.ZipFile("texts.zip", "w") as archive:
        archive.writestr("__MACOSX/._00.txt", b"\xff\0")
        for index, text in enumerate(TEXTS):
            archive.writestr(f"{index:02}.txt", text)
        archive.extractall("texts")
    for path in ("texts.zip", "texts"):
        np.testing.assert_array_equal(read_counts(path).counts.toarray(), expected.counts.toarray())
    table = pd.DataFrame(expected.counts.toarray(), columns=expected.words)
    table.assign(source="web").to_csv("counts.txt", sep="\t")
    np.testing.assert_array_equal(read_counts("counts.txt").counts, table)


def test_encoding_menu_resolves_texts_that_are_not_utf8():
    explorer = TopicExplorer(TEXTS)
    run_generated_code(explorer)
    explorer.upload("old.txt", "\n".join(TEXTS).encode("cp1252"))
    assert "“encoding” menu" in explorer.error
    explorer.pickers["encoding"].value = "cp1252"
    assert "crème" in run_generated_code(explorer)["corpus"].words


@pytest.mark.slow
def test_save_encodes_out_of_sample_documents():
    counts, topics = datasets.make_topics(3, n_documents=2200, n_words=60, random_state=0)
    explorer = TopicExplorer(counts).set(rank=3)
    proportions = pd.read_csv(explorer.save()[1], index_col=0).to_numpy()
    is_out_of_sample = ~np.isin(np.arange(len(counts)), explorer.result.sample.rows)
    assert is_out_of_sample.sum() == 200
    assert metrics.clustering_error(topics, proportions.argmax(axis=1)) < 0.05
    np.testing.assert_allclose(proportions.sum(axis=1), 1)


def test_read_counts_error_lists_text_formats_for_non_numeric_table():
    Path("posts.csv").write_text("id,text\n1,first post\n2,second post\n")
    with pytest.raises(datasets.TableError, match=r"no numeric column.*\.txt file"):
        read_counts("posts.csv")
