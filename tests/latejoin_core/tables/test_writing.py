import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import read_table, write_csv

RISKY = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "'=already"]
HARMLESS = ["-1", "it's", "a=b", "'quoted'", "-"]


def test_formulas_are_neutralized_and_nothing_else_is():
    frame = pd.DataFrame({"=name": pd.Categorical(RISKY + HARMLESS), "score": -0.5})
    stream = io.StringIO()
    write_csv(frame, stream)
    header, *rows = csv.reader(io.StringIO(stream.getvalue()))
    assert header == ["'=name", "score"]
    assert rows == [[text, "-0.5"] for text in [f"'{text}" for text in RISKY] + HARMLESS]
    assert frame["=name"].tolist() == RISKY + HARMLESS


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.xlsx"])
def test_reading_gives_back_what_was_written(tmp_path, name):
    third = 0.3 if name == "out.xlsx" else 0.1 + 0.2  # a workbook keeps 16 digits
    frame = pd.DataFrame({"@part": RISKY + HARMLESS, "-x": third, "=state": "-worn"})
    write_csv(frame, tmp_path / name)
    table = read_table(tmp_path / name, label="=state", features=["-x"])
    assert table.frame("=state").to_dict("list") == frame.to_dict("list")


def test_a_terminal_is_shown_escape_codes():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    write_csv(pd.DataFrame({"part": ["\x1b[2J"]}), terminal := Terminal())
    assert terminal.getvalue() == "part\n\\x1b[2J\n"


def test_a_closed_pipe_is_left_to_the_caller():
    class Closed(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        write_csv(pd.DataFrame({"a": [1]}), Closed())


def test_csv_is_not_written_under_the_name_of_another_format(saved):
    path = saved("previous", "out.ods")
    with pytest.raises(InputError, match=r"ends in \.csv"):
        write_csv(pd.DataFrame({"a": [1]}), path)
    assert path.read_text() == "previous"


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = ["=1+1", "{=A1}", "http://example.org", "007"]
    write_csv(pd.DataFrame({"=a": texts, "b": [0.5, None, 2, 3], "c": True}), tmp_path / "out.xlsx")
    text, number, flag = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in text] == ["=a", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in text} == {("s", None)}
    assert ([cell.value for cell in number], flag[1].value) == (["b", 0.5, None, 2, 3], True)


@pytest.mark.parametrize(
    ("table", "start"), [({"a": ["x"]}, "a"), ({"a": ["é"]}, "\ufeffa"), ({"é": [1]}, "\ufeffé")]
)
def test_excel_is_told_of_utf_8_where_it_matters(tmp_path, table, start):
    write_csv(pd.DataFrame(table), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[0] == start


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_numbers_are_spelled_as_pandas_spells_them(tmp_path, columns):
    random = np.random.default_rng(0)
    drawn = random.normal(size=3000) * 10.0 ** random.integers(-20, 20, 3000)
    edges = [0.0, -0.0, 1.0, 1e-4, 9.99e-5, 999999999.5, 1e9, 1e16, np.nan, np.inf, -np.inf]
    for values in ([*drawn, *drawn.round(2), *edges], [0.5], np.empty(0)):
        frame = pd.DataFrame(dict.fromkeys(columns, values))
        write_csv(frame, tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text() == frame.to_csv(index=False, lineterminator="\n")


def test_a_workbook_keeps_every_digit_of_a_long_identifier(tmp_path):
    serials = [2**53 + 1, 123456789012345678]
    write_csv(pd.DataFrame({"serial": serials, "a": [0.5, 2]}), tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", features=["a"])
    assert table.identifiers.serial.tolist() == list(map(str, serials))


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_every_kind_of_column_is_written_as_pandas_writes_it(tmp_path, name, separator):
    times = pd.to_datetime(["2025-03-01 06:00", None, "2025-03-02 00:00"])
    frame = pd.DataFrame(
        {
            'a "b", c': ["x,y", 'say "no"', "two\nlines"],
            "text": ["a\tb", None, ""],
            "flag": [True, False, True],
            "count": [1, -2, 2**62],
            "small": np.array([1, 2, 3], np.uint8),
            "single": np.array([0.1, np.nan, 3], np.float32),
            "gappy": pd.array([1, None, 3], "Int64"),
            "unsure": pd.array([True, None, False], "boolean"),
            "time": times,
            "day": times.normalize(),
            "zoned": times.tz_localize("Europe/Berlin"),
        }
    )
    for table in (frame, frame[:0], frame[["text"]], frame.iloc[[0, 1, 2] * 6000]):
        write_csv(table, tmp_path / name)
        expected = table.to_csv(index=False, sep=separator, lineterminator="\n")
        assert (tmp_path / name).read_bytes().splitlines(True) == expected.encode().splitlines(True)
