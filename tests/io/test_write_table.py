"""``write_table``, checked with the csv module, pandas and ``read_table``."""

import csv

import numpy as np
import pandas as pd
import pytest

from sparsekit.datasets import read_table, write_table


@pytest.mark.parametrize(
    "content",
    [
        "id,größe,n\r\n007,1.5,812\r\nNA,,3\r\n",
        "time;größe;kind\r\n-0,50;1,5;a.b\r\n1,00;2;\r\n",
        "\ta\tb\r\n5\t1,25\t2\r\n3\t1e-20\t4\r\n",
        "a|b\r\n4|0.1\r\n|\r\n3|2\r\n",
        'x\r\n1.5\r\n""\r\n2\r\n',
    ],
)
def test_write_table_reproduces_input_file(tmp_path, content):
    input_path = tmp_path / "input.csv"
    input_path.write_bytes(content.encode("cp1252"))
    output_path = write_table(tmp_path / "output.csv", read_table(input_path))
    assert output_path.read_bytes() == content.encode("utf-8-sig")


def test_write_table_keeps_multi_index_text(tmp_path):
    content = "day,hhmm,x\r\n20120301,0005,1.5\r\n"
    (tmp_path / "input.csv").write_text(content)
    table = read_table(tmp_path / "input.csv", names=["day", "hhmm"])
    assert write_table(tmp_path / "output.csv", table).read_bytes() == content.encode("utf-8-sig")


def test_write_table_takes_dialect_from_like(tmp_path):
    input_path = tmp_path / "input.csv"
    input_path.write_text("id;x\na;1,5\n")
    scores = pd.Series([0.25, "n.d."], ["a.1", "b"], name="score")
    for like in (read_table(input_path), input_path):
        path = write_table(tmp_path / "output.csv", scores, like=like, overwrite=True)
        assert path.read_text("utf-8-sig").split() == [";score", "a.1;0,25", "b;n.d."]


def test_write_table_escapes_formulas_reversibly(tmp_path):
    names = ["=1+1", "+49 30", "-A1", "@SUM(A1)", "'=quoted"]
    table = pd.DataFrame({"=x": -1.5, "kind": names}, pd.Index(names, name="@name"))
    path = write_table(tmp_path / "output.csv", table)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'@name", "'=x", "kind"], *([f"'{n}", "-1.5", f"'{n}"] for n in names)]
    pd.testing.assert_frame_equal(read_table(path), table, check_dtype=False)


def test_write_table_is_read_exactly_by_pandas(tmp_path):
    table = pd.DataFrame(
        {
            "float64": [0.1 + 0.2, 1e300, np.nan],
            "float32": np.array([0.1, 2.5, np.nan], np.float32),
            "integer": [2**62 + 1, -3, 0],
            "nullable": pd.array([1, None, 3], "Int64"),
            "text": ['a,"b"', "line\nbreak", "é"],
            "flag": [True, False, True],
        }
    )
    path = write_table(tmp_path / "output.tsv", table)
    restored = pd.read_csv(path, sep="\t", dtype=table.dtypes.to_dict())
    pd.testing.assert_frame_equal(restored, table, check_exact=True)


def test_write_table_preserves_existing_file_on_failure(tmp_path):
    path = tmp_path / "output.csv"
    path.write_text("original")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_table(path, pd.DataFrame({"x": [1]}))
    with pytest.raises(UnicodeEncodeError):
        write_table(path, pd.DataFrame({"x": ["a", "\ud800"]}, dtype=object), overwrite=True)
    assert path.read_text() == "original"
    assert list(tmp_path.iterdir()) == [path]


def test_write_table_rejects_invalid_arguments(tmp_path):
    table = pd.DataFrame({"x": [1]})
    with pytest.raises(ValueError, match=r"path must .* got 'output\.xlsx'"):
        write_table(tmp_path / "output.xlsx", table)
    with pytest.raises(TypeError, match=r"table must .* got list"):
        write_table(tmp_path / "output.csv", [1])
    with pytest.raises(TypeError, match=r"like must .* got int"):
        write_table(tmp_path / "output.csv", table, like=3)
