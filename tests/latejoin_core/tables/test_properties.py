"""Whatever is saved comes back exactly, and whatever is damaged is refused in words."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from latejoin_core.errors import InputError
from latejoin_core.tables import read_table, write_csv

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
numbers = st.floats(-1e15, 1e15) | st.integers(-9_999_999, 9_999_999).map(lambda n: n / 1000)
matrices = st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=6)
notes = st.text("ab é€,;|\t\"'=#\n", max_size=8)
fragments = st.sampled_from(
    [*",,,;\t\"\n\n\n\r .-'#é\0", "a", "b", "state", "1", "2.5", "1,234", "inf", "Total", "sep="]
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "plant.csv"


@seeded
@given(
    matrix=matrices,
    note=notes,
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    grouped=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Weld log\n", "Log; line 2, cell 4\n\n"]),
)
@pytest.mark.slow
def test_numbers_come_back_exactly(
    path, matrix, note, separator, mark, grouped, encoding, quoting, title
):
    matrix = [*matrix, (0.5, 0.5, 0.5)]
    marks = str.maketrans(".,", ".," if mark == "." else ",.")
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["a", "b", "note", "c", "state"])
    for row in matrix:
        a, b, c = (format(value, "," if grouped else "").translate(marks) for value in row)
        writer.writerow([a, b, f"n{note}", c, "worn"])
    path.write_bytes((title + text.getvalue()).encode(encoding))
    table = read_table(path, label="state")
    np.testing.assert_array_equal(table.values, matrix)
    assert set(table.identifiers["note"]) == {f"n{note}"}


@seeded
@given(st.lists(notes, min_size=1, max_size=5))
@example([" ", "\n"])
@example([" a", ', "b"'])
@pytest.mark.slow
def test_written_text_comes_back_as_it_was(path, texts):
    write_csv(pd.DataFrame({"a": 0.5, "note": texts, "b": 2.0}), path)
    assert read_table(path, features=["a", "b"]).identifiers["note"].tolist() == texts


@seeded
@given(
    start=st.sampled_from(["", "a,b,state\n", "a;b;state\n1;2;x\n"]),
    rest=st.lists(fragments, max_size=30).map("".join).map(str.encode) | st.binary(max_size=30),
    label=st.sampled_from([None, "state"]),
    features=st.sampled_from([None, ["a"]]),
)
def test_any_file_gives_a_sound_table_or_a_message(path, start, rest, label, features):
    path.write_bytes(start.encode() + rest)
    with suppress(InputError):
        table = read_table(path, label=label, features=features)
        assert table.values.shape == (len(table.rows), len(table.features))
        assert len(table.frame("state")) == len(table) > 0
        assert not np.isinf(table.values).any()


@pytest.mark.parametrize("save", [pd.DataFrame.to_excel, pd.DataFrame.to_parquet])
def test_a_damaged_byte_never_crashes_the_reader(path, save):
    whole = io.BytesIO()
    save(pd.DataFrame({"a": [0.5, 1.5], "state": ["x", "y"]}), whole)
    generator, refused = np.random.default_rng(0), 0
    for _ in range(100):
        damaged = bytearray(whole.getvalue())
        damaged[generator.integers(len(damaged))] ^= int(generator.integers(1, 256))
        path.write_bytes(damaged)
        try:
            read_table(path, label="state")
        except InputError:
            refused += 1
    assert refused > 0
