"""``read_bags`` on tables and on ARFF, MATLAB and svmlight files."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from sparsekit.datasets import TableError, TableWarning, fetch_bags, load_musk1, read_column_names
from sparsekit.datasets._download import locate_file
from sparsekit.mil import read_bags

CSV = "bag,label,w,h\na,1,1.5,-2\na,1,0.25,1200\nb,0,3,4\nc,0,5,6\n"
BAGS = [[[1.5, -2], [0.25, 1200]], [[3, 4]], [[5, 6]]]
LABELS = [1, 0, 0]
DATA_ROWS = CSV.partition("\n")[2]
ARFF = """@relation r
@attribute id {a,b}
@attribute bag relational
@attribute charge numeric
@attribute atom {c,o}
@end bag
@attribute class {yes,no}
@data
a,"1.5,c\\n2,o",yes
b,"3,o",no
"""


@pytest.fixture
def parse_bags(tmp_path):
    def parse_bags(content, name="bags.csv", **options):
        path = tmp_path / name
        if isinstance(content, dict):
            savemat(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        bags, y = read_bags(path, **options)
        return [bag.tolist() for bag in bags], y.tolist()

    return parse_bags


@pytest.mark.research_data
@pytest.mark.parametrize("name", ["musk1.csv", "clean1.data", "musk1.arff", "musk1norm.svm"])
def test_read_bags_matches_bundled_musk1_in_every_format(name):
    bags, y = read_bags(locate_file(f"mil/{name}"))
    expected_bags, labels = load_musk1()
    assert [len(bag) for bag in bags] == [len(bag) for bag in expected_bags]
    np.testing.assert_array_equal(y > 0, labels)
    x = np.vstack(expected_bags)
    if name.endswith(".svm"):
        np.testing.assert_allclose(np.vstack(bags), (x - x.mean(0)) / x.std(0), atol=0.02)
    else:
        np.testing.assert_array_equal(np.vstack(bags), x)


@pytest.mark.research_data
@pytest.mark.parametrize(
    ("name", "shape", "positive_count"), [("fox", (1320, 230), 100), ("musk2", (6598, 166), 39)]
)
def test_fetch_bags_returns_published_sizes(name, shape, positive_count):
    bags, y = fetch_bags(name)
    assert (np.vstack(bags).shape, y.sum(), y.min()) == (shape, positive_count, 0)


EQUIVALENT_FILES = {
    "plain": CSV,
    "Windows-1252": CSV.replace("b,0", "é,0").encode("cp1252"),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", "  "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CSV.replace(",", ";"),
    "semicolons and three decimals": CSV.replace(",", ";").replace(";5;", ";5.000;"),
    "tabs and decimal commas": CSV.replace(",", "\t").replace(".", ","),
    "thousands separators": CSV.replace("1200", '"1,200"'),
    "BOM, CRLF and blank rows": "\ufeff"
    + CSV.replace("\nb", "\n\n,,,\n  \nb").replace("\n", "\r\n"),
    "title": "Exported, 2024, 12\n\nSlides,,,\n" + CSV,
    "case-insensitive header": " Bag ID ,LABEL,0,1\n" + DATA_ROWS,
    "interleaved bags": "w,label,h,bag\n1.5,1,-2,007\n3,0,4,7\n5,0,6,N\n0.25,1,1200,007\n",
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CSV.split())),
    "trailing delimiters": CSV.replace("\n", ",\n"),
    "no header": DATA_ROWS,
    "no header, label first": "1,1,1.5,-2\n1,1,0.25,1200\n0,2,3,4\n0,3,5,6\n",
    "UCI": "a,a1,1.5,-2,1.\na,a2,0.25,1200,1.\nb,b1,3,4,0.\nc,c1,5,6,0.\n",
    "svmlight": "# note\n0:5:0 1:1.5 2:-2\n1:5:1 1:0.25 2:1200\n\n2:1:0 1:3 2:4 # b\n3:x:0 1:5 2:6",
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_read_bags_is_invariant_to_dialect(parse_bags, variant):
    assert parse_bags(EQUIVALENT_FILES[variant]) == (BAGS, LABELS)


def test_read_bags_selects_columns_by_name_or_index(parse_bags):
    text = "Note,Molecule,Smells,w,h\n" + "".join(f"x,{line}\n" for line in DATA_ROWS.split())
    assert parse_bags(text, bag="molecule", label="Smells", ignore="note") == (BAGS, LABELS)
    assert parse_bags(text, bag=1, label=-3, ignore=[0]) == (BAGS, LABELS)
    assert parse_bags(CSV.encode("utf-16"), encoding="utf-16") == (BAGS, LABELS)


def test_read_bags_requires_decimal_for_ambiguous_number(parse_bags):
    text = "bag\tlabel\tx\na\t1\t1,234\n"
    with pytest.raises(ValueError, match=r"row 2, column 'x' holds '1,234'.*decimal="):
        parse_bags(text)
    assert [parse_bags(text, decimal=separator)[0] for separator in ",."] == [
        [[[1.234]]],
        [[[1234]]],
    ]


@pytest.mark.parametrize(
    ("content", "suffix", "cause", "parameter"),
    [
        ("Title\n\n" + CSV.replace("3,4", ",4"), "csv", "row 6, column 'w' is empty", "ignore"),
        (CSV.replace("b,0", ",0"), "csv", "row 4, column 'bag' is empty", None),
        (CSV.replace("3,4", "3,four"), "csv", "row 4, column 'h' holds 'four'", "ignore"),
        (CSV.replace("3,4", "3,4,5"), "csv", "row 4 has more cells", None),
        (CSV.replace("1.5", "1,5"), "csv", "row 2 has more cells", None),
        (CSV.replace("1,0.25", "0,0.25"), "csv", "row 3, column 'label' holds '0'", None),
        ("bag,label,x\na,ill,1\nb,Ill,2\n", "csv", "row 3.*only in case", None),
        (CSV.replace("bag", "slide"), "csv", "no column 'bag'.*'slide'", "bag"),
        (CSV.replace(",w", ",Label"), "csv", "all match 'label'", "label"),
        (CSV.replace(",w", ",label"), "csv", "all match 'label'", "label"),
        (DATA_ROWS.replace("1.5", ""), "csv", "row 1, column 2.*empty", "ignore"),
        ("1,0,7,1\n1,0,8,1\n2,1,9,0\n3,1,9,0\n", "csv", "all fit", "bag"),
        ("bag,label,x\n", "csv", "no data rows", None),
        ("\n", "csv", "empty", None),
        (b"PK", "xlsx", "not a readable workbook", None),
        (ARFF.replace("2,o", "?,o"), "arff", "line 9, column 'charge'.*not a finite", "ignore"),
        (ARFF.replace(",no\n", ",?\n"), "arff", "line 10.*label is missing", "labelled"),
        (CSV, "arff", "ARFF", None),
        ("0:0:1 1:2\n1:0:1 1:x\n", "svm", "line 2", None),
        ("0:0:1 2:2 1:3\n", "svm", "invalid feature vector", None),
        ("1 1:2\n", "svm", "line 1 is not instance:bag:label", None),
        (CSV, "mat", "MATLAB", None),
        ({"x": [1]}, "mat", "no variable 'bag_ids'", "bag"),
    ],
)
def test_read_bags_reports_cause_and_parameter(parse_bags, content, suffix, cause, parameter):
    with pytest.raises(TableError, match=cause) as exc_info:
        parse_bags(content, f"bags.{suffix}")
    assert exc_info.value.parameter == parameter
    assert "=" not in exc_info.value.cause


def test_read_bags_one_hot_encodes_nominal_arff_features(parse_bags):
    expected = [[[1.5, 1, 0], [2, 0, 1]], [[3, 0, 1]]], ["yes", "no"]
    assert parse_bags(ARFF, "r.arff") == parse_bags(ARFF.replace('"', "'"), "r.arff") == expected
    flat = ARFF.replace("@attribute bag relational\n", "").replace("@end bag\n", "")
    assert parse_bags(flat.replace("\\n", ",yes\na,").replace('"', ""), "flat.arff") == expected


def test_read_bags_reads_each_matlab_layout(parse_bags):
    instance_variables = {"features": sparse.csc_array(np.vstack(BAGS)), "bag_ids": [1, 1, 2, 3]}
    cells = np.array([np.array(bag) for bag in BAGS], dtype=object)
    for variables in (
        {**instance_variables, "labels": [0, 1, 0, 0]},
        {**instance_variables, "labels": LABELS},
        {"bags": cells, "labels": LABELS},
    ):
        assert parse_bags(variables, "bags.mat") == (BAGS, LABELS)


@pytest.mark.filterwarnings("error")
def test_read_bags_reads_sparse_matlab_cells_without_warning(parse_bags):
    cells = np.empty(len(BAGS), object)
    for index, bag in enumerate(BAGS):
        cells[index] = sparse.csc_array(np.array(bag, float))
    assert parse_bags({"bags": cells, "labels": LABELS}, "bags.mat") == (BAGS, LABELS)


def test_read_bags_rejects_summary_row_by_label_only(parse_bags):
    rows = "bag,label,a,b\nash,0,1,5\nash,0,2,6\nelm,1,3,9\n"
    for last_row in ("Total,1,6,20", "Mittel,0.33,2,6.67"):
        with pytest.raises(TableError, match=r"row 5.*summary"):
            parse_bags(rows + last_row)
        assert parse_bags(rows + last_row, summary_rows="drop") == parse_bags(rows)
    assert parse_bags(rows + "oak,1,6,20")[1] == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "cells", "is_feature"),
    [
        ("Index", [1.33, 1.52, 2.42, 1.47], True),
        ("Index", [7, 3, 7, 5], True),
        ("ID", [1.5, 2.5, 0.5, 1], True),
        ("index", [0, 1, 2, 3], False),
        ("index", [1, 2, 1, 1], False),
        ("id", [17, 4, 9, 30], False),
        ("instance", ["p", "q", "r", "s"], False),
    ],
)
def test_read_bags_excludes_only_identifier_columns(parse_bags, name, cells, is_feature):
    rows = "".join(f"{row},{cell}\n" for row, cell in zip(DATA_ROWS.split(), cells, strict=True))
    bags, _ = parse_bags(f"bag,label,w,h,{name}\n{rows}")
    expected = np.column_stack([np.vstack(BAGS), cells]) if is_feature else np.vstack(BAGS)
    np.testing.assert_array_equal(np.vstack(bags), expected)


def test_read_bags_warns_about_possible_row_numbers(parse_bags):
    with pytest.warns(TableWarning, match="ignore='index'"):
        assert parse_bags("bag,label,index\na,0,3\nb,1,8\n")[0] == [[[3]], [[8]]]


def test_read_bags_groups_by_several_columns(tmp_path):
    path = tmp_path / "slides.csv"
    path.write_text("patient,slide,label,x\n007,01,1,1\n007,02,0,2\n8,01,0,3\n007,01,1,4\n")
    bags, y, names = read_bags(path, bag=["patient", "slide"], return_names=True)
    assert [bag.tolist() for bag in bags] == [[[1], [4]], [[2]], [[3]]]
    assert y.tolist() == [1, 0, 0]
    assert names.tolist() == ["007 / 01", "007 / 02", "8 / 01"]


def test_read_bags_reads_booleans_as_features(parse_bags):
    assert parse_bags("bag,label,x\na,TRUE,TRUE\nb,FALSE,FALSE\n") == (
        [[[1]], [[0]]],
        ["TRUE", "FALSE"],
    )


def test_read_bags_reads_openpyxl_workbook(tmp_path):
    path = tmp_path / "bags.xlsx"
    pd.read_csv(io.StringIO(CSV)).to_excel(path, engine="openpyxl", startrow=2, startcol=1)
    bags, y = read_bags(path)
    assert [bag.tolist() for bag in bags] == BAGS
    assert y.tolist() == LABELS


@pytest.mark.parametrize(
    ("content", "suffix", "expected"),
    [
        (CSV, "csv", ["bag", "label", "w", "h"]),
        (DATA_ROWS, "data", [0, 1, 2, 3]),
        (ARFF, "arff", ["id", "charge", "atom", "class"]),
        ("0:0:1 1:2\n", "svm", []),
    ],
)
def test_read_column_names_lists_bag_file_columns(tmp_path, content, suffix, expected):
    path = tmp_path / f"bags.{suffix}"
    path.write_text(content)
    assert read_column_names(path) == expected


FLAT_ARFF_HEADER = (
    "@relation r\n@attribute id numeric\n@attribute x numeric\n@attribute class {%s}\n@data\n"
)


@pytest.mark.parametrize(
    ("classes", "rows", "labels"),
    [
        ("musk,'non musk'", "1,2,musk\n2,0,'non musk'", ["musk", "non musk"]),
        ("sain,blessé", "1,2,sain\n2,0,blessé", ["sain", "blessé"]),
        ("0,1", "{0 1,1 2,2 1}\n{0 2}", [1, 0]),
        ("0,1", "% note\n1, 2, 1 % a remark\n2,0,0,{3}", [1, 0]),
        (r"'it\'s','5%'", "1,2,'it\\'s'\n2,0,\"5%\"", ["it's", "5%"]),
    ],
)
def test_read_bags_follows_arff_specification(parse_bags, classes, rows, labels):
    assert parse_bags(FLAT_ARFF_HEADER % classes + rows, "t.arff") == ([[[2]], [[0]]], labels)


def test_read_bags_finds_arff_class_attribute_by_name(parse_bags):
    arff_header = (
        "@relation r\n@attribute bag string\n@attribute class {0,1}\n@attribute site {n,s}\n"
    )
    assert parse_bags(arff_header + "@data\na,0,n\nb,1,s", "t.arff") == (
        [[[1, 0]], [[0, 1]]],
        [0, 1],
    )


def test_read_bags_aligns_matlab_labels_with_bags(parse_bags):
    instance_variables = {"features": np.arange(4.0)[:, None], "labels": [1, 0]}
    names = np.array(["bag2", "bag2", "bag10", "bag10"], object)
    assert parse_bags({**instance_variables, "bag_ids": names}, "t.mat")[1] == [1, 0]
    assert parse_bags({**instance_variables, "bag_ids": [2, 2, 1, 1]}, "t.mat")[1] == [0, 1]
    with pytest.raises(ValueError, match="bag id order or in row order"):
        parse_bags({**instance_variables, "bag_ids": [9, 9, 4, 4]}, "t.mat")
    cells, labels = np.empty((2, 2, 2), object)
    for index in range(4):
        cells[index % 2, index // 2] = np.full((2, 1), index)
        labels[index % 2, index // 2] = np.array([0, index < 2])
    bags, y = parse_bags({"bags": cells, "labels": labels}, "t.mat")
    assert ([bag[0][0] for bag in bags], y) == ([0, 1, 2, 3], [1, 1, 0, 0])


@pytest.mark.parametrize("first_row", ["sample,diagnosis,400,410", "0,1,2,3", "bag,target,0,1"])
def test_read_bags_does_not_read_numeric_header_as_instance(parse_bags, first_row):
    with pytest.raises(ValueError, match=r"header=|label="):
        parse_bags(f"{first_row}\n{DATA_ROWS}")
    assert parse_bags(f"{first_row}\n{DATA_ROWS}", bag=0, label=1, header=True) == (BAGS, LABELS)


@pytest.mark.parametrize("marker", ["NA", "?", "", "NaN"])
def test_read_bags_rejects_missing_label(parse_bags, marker):
    with pytest.raises(ValueError, match=r"row 4.*label is missing"):
        parse_bags(CSV.replace("b,0", f"b,{marker}"))


def test_read_bags_excludes_saved_pandas_indexes(parse_bags):
    rows = "".join(f"{i},{i},{i},{line}\n" for i, line in enumerate(DATA_ROWS.split()))
    assert parse_bags(",Unnamed: 0.1,Unnamed: 0,bag,label,w,h\n" + rows) == (BAGS, LABELS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "bag,x\n007,1\n7,2\n007,3\n"),
        ("t.csv", "bag,label,x\n007,,1\n7,NA,2\n007,,3\n"),
        ("t.arff", FLAT_ARFF_HEADER % "0,1" + "007,1,?\n7,2,?\n007,3,?\n"),
    ],
)
def test_read_bags_returns_names_of_unlabelled_bags(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    bags, y, names = read_bags(tmp_path / name, labelled=False, return_names=True)
    assert ([b.tolist() for b in bags], y) == ([[[1], [3]], [[2]]], None)
    assert names.tolist() == ["007", "7"]


@pytest.mark.parametrize(
    ("content", "name", "labels"),
    [
        ("bag,label,x\na,1,1\nb,,2\nb,NA,3\nc,0,4\n", "t.csv", [1, None, 0]),
        ("bag,label,x\na,,1\na,ill,2\nb,?,3\n", "t.csv", ["ill", None]),
        ("bag,label,x\na,,1\nb,,3\n", "t.csv", [None, None]),
        (FLAT_ARFF_HEADER % "0,1" + "1,1,?\n2,2,1\n", "t.arff", [None, 1]),
        ("0:a:0 1:1\n1:a:1 1:2\n2:b:? 1:3\n", "t.svm", [1, None]),
        ({"features": [[1], [2]], "bag_ids": [1, 2], "labels": [np.nan, 1]}, "t.mat", [None, 1]),
    ],
)
def test_read_bags_returns_none_for_missing_labels(parse_bags, content, name, labels):
    assert parse_bags(content, name, labelled=None)[1] == labels
    with pytest.raises(ValueError, match="labelled=None"):
        parse_bags(content, name)
