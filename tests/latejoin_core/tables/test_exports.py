"""Synthetic exports that the first release misread. They are kept outside the repository."""

from pathlib import Path

import numpy as np
import pytest

import latejoin
from latejoin_core.tables import read_table, table_options
from latejoin_core.tables.cleaning import cleaned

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


def test_a_historians_export_gives_the_clean_records():
    clean, found = (
        read_table(INPUTS / f"test{n}.csv", features=FEATURES) for n in ("", "-historian")
    )
    np.testing.assert_array_equal(found.values, clean.values)


def federated(pattern, sites, label):
    tables = [INPUTS / pattern.format(site) for site in sites]
    return latejoin.federate(
        tables, label, healthy="good", engine="inprocess", statistics_only=True
    )


@pytest.fixture(scope="module")
def bundles():
    return {
        "hourly": federated("{}.csv", "abc", "label"),
        "series": federated("series/{}.csv", "ab", "condition"),
    }


@pytest.mark.parametrize(
    ("name", "records", "last"),
    [
        ("hourly/lowercase-pm", 40, "2025-03-31 14:02:00"),
        ("hourly/thousands", 40, "1029"),
        ("hourly/gmt-plus-two", 40, "2025-04-01 03:00:00+02:00"),
        ("hourly/short-years", 40, "2025-03-10 18:00:00"),
        ("hourly/two-times", 40, "2025-04-01 03:00:00"),
        ("hourly/cut-last-line", 39, "2025-04-01 02:00:00"),
        ("series/state-words", 96, "2026-03-05 23:00:00"),
        ("series/newest-first", 96, "2026-03-05 23:00:00+00:00"),
        ("series/clock-reset", 96, "2000-01-01 19:00:00"),
        ("series/midnight-same-day", 24, "2026-03-21 00:00:00"),
        ("series/hour-24", 96, "2026-03-06 00:00:00"),
        ("series/dates-spaces", 96, "2026-03-02 15:50:00"),
    ],
)
def test_no_clock_hides_an_open_alarm(bundles, name, records, last):
    dates = "dmy" if "spaces" in name else None
    result = latejoin.monitor(bundles[name.split("/")[0]], INPUTS / f"{name}.csv", dates=dates)
    assert result.alarms.open.any()
    assert (len(result.verdicts), str(result.verdicts.time.iloc[-1])) == (records, last)


@pytest.mark.parametrize("name", ["hourly/year-9999", "series/slow-tag", "series/staggered"])
def test_no_clock_opens_an_alarm(bundles, name):
    result = latejoin.monitor(bundles[name.split("/")[0]], INPUTS / f"{name}.csv")
    assert not result.alarms.open.any()
    assert (result.verdicts.condition == "good").mean() > 0.8


@pytest.mark.parametrize("name", ["long-blocks", "meter", "coarse"])
def test_a_site_learns_from_its_five_sensors(name):
    table = cleaned(read_table(INPUTS / f"series/{name}-a.csv", label="condition"))
    assert table.features == ("flow", "pressure", "vibration", "temperature", "current")
    assert not table.filled.any()
