import gzip
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import read_table, table_options

HEADER = "part,force,Größe,state\n"
BODY = "W1,1234.5,-0.25,worn\nW2,987,3,good\nW3,20.125,1500,good\nW4,7,0.5,worn\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[1234.5, -0.25], [987, 3], [20.125, 1500], [7, 0.5]]
FEATURES = ("force", "Größe")

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": EUROPEAN,
    "decimal comma and tabs": EUROPEAN.replace(";", "\t"),
    "decimal comma and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal comma": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "declared separator": "sep=;\n" + EUROPEAN,
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1500", '"1,500"'),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5").replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u202f234,5").replace("1500", "1 500"),
    "thousands apostrophes": CLEAN.replace("1234.5", "1'234.5"),
    "minus sign": CLEAN.replace("-", "−"),
    "negative in brackets": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "exponent": CLEAN.replace("1500", "+1.5E+03"),
    "full-width digits": CLEAN.replace("987", "９８７"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "numpy's header": "# " + CLEAN,
    "numpy's header and spaces": "# made by rig 3 today\n# " + CLEAN.replace(",", " "),
    "a pure number among the units": HEADER + ",[kN],1,\n" + BODY,
    "two rows of units": HEADER + ",kN,mm,\n,Avg,Smp,\n" + BODY,
    "campbell logger": "TOA5,rig,CR1000,1\n" + HEADER + "TS,kN,mm,\n,Smp,Avg,\n" + BODY,
    "total with a remark": CLEAN + "Total (4 parts),2248.6,1503.3,\n",
    "averages with a dash": CLEAN + "Average,562.16,375.81,-\n",
    "overall average": CLEAN + "Overall average,562.16,375.81,\n",
    "total in another language": CLEAN + "Razem,2248.625,1503.25,\n",
    "statistics": CLEAN + "Max,1234.5,1500,\nAverages,562.16,375.81,\nSD,641.6,749.5,\n",
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(EUROPEAN.encode("utf-16")),
    "title": "Weld log, line 2\n\n" + CLEAN,
    "padded title": "Weld log;;;\n;;;\n" + EUROPEAN,
    "metadata": "Exported,2024\nstate,final\n\n" + CLEAN,
    "comments": "# logger 3\n" + CLEAN.replace("W3", "# restarted\nW3"),
    "group headings": ",Sensors,,Result\n" + CLEAN,
    "units": HEADER + ",kN,mm,\n" + BODY,
    "dashes for units": HEADER + ",-,-,\n" + BODY,
    "blank rows": CLEAN.replace("W2", "\n,,,\n  \nW2") + "\n\n",
    "ruled lines": HEADER + "----,----,----,----\n" + BODY + "=========\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "separator after the records": HEADER + BODY.replace("\n", ",\n"),
    "spaces after separators": CLEAN.replace(",", ", ").replace("worn", '"worn"'),
    "total": CLEAN + "Total,2248.625,1503.25,\n",
    "total without a caption": CLEAN + ",2248.625,1503.25,\n",
    "closing note": CLEAN + "\nExported by the logger\n",
    "closing note at once": CLEAN + "End of report\n",
    "joined files": CLEAN.replace("W3", HEADER + "W3"),
}


@pytest.mark.parametrize("label", ["state", None])
@pytest.mark.parametrize("features", [FEATURES, None])
@pytest.mark.parametrize("form", SAME_TABLE)
@pytest.mark.slow
def test_every_form_gives_the_same_table(saved, form, features, label):
    table = read_table(saved(SAME_TABLE[form]), label=label, features=features)
    assert table.features == FEATURES
    assert table.values.tolist() == VALUES
    assert table.record_names(np.arange(4)) == ["W1", "W2", "W3", "W4"]
    if label:
        assert table.labels.tolist() == ["worn", "good", "good", "worn"]


@pytest.mark.parametrize(
    ("form", "warning"),
    [
        ("units", "row 2 is taken for units"),
        ("total", "row 6 ('Total')"),
        ("total without a caption", "row 6 (the sum"),
        ("closing note", "row 7 ('Exported by the logger')"),
        ("thousands commas", None),
        ("clean", None),
        ("title", None),
    ],
)
def test_a_row_with_content_is_never_dropped_in_silence(saved, form, warning):
    warnings = read_table(saved(SAME_TABLE[form])).warnings
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_rows_are_numbered_as_a_spreadsheet_shows_them(saved):
    text = "Log\n\n" + CLEAN.replace("W2", '\n"W\n2"')
    assert read_table(saved(text)).rows.tolist() == [4, 6, 7, 8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("987", "9B7"), r"plant.csv, row 3, column 'force': '9B7' is not a number"),
        (CLEAN.replace("1234.5", ">999"), r"row 2, column 'force': '>999'"),
        (CLEAN.replace("987", "10²"), r"row 3, column 'force': '10²'"),
        (CLEAN.replace("987", "1\x1b[2J"), r"'1\\x1b\[2J' is not"),
        (CLEAN.replace("987", "-inf"), r"row 3, column 'force': the value is infinite"),
        (CLEAN.replace("987", "1e999"), r"row 3, column 'force': the value is infinite"),
        (CLEAN.replace("987", "9.9e37"), r"row 3, column 'force': 9.9e\+37 is too large"),
        (CLEAN.replace("Größe", " FORCE"), r"row 1: duplicate header 'FORCE' in columns 2 and 3"),
        (CLEAN.replace("987", "987,5"), r"row 3 has 5 cells, but the header has 4"),
        (CLEAN.replace("987,", ""), r"row 3 has 3 cells"),
        (CLEAN.replace("W2", '"W2'), r"row 3: a quotation mark"),
        (CLEAN.replace("W2", '"W2').replace("W4", '"W4'), r"row 3: a quotation mark"),
        (EUROPEAN.replace("987", "9.5"), r"row 3, column 'force': '9.5' does not fit"),
        ('a,b\n"1,234",1\n12,2\n', r"row 2, column 'a': '1,234' is ambiguous"),
        ("a;b\n1.234;1\n12;2\n", r"row 2, column 'a': '1.234' is ambiguous"),
        ("a,b\n1.5 mm,1\n2.5 mm,2\n", r"row 2, column 'a': '1.5 mm' is a number with a unit"),
        ("a,b\n15%,1\n25%,2\n", r"'15%' is a number with a unit"),
        (BODY, r"seems to have no header"),
        (HEADER, r"has a header but no records"),
        ("a,b\nx,y\n", r"no column of numbers"),
        ("\n \n", r"is empty"),
        (b"", r"is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", r"not a table in a known format"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], r"damaged or incomplete gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", r"not a workbook, or is damaged"),
    ],
)
def test_a_fault_is_named_with_its_place(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


def test_a_mark_that_other_columns_decide_is_reported(saved):
    table = read_table(saved("a;b\n1.234;0,5\n12;2\n"))
    assert table.values.tolist() == [[1234, 0.5], [12, 2]]
    assert "'1.234' in row 2 of 'a' is read as 1234" in table.warnings[0]


def test_a_last_record_with_only_its_name_is_no_footer(saved):
    table = read_table(saved(CLEAN + "W5,,,\n"), features=FEATURES)
    assert table.usable.tolist() == [True] * 4 + [False]


def test_a_class_called_average_is_no_footer(saved):
    table = read_table(saved("a,b,grade\n1,5,good\n4,2,poor\n7,9,average\n"), label="grade")
    assert table.labels.tolist() == ["good", "poor", "average"]


@pytest.mark.parametrize("word", ["I/O Timeout", "#DIV/0!", "[-11059] No Good Data", "****"])
@pytest.mark.parametrize("row", range(4))
@pytest.mark.parametrize("features", [FEATURES, None])
def test_a_word_for_no_reading_is_an_empty_cell_and_is_named(saved, word, row, features):
    cell = BODY.splitlines()[row].split(",")[1]
    table = read_table(saved(CLEAN.replace(f",{cell},", f",{word},")), features=features)
    expected = np.array(VALUES)
    expected[row, 0] = np.nan
    np.testing.assert_array_equal(table.values, expected)
    assert word in table.warnings[0] and f"row {row + 2}" in table.warnings[0]


def test_a_wanted_column_of_categories_is_no_dead_sensor(saved):
    with pytest.raises(InputError, match="'on' is not a number"):
        read_table(saved("a,b\n1,on\n2,off\n"), features=["a", "b"])


@pytest.mark.parametrize("line", ["{0},{1},{2}", '"{0}","{1}","{2}"', "{1},{2},{0}"])
def test_a_last_line_is_read_whole_or_not_at_all(saved, line):
    cells = [(f"2025-03-01 10:{minute:02}", 120.5 + minute, 60.25) for minute in range(30)]
    *lines, last = (line.format(*row) for row in [("time", "a", "b"), *cells])
    for length in range(1, len(last) + 1):
        table = read_table(saved("\n".join([*lines, last[:length]])), features=["a", "b"])
        if len(table) == 29:
            assert "row 31 is an unfinished row" in table.warnings[0]
        else:
            assert table.values[-1].tolist() == pytest.approx([149.5, 60.25], abs=0.25)
            assert table.identifiers.time.iloc[-1] == "2025-03-01 10:29"
    assert len(table) == 30


@pytest.mark.parametrize("header", ["0,1,2", "x,y,z"])
def test_numbers_can_be_names(saved, header):
    table = read_table(saved(f",{header}\n0,.5,4,2\n1,.7,3,9\n"))
    assert table.features == tuple(header.split(","))
    assert table.identifiers.to_dict("list") == {"column 1": ["0", "1"]}


def test_a_single_column(saved):
    assert read_table(saved("peak force\n1.5\n2\n")).values.tolist() == [[1.5], [2]]


@pytest.mark.parametrize(
    ("encoding", "named", "words"),
    [
        ("cp1252", "Windows-1252", ["flow m³/h", "bearing °C", "m/s²"]),
        ("cp1252", "Windows-1252", ["Größe", "Düse", "Verschleiß"]),
        ("cp1252", "Windows-1252", ["presión", "daño", "arrêt"]),
        ("utf-16", "UTF-16", ["温度", "Größe", "prąd"]),
    ],
)
def test_an_encoding_other_than_utf_8_is_named_with_what_it_gives(saved, encoding, named, words):
    text = f"{words[0]};{words[1]};state\n" + f"1,5;2;{words[2]}\n" * 40
    table = read_table(saved(text.encode(encoding)), label="state")
    assert [*table.features, *set(table.labels)] == words
    (warning,) = table.warnings
    assert f"read as {named}, which gives '{words[0]}'" in warning
    assert read_table(saved(text), label="state").warnings == ()


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["ciśnienie", "prąd", "zużyta końcówka"]),
        ("cp1251", ["температура", "давление", "износ электрода"]),
        ("cp932", ["温度", "圧力", "ゆるみ"]),
    ],
)
def test_another_code_page_is_never_garbled_in_silence(saved, encoding, words):
    text = f"{words[0]};{words[1]};state\n" + f"1,5;2;{words[2]}\n" * 40
    path = saved(text.encode(encoding))
    try:
        (said,) = read_table(path, label="state").warnings
    except InputError as error:
        said = str(error)
    assert "--encoding" in said
    with table_options(encoding=encoding):
        table = read_table(path, label="state")
    assert [*table.features, *set(table.labels)] == words


def test_an_encoding_can_be_chosen(saved):
    path = saved(CLEAN.encode("cp850"))
    with table_options(encoding="cp850"):
        table = read_table(path)
    assert (table.features, table.warnings) == (FEATURES, ())
    for encoding, message in [("utf-8", "not valid utf-8"), ("x", "no encoding 'x'")]:
        with pytest.raises(InputError, match=message), table_options(encoding=encoding):
            read_table(path)


@pytest.mark.parametrize("name", ["Max", "Min", "SD", "Count"])
def test_a_last_record_named_like_a_statistic_is_kept(saved, name):
    table = read_table(
        saved(f"who,a,b\nAna,1.5,7\nAna,2.5,9\nAna,4.5,3\n{name},3.5,5\nTotal,1,1\n")
    )
    assert table.rows.tolist() == [2, 3, 4, 5]
    assert "row 6 ('Total')" in table.warnings[0]
    assert "may be a total is read as a record (row 5)" in table.warnings[1]


def test_a_labview_file(saved):
    path = saved(
        "LabVIEW Measurement\t\nDecimal_Separator\t,\n***End_of_Header***\t\n\nSamples\t2\t2\t\n"
        "X0\t0,0\t0,0\t\n***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
        "0,0\t1,5\t2\tstart\n0,1\t3,5\t4\n"
    )
    table = read_table(path, features=["a", "b"])
    assert (table.values.tolist(), table.warnings) == ([[1.5, 2], [3.5, 4]], ())


def test_a_name_may_begin_with_a_number_sign(saved):
    assert read_table(saved("# of cycles,b\n1,2\n")).features == ("# of cycles", "b")
    assert read_table(saved("# a,b\n1,2\n"), features=["# a"]).values.tolist() == [[1]]


@pytest.mark.parametrize(
    ("last", "expected"),
    [("x,0.5", 0.5), ('x,"1,234.5"', 1234.5), ("x,-", np.nan), ("\xe9,2", 2), ('"x\ny",3', 3)],
)
def test_a_surprise_deep_in_a_large_file(saved, monkeypatch, last, expected):
    monkeypatch.setattr("latejoin_core.parsing.blocks._BLOCK_LETTERS", 1_000)
    values = np.random.default_rng(0).normal(size=600).tolist()
    lines = ["note,force", *(f'"one\ntwo",{value}' for value in values), last]
    table = read_table(saved("\n".join(lines).encode("cp1252")))
    np.testing.assert_array_equal(table.values[:, 0], [*values, expected])
    assert table.rows.tolist() == list(range(2, 603))
    assert set(table.identifiers["note"][:-1]) == {"one\ntwo"}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert read_table(pipe).values.tolist() == VALUES


@pytest.mark.slow
def test_a_clean_file_needs_only_the_detector(saved):
    code = (
        "import sys, pandas\n"
        "before = {name.split('.')[0] for name in sys.modules} | sys.stdlib_module_names\n"
        "from latejoin_core.tables import read_table\n"
        "read_table(sys.argv[1], label='state')\n"
        "print(*sorted({name.split('.')[0] for name in sys.modules} - before - {'pyarrow'}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, saved(CLEAN)], text=True)
    assert [name for name in printed.split() if "mypyc" not in name] == ["chardet", "latejoin_core"]


@pytest.mark.parametrize("word", ["NA", "nan", "null", "?"])
def test_a_record_without_readings_is_not_a_blank_row(saved, word):
    table = read_table(saved(f"a,b\n1,2\n3,4\n{word},{word}\n,\n5,6\n"))
    assert table.rows.tolist() == [2, 3, 4, 6]
    assert table.usable.tolist() == [True, True, False, True]
    assert "blank rows are skipped, from row 5 on" in table.warnings[-1]
