"""Upload, menus and Save of the table widgets, in JupyterLab."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from sparsekit import datasets
from tests import browser
from tests.widgets.tables import TEXTS, make_samples, make_sensor_table, make_slides

pytestmark = pytest.mark.slow


def write_csv(path, table):
    table.to_csv(path, index=False)
    return path


def upload_ambiguous_file(widget, path, message):
    widget.locator("input[type=file]").set_input_files(path)
    expect(widget).to_contain_text(message)
    assert "=" not in widget.locator(".widget-html").first.inner_text()


def select_in_menu(widget, label, *entries):
    browser.get_control(widget, label).locator("select").select_option(label=list(entries))


def assert_fits_window(widget):
    window = widget.page.locator(".jp-WindowedPanel-outer").bounding_box()
    assert widget.bounding_box()["height"] < window["height"]


def test_rank_explorer_saves_best_rank_with_displayed_cluster_ids(lab, tmp_path):
    table = make_samples()
    widget = lab.show_widget("RankExplorer()")
    lab.upload(widget, write_csv(tmp_path / "genes.csv", table))
    expect(widget).to_contain_text("0 of 40 samples are misplaced among the 4 classes")
    expect(widget).to_contain_text("Rank 4: the runs")
    expect(widget).to_contain_text("best predicted at rank 4")
    saved = pd.read_csv(lab.save(widget)["genes-clusters.csv"])
    assert saved["id"].tolist() == table["id"].tolist()
    markers = np.array(lab.evaluate("explorer.count_markers.get_offsets()"))
    assert saved["cluster"].groupby(table["kind"]).mean().tolist() == markers[:, 0].tolist()
    assert set(saved["cluster"]) == {1, 2, 3, 4}
    assert_fits_window(widget)

    path = tmp_path / "sales.csv"
    rows = [f"{day};1,{day}00;2,{day}50" for day in range(1, 10)]
    path.write_text("\n".join(["day;a;b", *rows, "Total;9,000;9,000"]).replace(";", "\t"))
    upload_ambiguous_file(widget, path, "Use the “total rows” menu")
    select_in_menu(widget, "total rows", "drop")
    expect(widget).to_contain_text("Use the “decimal mark” menu")
    select_in_menu(widget, "decimal mark", "comma (1.234,5)")
    expect(widget).to_contain_text("Warning: column 'day' is read as data")
    assert_fits_window(widget)
    select_in_menu(widget, "row names in", "day")
    expect(widget).to_contain_text("9 rows, named by “day”, and 2 numeric columns")
    expect(widget).not_to_contain_text("Warning")
    assert lab.evaluate("explorer.data.value.X[0]") == [1.1, 2.15]


def test_traffic_explorer_keeps_time_columns_and_reports_empty_sensor(lab, tmp_path):
    table = make_sensor_table()[0].assign(broken=np.nan, lane=1)
    widget = lab.show_widget("TrafficExplorer()")
    lab.upload(widget, write_csv(tmp_path / "loops.csv", table))
    expect(widget).to_contain_text("named by “day”, “hhmm”, and 10 numeric columns")
    expect(widget).to_contain_text("No readings in “broken”")
    select_in_menu(widget, "row names in", "day", "hhmm", "lane")
    expect(widget).to_contain_text("“hhmm”, “lane”, and 9 numeric columns")
    select_in_menu(widget, "exclude", "s0", "s1")
    expect(widget).to_contain_text("and 7 numeric columns")
    path = lab.save(widget)["loops-filled.csv"]
    assert path.read_text("utf-8-sig").splitlines()[2].startswith("20120301,0005,1,")
    saved = pd.read_csv(path)
    assert saved.pop("broken").isna().all()
    assert saved.notna().all(axis=None)
    expect(widget).to_contain_text("The file omits “s0”, “s1”")
    assert_fits_window(widget)


def test_boosting_explorer_excludes_notes_and_accumulates_unlabelled_bags(lab, tmp_path):
    table = make_slides(range(24), range(20))
    widget = lab.show_widget("BoostingExplorer()")
    path = write_csv(tmp_path / "slides.csv", table.assign(Notes="rescanned"))
    upload_ambiguous_file(widget, path, "“exclude” menu")
    select_in_menu(widget, "exclude", "Notes")
    expect(widget).to_contain_text("Of 4 unlabelled bags")

    unlabelled_table = make_slides([31, 33, 34], []).drop(columns="label")
    lab.upload(widget, write_csv(tmp_path / "later.csv", unlabelled_table))
    expect(widget).to_contain_text("Of 7 unlabelled bags")
    saved = pd.read_csv(lab.save(widget)["slides-predictions.csv"], index_col="bag")
    expected = {f"s{n}": ["well", "ill"][n % 2] for n in [*range(24), 31, 33, 34]}
    assert saved["predicted"].to_dict() == expected
    assert_fits_window(widget)

    single_feature_table = make_slides(range(12), range(12)).drop(columns="shade")
    lab.upload(widget, write_csv(tmp_path / "narrow.csv", single_feature_table))
    expect(widget).to_contain_text("6 bags train, and 6 are held out")
    expect(widget).not_to_contain_text("unlabelled")


def test_topic_explorer_saves_topics_of_texts_and_of_counts(lab, tmp_path):
    widget = lab.show_widget("TopicExplorer().set(rank=2)")
    assert_fits_window(widget)
    path = tmp_path / "posts.txt"
    path.write_text("\n".join(TEXTS), "utf-8")
    lab.upload(widget, path)
    expect(widget).to_contain_text("2 topics in 20 documents")
    files = lab.save(widget)
    top_words = pd.read_csv(files["posts-topics.csv"], index_col="topic")["top words"]
    labels = lab.evaluate("[label.get_text() for label in explorer.word_labels[:2]]")
    assert labels == [f"{number}: {words}" for number, words in top_words.items()]
    proportions = pd.read_csv(files["posts-documents.csv"], index_col="line")
    dominant_topics = proportions.to_numpy().argmax(axis=1) + 1
    assert ["goal" in top_words[number] for number in dominant_topics] == [True, False] * 10

    counts = datasets.make_topics(2, n_documents=30, n_words=40, random_state=0)[0]
    table = pd.DataFrame(counts).add_prefix("w").assign(id=[f"d{row}" for row in range(30)])
    lab.upload(widget, write_csv(tmp_path / "counts.csv", table))
    expect(widget).to_contain_text("2 topics in 30 documents")
    saved = pd.read_csv(lab.save(widget)["counts-documents.csv"])
    assert saved["id"].tolist() == table["id"].tolist()
    assert_fits_window(widget)
