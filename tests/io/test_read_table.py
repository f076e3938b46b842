"""``read_table`` and ``read_column_names`` on files as spreadsheets and programs save them."""

import datetime
import pickle
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsekit.datasets import TableError, TableWarning, read_column_names, read_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CSV = "id,a,b\n007,1.5,2\n3,,4\n12,2.5,6\n"
EXPECTED_VALUES = [[1.5, 2], [np.nan, 4], [2.5, 6]]
SEMICOLON_CSV = CSV.replace(",", ";").replace(".", ",")
ROWS_BEYOND_PREVIEW = 300


@pytest.fixture
def create_file(tmp_path):
    def create_file(content, encoding="utf-8", name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode(encoding))
        return path

    return create_file


@pytest.fixture
def create_workbook(tmp_path):
    def create_workbook(**sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            worksheet = workbook.create_sheet(name)
            for row in rows:
                worksheet.append(row)
        workbook.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return create_workbook


EQUIVALENT_FILES = {
    "plain": CSV,
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "semicolons": SEMICOLON_CSV,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "spaces": CSV.replace(",,", ",NA,").replace(",", "   "),
    "quoted decimal commas": CSV.replace("1.5", '"1,5"').replace("2.5", '"2,5"'),
    "space after delimiter": CSV.replace(",", ", ").replace(", ,", ", NA,"),
    "trailing delimiters": CSV.replace("\n", ",\n") + ",,,\n\n",
    "empty first column": "".join(f",{line}\n" for line in CSV.split()),
    "blank line": CSV.replace("\n3", "\n\n3"),
    "id in second column": "a,id,b\n1.5,007 ,2\n,3,4\n2.5,12,6",
    "sep line": "sep=:\n" + CSV.replace(",", ":"),
    "padded title": "Trees,,\n" + CSV,
    "title and metadata": "Trees 2026\nAuthor,Kim\nYear,2026\n\n" + CSV,
    "title as wide as the table": "Trees, north plot, by Kim\n\n" + CSV,
    "title with another delimiter": "Trees, north plot\nExported, 2026\n" + SEMICOLON_CSV,
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_read_table_is_invariant_to_dialect(create_file, variant):
    path = create_file(EQUIVALENT_FILES[variant])
    table = read_table(path)
    assert table.index.name == "id"
    assert table.index.tolist() == ["007", "3", "12"]
    assert table.columns.tolist() == ["a", "b"]
    assert_array_equal(table, EXPECTED_VALUES)
    assert sorted(read_column_names(path)) == ["a", "b", "id"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["größe", "µm²", "±5%", "€", "ÄÖÜ", "é"])
def test_read_table_detects_encoding(create_file, encoding, name):
    assert read_table(create_file(f"id,{name}\nx,1\n", encoding)).columns.tolist() == [name]


def test_read_table_uses_explicit_encoding(create_file):
    path = create_file("id,масса\nx,1\n", "cp1251")
    assert read_table(path, encoding="cp1251").columns.tolist() == ["масса"]
    with pytest.raises(TableError, match="not utf-8 text"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        (",", ['"1,200"', "340", '"1,234,567.5"'], [1200, 340, 1234567.5]),
        (",", ["12%", "0.7 %", "−3%"], [0.12, 0.007, -0.03]),
        (",", ["$5.50", '"-$1,200"', '"12,34,567"'], [5.5, -1200, 1234567]),
        ("\t", ["1,200", "0.5", "NA"], [1200, 0.5, np.nan]),
        ("\t", ["1.200", "3.400"], [1.2, 3.4]),
        (";", ["1.200", "2,5", "1.234,5 €"], [1200, 2.5, 1234.5]),
        (";", ["1\u202f200,5", "1 200", "1,5E-3"], [1200.5, 1200, 0.0015]),
        (";", ["1'200.5", "3"], [1200.5, 3]),
        (";", ["1,200", "3,400"], [1.2, 3.4]),
        (";", ["1.200", *["0"] * ROWS_BEYOND_PREVIEW, "2,5"], [1200, *[0] * 300, 2.5]),
        ("\t", ["1.200", *["0"] * ROWS_BEYOND_PREVIEW, "2.5"], [1.2, *[0] * 300, 2.5]),
    ],
)
def test_read_table_parses_formatted_numbers(create_file, delimiter, cells, expected):
    content = f"id{delimiter}x\n" + "".join(f"row{delimiter}{cell}\n" for cell in cells)
    assert_array_equal(read_table(create_file(content))["x"], expected)


@pytest.mark.parametrize("delimiter", "\t;|")
@pytest.mark.parametrize(("decimal_separator", "other_separator"), [",.", ".,"])
def test_read_table_requires_decimal_for_ambiguous_number(
    create_file, delimiter, decimal_separator, other_separator
):
    path = create_file(f"id x\na 340\nb 1{decimal_separator}200\n".replace(" ", delimiter))
    with pytest.raises(TableError, match="row 3, column 'x'") as exc_info:
        read_table(path)
    assert exc_info.value.parameter == "decimal"
    assert read_table(path, decimal=decimal_separator)["x"].tolist() == [340, 1.2]
    assert read_table(path, decimal=other_separator)["x"].tolist() == [340, 1200]


def test_read_table_keeps_first_column_of_count_tables(create_file):
    rng = np.random.default_rng(0)
    for _ in range(20):
        expected = pd.DataFrame(rng.integers(2000, size=(10, 4))).add_prefix("gene")
        table = read_table(create_file(expected.to_csv(index=False)))
        pd.testing.assert_frame_equal(table, expected.astype(float))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("country", ["NA", "DE", "None", "null"]),
        ("flag", ["TRUE", "FALSE"]),
        ("code", ["12", "007"]),
        ("sample_id", ["9", "4"]),
        ("Time (s)", ["0.50", "1.00", "1.50"]),
        ("", ["5", "2"]),
    ],
)
def test_read_table_detects_index_and_keeps_its_text(create_file, name, cells):
    path = create_file(f"{name},x\n" + "".join(f"{cell},1\n" for cell in cells))
    table = read_table(path)
    assert table.index.tolist() == cells
    assert table.index.name == (name or None)
    assert read_table(path, names=False).shape == (len(cells), 2)


@pytest.mark.parametrize(
    "cells", [[400, 410, 420], [1, 1, 2, 3, 5, 8, 9, 9], [9, 4, 7, 1, 8, 2, 6, 5]]
)
def test_read_table_warns_about_possible_index_and_keeps_it(create_file, cells):
    path = create_file("u,v\n" + "".join(f"{cell},0.5\n" for cell in cells))
    with pytest.warns(TableWarning, match="names='u'"):
        assert read_table(path)["u"].tolist() == cells
    assert read_table(path, names=False)["u"].tolist() == cells
    assert read_table(path, names="u").index.tolist() == list(map(str, cells))


def test_read_table_builds_multi_index_and_ignores_columns(create_file):
    path = create_file("day,hhmm,x,notes\n20120301,0005,1.5,7\n20120301,0010,2.5,bad\n")
    table = read_table(path, names=["day", 1], ignore="Notes")
    assert table.index.names == ["day", "hhmm"]
    assert table["x"].to_dict() == {("20120301", "0005"): 1.5, ("20120301", "0010"): 2.5}
    assert table.columns.tolist() == ["x"]


def test_read_table_keeps_text_columns_in_order(create_file):
    table = read_table(create_file("id,a,kind,b\nx,1,None,2\ny,3,NA,4\nz,5,mild,6\n"))
    assert table.columns.tolist() == ["a", "kind", "b"]
    assert table["kind"].fillna("missing").tolist() == ["None", "missing", "mild"]


def test_read_table_warns_about_numbers_with_units(create_file):
    with pytest.warns(TableWarning, match="column 'mass' is read as text"):
        table = read_table(create_file("id,mass,n\nx,1.5 kg,1\ny,,2\n"))
    assert table.loc["x", "mass"] == "1.5 kg"


def test_read_table_accepts_rows_without_trailing_empty_cells(create_file):
    path = create_file("id,a,b,notes\nx,1\ny,2,3\nz,4\n")
    assert_array_equal(read_table(path, ignore="notes"), [[1, np.nan], [2, 3], [4, np.nan]])


def test_read_table_makes_duplicate_names_unique(create_file):
    table = read_table(create_file("id,a,a,a.1\nx,1,2,3\n"))
    assert table.loc["x"].to_dict() == {"a": 1, "a.2": 2, "a.1": 3}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1.5\n\n2.5\n\n", [[1.5], [np.nan], [2.5]]),
        ("x\n1,5\n2\n", [[1.5], [2]]),
        ("x,y\n3,1\n,\n\n2,4\n,\n", [[3, 1], [np.nan, np.nan], [2, 4]]),
        ("a,b\n1,0\n0,1\n0,0\n1,1\n", [[1, 0], [0, 1], [0, 0], [1, 1]]),
    ],
)
def test_read_table_keeps_every_observation_without_index(create_file, content, expected):
    assert_array_equal(read_table(create_file(content)), expected)


@pytest.mark.parametrize("label", ["Total", "AVERAGE", "Grand Total:", "Mittelwert"])
def test_read_table_rejects_summary_row_by_label(create_file, label):
    path = create_file(f"{CSV}{label},9,9\n")
    with pytest.raises(TableError, match=f"row 5, column 'id' holds '{label}'"):
        read_table(path)
    assert_array_equal(read_table(path, summary_rows="drop"), EXPECTED_VALUES)
    assert read_table(path, summary_rows="keep").index[-1] == label


def test_read_table_accepts_average_as_class_name(create_file):
    assert len(read_table(create_file("grade,x\ngood,1\naverage,2\naverage,3\n"))) == 3


@pytest.mark.parametrize(
    "content",
    [
        "773869,767541\n64.3,67.6\n62.7,68.5\n",
        "country,2019,2020\nDE,4,7\nFR,3,9\n",
        "400.5,410.5,420.5\n0.1,0.2,0.4\n0.3,0.1,0.2\n",
        "0,1\n0,3\n2,1\n",
        ",7,3\nx,1,8\ny,9,2\n",
    ],
)
def test_read_table_detects_numeric_header(create_file, content):
    assert len(read_table(create_file(content))) == 2


def test_read_table_requires_header_for_ambiguous_first_row(create_file):
    path = create_file("812,40,7\n95,61,3\n1430,12,9\n")
    with pytest.raises(TableError, match="header=True or header=False"):
        read_table(path)
    assert read_table(path, header=True).columns.tolist() == ["812", "40", "7"]
    assert read_table(path, header=False)[0].tolist() == [812, 95, 1430]
    assert read_column_names(path) == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "options", "cause", "parameter"),
    [
        (CSV.replace("4", "<0.1"), {}, "row 3, column 'b' holds '<0.1'", "ignore"),
        ("Title\n\n" + CSV.replace("6", "inf"), {}, "row 6, column 'b' holds 'inf'", "ignore"),
        ("id;a\nx;1,5\ny;2,5\nz;1.25\n", {}, "row 4, column 'a' holds '1.25'", "decimal"),
        (CSV.replace("id,a", "id,"), {}, "header has no name", "ignore"),
        (CSV, {"names": "plot"}, "no column 'plot'", "names"),
        (CSV, {"ignore": [7]}, "no column 7", "ignore"),
        ("a,b\nx,1,2\ny,3,4\n", {}, "row 2 has more cells", None),
        (CSV + "x,1,2\n" * ROWS_BEYOND_PREVIEW + "y,1,2,3\n", {}, "row 305 has more", None),
        (CSV + "x,1,2\n" * ROWS_BEYOND_PREVIEW + "y,1,2,3,4\n", {}, "row 305 has more", None),
        (CSV + '"x,1,2\n', {}, "row 5 has an unclosed quote", None),
        (CSV + "Source: Kim\n\n", {}, "row 5 has fewer cells", None),
        (CSV + "13,2.", {}, "row 5 has fewer cells", None),
        ('id,a\nx,"1,200"\ny,2.5\nz,"12,00"\n', {}, "row 4, column 'a'", "decimal"),
        ("id,a\n", {}, "no data rows", None),
        ("id,a\nx,y\n", {}, "no numeric column", None),
        (",,\n,,\n", {}, "empty", None),
        ("", {}, "empty", None),
        ("a,b\n1,\0\n", {}, "not UTF-8", "encoding"),
        ("a," * 250_001, {}, "limit is 250,000", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_table_error_separates_cause_from_parameter(
    create_file, content, options, cause, parameter
):
    path = create_file(content)
    with pytest.raises(TableError) as exc_info:
        read_table(path, **options)
    error = pickle.loads(pickle.dumps(exc_info.value))
    assert cause in error.cause
    assert not re.search(r"\w=", error.cause)
    assert error.parameter == parameter
    assert str(error).startswith(f"{path}: {error.cause}")
    assert parameter is None or f"{parameter}=" in str(error)


@pytest.mark.parametrize(("delimiter", "decimal"), [",.", ";,", "\t,"])
def test_read_table_reads_wide_pandas_file(create_file, delimiter, decimal):
    values = np.random.default_rng(0).normal(size=(3, 8000))
    expected = pd.DataFrame(values, ["x", "y", "z"]).add_prefix("gene ")
    table = read_table(create_file(expected.to_csv(sep=delimiter, decimal=decimal)))
    pd.testing.assert_frame_equal(table, expected)


def test_read_table_reads_openpyxl_workbook(create_workbook):
    rows = [
        ["Trees, 2026"],
        [],
        [None, "date", "höhe", 2020],
        [None, datetime.date(2026, 3, 1), 1.234, "12%"],
        [None, datetime.datetime(2026, 3, 2, 8, 30), None, 1e-20],
    ]
    path = create_workbook(notes=[["See the next sheet"]], trees=rows)
    table = read_table(path)
    assert table.index.tolist() == ["2026-03-01", "2026-03-02 08:30:00"]
    assert_array_equal(table, [[1.234, 0.12], [np.nan, 1e-20]])
    assert read_column_names(path) == ["date", "höhe", "2020"]


def test_read_table_requires_sheet_for_several_tables(create_workbook):
    path = create_workbook(north=[["x"], [1]], south=[["x"], [2]])
    with pytest.raises(TableError, match="sheet=") as exc_info:
        read_table(path)
    assert exc_info.value.choices == ("north", "south")
    assert read_table(path, sheet="south")["x"].tolist() == [2]


def test_read_table_rejects_workbook_error_cell(create_workbook):
    with pytest.raises(TableError, match="row 3, column 'x' holds '#DIV/0!'"):
        read_table(create_workbook(data=[["x"], [1], ["#DIV/0!"], [2]]))


@pytest.mark.parametrize(("name", "encoding"), [("Мария", "cp1251"), ("Αθήνα", "cp1253")])
def test_read_table_requires_encoding_for_non_latin_code_page(name, encoding, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(f"id,a\n{name},1\nx,2\n", encoding)
    with pytest.raises(TableError) as exc_info:
        read_table(path)
    assert exc_info.value.parameter == "encoding"
    assert read_table(path, encoding=encoding).index[0] == name
