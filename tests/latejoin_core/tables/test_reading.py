import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.tables import MissingColumns, read_table, table_stem, write_csv


def test_given_features_come_in_their_order_and_spelling(saved):
    path = saved("serial, B ,a,extra\n007,1,2,0.50\n008,3,4,oops\n")
    table = read_table(path, features=["A", "b"])
    assert table.features == ("A", "b")
    assert table.values.tolist() == [[2, 1], [4, 3]]
    assert table.identifiers.to_dict("list") == {
        "serial": ["007", "008"],
        "extra": ["0.50", "oops"],
    }
    assert (table.labels, table.warnings) == (None, ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["peak_force"]}, "feature column 'peak_force'. If 'peak force' is"),
        ({"label": "fault"}, "label column 'fault'. Its columns are 'peak force' and 'state'"),
        ({"label": "peak force", "features": ["peak force"]}, "cannot be the label"),
        ({"label": "state"}, "the label column 'state' is empty"),
    ],
)
def test_columns_that_do_not_fit_the_request(saved, options, message):
    with pytest.raises(InputError, match=message):
        read_table(saved("peak force,state\n1.5,\n2,\n"), **options)


def test_sources_that_are_no_table(tmp_path):
    for name, message in (("absent.csv", "Cannot read"), ("x" * 300, "Cannot"), ("", "holds no")):
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)
    with pytest.raises(InputError, match="a path or a DataFrame, not ndarray"):
        read_table(np.ones((2, 2)))


def test_labels_get_one_spelling_and_missing_words_are_real_labels(saved):
    written = ["Worn", "worn ", "Worn", "1.0", "1", "NA", "None", "null", " "]
    path = saved("x,state\n" + "".join(f"0.5,{label}\n" for label in written))
    expected = ["Worn"] * 3 + ["1", "1", "NA", "None", "null"]
    table = read_table(path, label="STATE")
    assert table.labels.tolist() == expected
    assert "'Worn' and 'worn' are read as one class" in table.warnings[0]
    assert "left out 1 record with no label (row 10)" in table.warnings[-1]
    assert read_table(path, label="state", blank_labels=True).labels.tolist() == [*expected, ""]


def test_empty_cells_are_counted_and_mostly_empty_records_marked(saved):
    table = read_table(saved("a,b,c,notes\n1,2,3,\n,5,6,\nn/a,NaN,9,\n"))
    assert table.filled.tolist() == [0, 1, 2]
    assert table.usable.tolist() == [True, True, False]
    no_values, filled, set_aside = table.warnings
    assert "no values: 'notes'" in no_values
    assert "1 empty cell will be filled" in filled and "'a' (row 3)" in filled
    assert "1 mostly empty record (row 4)" in set_aside


@pytest.mark.parametrize(
    ("name", "column", "warning"),
    [
        ("n", [1, 2, 3, 4, 5, 6], "a running index"),
        ("part_id", [71, 12, 93, 44, 25, 36], "an identifier"),
        ("tag", [40088491, 40074749, 40070611, 40001175, 40002392, 40082351], "an identifier"),
        ("batch", [7, 7, 9, 9, 4, 4], "an identifier"),
        ("alloy", ["tin", "tin", "zinc", "tin", "zinc", "tin"], "the model does not see 'alloy'"),
        ("date", [45352, 45352, 45353, 45353, 45360, 45351], "a date"),
        ("n", ["A1", "A2", "A3", "A4", "7", "8"], "2 numbers but mostly text"),
    ],
)
def test_a_doubtful_column_draws_a_warning_until_it_is_ignored(name, column, warning):
    frame = pd.DataFrame({name: column, "cycles": [5, 3, 8, 1, 9, 4]})
    assert [warning in text for text in read_table(frame).warnings] == [True]
    table = read_table(frame, ignore=[name.upper()])
    assert (table.features, table.warnings) == (("cycles",), ())
    assert table.identifiers[name].tolist() == column


def test_a_misspelt_ignore_draws_a_warning():
    (warning,) = read_table(pd.DataFrame({"a": [0.5]}), ignore=["b"], name="north").warnings
    assert warning == "north: there is no column 'b' to ignore."


def test_every_kind_of_column_in_a_frame():
    frame = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1],
            0: np.float32([0.5, 2]),
            "flag": [True, False],
            "nullable": pd.array([None, 3], dtype="Int64"),
            "arrow": pd.array([1.5, None], dtype="double[pyarrow]"),
            "maybe": pd.array([None, True], dtype="boolean"),
            "coded": pd.Categorical([10, 20]),
            "mixed": [Decimal("1.25"), " 2.5"],
            "when": pd.to_datetime(["2024-03-01", None]),
            "shift": pd.Categorical(["early", "late"]),
            "state": pd.Categorical([1.0, 2.0]),
        }
    ).set_axis(["x", "x"])
    table = read_table(frame, label="state")
    assert table.features == ("0", "flag", "nullable", "arrow", "maybe", "coded", "mixed")
    np.testing.assert_array_equal(
        table.values, [[0.5, 1, np.nan, 1.5, np.nan, 10, 1.25], [2, 0, 3, np.nan, 1, 20, 2.5]]
    )
    assert table.labels.tolist() == ["1", "2"]
    assert list(table.identifiers) == ["column 1", "when", "shift"]
    assert table.identifiers.index.tolist() == ["x", "x"]


def test_a_frame_is_left_as_it_was_and_keeps_every_row():
    frame = pd.DataFrame({"a": [1.0, np.nan, 3.0], "part": ["p", None, "Total"]})
    before = frame.copy(deep=True)
    table = read_table(frame)
    assert table.rows.tolist() == [1, 2, 3]
    table.values[:] = 0
    table.identifiers.iloc[0, 0] = "changed"
    pd.testing.assert_frame_equal(frame, before)


def test_parquet_with_a_stored_index(tmp_path, saved):
    frame = pd.DataFrame({"a": [0.1, 0.2, 0.4], "state": list("xyx")}, index=[7, 3, 9])
    frame.to_parquet(tmp_path / "plant.parquet")
    table = read_table(tmp_path / "plant.parquet", label="state")
    assert (table.values.tolist(), table.warnings) == ([[0.1], [0.2], [0.4]], ())
    assert table.record_names(np.arange(3)) == ["7", "3", "9"]
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read_table(saved((tmp_path / "plant.parquet").read_bytes()[:-20]))


def test_selecting_records_and_features(saved):
    path = saved("line,part,a,b,state\nL1,p1,1,2,x\nL1,p2,3,4,y\nL1,p3,5,6,x\n")
    table = read_table(path, label="state")
    chosen = table.take(np.array([2, 0])).with_features(["B"])
    assert chosen.frame("kind").to_dict("list") == {
        "line": ["L1", "L1"],
        "part": ["p3", "p1"],
        "B": [6, 2],
        "kind": ["x", "x"],
    }
    assert table.take(table.labels == "y").rows.tolist() == [3]
    assert len(table.take(np.array([]))) == 0
    assert table.record_names(np.array([1])) == ["p2"]
    with pytest.raises(InputError, match="missing the feature column 'c'"):
        table.with_features(["a", "c"])


def test_records_without_a_telling_identifier_are_named_by_row(saved):
    table = read_table(saved("line,spare,a\nL1,0.25,1\nL1,0.75,2\n"), features=["a"])
    assert table.record_names(np.array([1])) == ["row 3"]


@pytest.mark.slow
def test_the_limit_on_records(saved):
    with pytest.raises(InputError, match="more than 2,000,000 records"):
        read_table(saved(gzip.compress(b"a,b\n" + b"1,2\n" * 2_100_000, 1)))
    with pytest.raises(InputError, match="more than 2,000,000 records"):
        read_table(pd.DataFrame({"a": np.zeros(limits.MAX_RECORDS + 1, dtype=np.int8)}))


def test_the_limit_on_records_is_exact(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORDS", 3)
    assert len(read_table(saved("Title\na,b\n" + "1,2\n\n" * 3))) == 3
    with pytest.raises(InputError, match="more than 3 records"):
        read_table(saved("a,b\n" + "1,2\n" * 4))


def test_the_limits_on_features_and_classes(saved):
    wide = pd.DataFrame(np.ones((2, limits.MAX_FEATURES + 1))).add_prefix("f")
    assert len(read_table(wide, ignore=["f0"]).features) == limits.MAX_FEATURES
    for source in (wide, saved(wide.to_csv(index=False))):
        with pytest.raises(InputError, match="4,097 features; the limit is 4,096"):
            read_table(source)
    varied = pd.DataFrame({"a": 0.5, "state": range(limits.MAX_CLASSES + 1)})
    assert len(set(read_table(varied[1:], label="state").labels)) == limits.MAX_CLASSES
    with pytest.raises(InputError, match="more than 256 different values"):
        read_table(varied, label="state")


def test_a_file_that_unpacks_too_far_or_has_an_endless_line(saved, monkeypatch):
    monkeypatch.setattr("latejoin_core.limits._HARMLESS_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(saved(gzip.compress(b"a,b\n1,2" + b"\n" * 2**22)))
    with pytest.raises(InputError, match="endless line"):
        read_table(saved(b"1" * 2**23))


@pytest.mark.parametrize(
    ("path", "stem"),
    [("in/plant-a.csv.gz", "plant-a"), ("v1.2.XLSX", "v1.2"), ("v1.2.gz", "v1.2"), ("a", "a")],
)
def test_table_stem(path, stem):
    assert table_stem(path) == stem


def test_columns_of_numbers_that_were_not_asked_for_are_listed(saved):
    path = saved(",part,a,b,c,d,none,state\n0,p,1,2,3,4,,1\n1,q,5,6.5,7,8,,2\n")
    table = read_table(path, label="state", features=["a", "d"], ignore=["C"])
    assert table.unused == ("b",)
    assert table.with_features(["d"]).unused == ("b", "a")
    assert read_table(path).unused == ()


def test_a_cell_is_named_as_its_owner_sees_it(saved):
    table = read_table(saved("Log\n\na,b\n1,2\n3,4\n")).take(np.array([1]))
    assert table.cell(0, 1) == "plant.csv, row 5, column 'b'"


def test_codes_that_are_one_number_stay_apart():
    frame = pd.DataFrame({"a": 0.5, "state": ["1.1", "1.10", "1.0", "1", "0.50", "0,5"]})
    table = read_table(frame, label="state")
    assert set(table.labels) == {"1.1", "1.10", "1", "0.5"}
    assert "'1.1' and '1.10' are different classes" in table.warnings[-1]


def test_missing_features_are_listed_for_the_caller(saved):
    with pytest.raises(MissingColumns) as error:
        read_table(saved("a,b\n1,2\n"), features=["c", "a", "d"])
    assert error.value.missing == ("c", "d")


@pytest.mark.parametrize("features", [(), ["row"]])
@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_a_sheet_of_answers_keeps_every_row(tmp_path, name, features):
    sheet = {"record": ["W1", "W2", "W 3"], "row": [4, 2, 9], "answer": ["worn", "", ""]}
    write_csv(pd.DataFrame(sheet), tmp_path / name)
    table = read_table(tmp_path / name, label="answer", features=features, blank_labels=True)
    assert (table.labels.tolist(), table.warnings) == (sheet["answer"], ())
    assert table.values.shape == (3, len(features))
