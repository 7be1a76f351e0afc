"""Synthetic exports that the first release misread. They are kept outside the repository."""

from pathlib import Path

import numpy as np
import pytest

from latejoin_core.errors import InputError
from latejoin_core.tables import read_table, table_options

INPUTS = Path(__file__).parents[4] / "shared" / "inputs"
FEATURES = ["force", "current", "temperature", "vibration"]

pytestmark = pytest.mark.skipif(not INPUTS.is_dir(), reason="needs ../shared/inputs")


@pytest.mark.parametrize(
    "name",
    [
        "total.csv",
        "averages.csv",
        "operator.csv",
        "units.csv",
        "numpy.csv",
        "logger.dat",
        "bench.lvm",
    ],
)
def test_an_export_gives_the_clean_records(name):
    clean, found = (read_table(INPUTS / n, features=FEATURES) for n in ("test.csv", f"test-{name}"))
    np.testing.assert_array_equal(found.values, clean.values)


@pytest.mark.parametrize(
    ("name", "warning"),
    [("serials", "'barcode' looks like"), ("category", "not see 'alloy'"), ("cp1250", "as cp1250")],
)
def test_a_doubt_is_voiced(name, warning):
    table = read_table(INPUTS / f"b-{name}.csv", label="label")
    assert [warning in text for text in table.warnings] == [True]


def test_labels_come_as_written():
    with table_options(encoding="cp1250"):
        polish = read_table(INPUTS / "b-cp1250.csv", label="label")
    assert "zużyta końcówka" in polish.labels
    tables = [read_table(INPUTS / f"codes-{site}.csv", label="label") for site in "ab"]
    assert {label for table in tables for label in table.labels} == {"1.1", "1.10", "2.1"}


def test_a_historians_export_is_named():
    with pytest.raises(InputError, match="long layout"):
        read_table(INPUTS / "test-historian.csv", features=FEATURES)
