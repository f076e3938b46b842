from sparsekit_widgets import new_file


def test_new_file_appends_counter_to_existing_name_and_strips_directories(tmp_path):
    for name in ("a.csv", "../a.csv", r"C:\data\a.csv"):
        new_file(name, tmp_path / "results").write_text(name)
    saved = {path.name: path.read_text() for path in (tmp_path / "results").iterdir()}
    assert saved == {"a.csv": "a.csv", "a-2.csv": "../a.csv", "a-3.csv": r"C:\data\a.csv"}
