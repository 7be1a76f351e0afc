import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import read_table, table_options

ROWS = [
    ["part", "day", "force", 50, "state"],
    ["007", datetime.date(2024, 3, 1), 1.234, 3, 1],
    [8, datetime.date(2024, 3, 2), 2.5, 4, 2.0],
]


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), cells=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for place, value in (cells or {}).items():
                sheet[place] = value
        book.save(tmp_path / "plant.xlsx")
        return tmp_path / "plant.xlsx"

    return save


def test_a_table_below_a_title_and_away_from_the_corner(workbook):
    rows = [[], ["Weld log"], [], *([None, *row] for row in ROWS), [None, "Total", None, 3.734, 7]]
    table = read_table(workbook(data=rows), label="state", ignore=["part"])
    assert table.features == ("force", "50")
    assert table.values.tolist() == [[1.234, 3], [2.5, 4]]
    assert table.labels.tolist() == ["1", "2"]
    assert table.rows.tolist() == [5, 6]
    assert table.identifiers.to_dict("list") == {
        "part": ["007", "8"],
        "day": ["2024-03-01", "2024-03-02"],
    }


def test_a_number_typed_as_text_does_not_change_the_real_numbers(workbook):
    table = read_table(workbook(data=ROWS, cells={"C3": "2,5"}), features=["force"])
    assert table.values.tolist() == [[1.234], [2.5]]


@pytest.mark.parametrize("cell", ["=C2*2", "12 mm", datetime.date(2024, 5, 2)])
def test_a_cell_without_a_number_is_named(workbook, cell):
    with pytest.raises(InputError) as error:
        read_table(workbook(data=ROWS, cells={"C3": cell}))
    assert f"plant.xlsx, row 3, column 'force': '{cell}' is not a number" in str(error.value)


def test_not_available_is_an_empty_cell(workbook):
    assert read_table(workbook(data=ROWS, cells={"C3": "#N/A"})).filled.tolist() == [0, 1]


def test_the_sheet_with_the_table_is_found(workbook):
    path = workbook(notes=[["state", "means the tip's wear"]], old=ROWS, data=ROWS, hidden=["old"])
    table = read_table(path, label="state", ignore=["part"])
    assert table.warnings == ("plant.xlsx: read the sheet 'data', and not 'notes'.",)


def test_two_sheets_that_fit_are_not_guessed_between(workbook):
    with pytest.raises(InputError, match=r"several sheets .* 'March' and 'April'"):
        read_table(workbook(March=ROWS, April=ROWS[:2]), label="state")


def test_a_far_cell_is_refused_before_the_grid_is_built(workbook):
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        read_table(workbook(data=ROWS, cells={"XFD1048576": 1}))


def test_a_workbook_that_unpacks_too_far_is_refused(workbook, monkeypatch):
    monkeypatch.setattr("latejoin_core.limits._HARMLESS_BYTES", 2**20)
    path = workbook(data=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**23)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(path)


def test_empty_cut_off_and_foreign_archives(workbook, saved, tmp_path):
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(data=[]))
    with pytest.raises(InputError, match="damaged"):
        read_table(saved(workbook(data=ROWS).read_bytes()[:-200]))
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("plant.csv", "a\n1\n")
    with pytest.raises(InputError, match="If it is a zip archive, unpack it"):
        read_table(tmp_path / "other.xlsx")


@pytest.mark.parametrize("sheet", ["april", 2, "2"])
def test_a_sheet_can_be_chosen_even_if_hidden(workbook, sheet):
    path = workbook(March=ROWS, April=ROWS[:2], hidden=["April"])
    with table_options(sheet=sheet):
        assert len(read_table(path)) == 1
    message = r"no sheet 'May'\. Its sheets are 'March' and 'April'"
    with pytest.raises(InputError, match=message), table_options(sheet="May"):
        read_table(path)


@pytest.mark.parametrize("name", ["plant.xls", "plant.ods"])
def test_older_and_open_workbooks(name):
    table = read_table(Path(__file__).with_name(name), label="state")
    assert (table.features, table.values.tolist()) == (("force", "Größe"), [[1.234, 3], [2.5, 4]])
    assert (table.labels.tolist(), table.rows.tolist()) == (["good", "worn"], [4, 5])


def test_a_bundle_is_not_mistaken_for_a_workbook():
    with pytest.raises(InputError, match="is a bundle, not a table"):
        read_table(Path(__file__).parents[2] / "compatibility/format-1/paper.bundle")


@pytest.mark.parametrize(
    "attributes",
    [
        'table:formula="of:=1/0" office:value-type="string" office:string-value=""',
        'table:formula="of:=1/0" office:value-type="float" office:value="0"',
    ],
)
def test_an_error_in_an_ods_file_is_named(tmp_path, attributes):
    sound = 'office:value-type="float" office:value="4"><text:p>4<'
    with (
        zipfile.ZipFile(Path(__file__).with_name("plant.ods")) as whole,
        zipfile.ZipFile(tmp_path / "plant.ods", "w") as faulty,
    ):
        for part in whole.namelist():
            text = whole.read(part).decode().replace(sound, f"{attributes}><text:p>#DIV/0!<")
            faulty.writestr(part, text)
    table = read_table(tmp_path / "plant.ods")
    assert table.filled[table.rows == 5] == 1
    assert "'Größe' has '#DIV/0!'" in " ".join(table.warnings)
