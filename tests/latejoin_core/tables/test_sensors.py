"""The tables are synthetic, but for those of the last test."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.tables import read_table, table_options

RANDOM = np.random.default_rng(0)
TIMES = pd.date_range("2026-03-02", periods=120, freq="h")
PLANT = pd.DataFrame({"a": RANDOM.normal(size=120), "label": ["good", "worn"] * 60})
TOTAL = 28_000 + RANDOM.integers(0, 11, 120).cumsum()


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("kWh", TOTAL, "a running total"),
        ("FQ-101", TOTAL / 7, "a running total"),
        ("Betriebsstunden", TOTAL[::-1] / 10, "a running total"),
        ("strokes", TOTAL % 28_400, "a running total"),
        ("n", RANDOM.permutation(120), "a running index"),
        ("Seriennummer", RANDOM.integers(100, 999, 120), "an identifier"),
        ("Teil", RANDOM.integers(4 * 10**7, 5 * 10**7, 120), "an identifier"),
        ("Teil", [f"{code:05}" for code in RANDOM.integers(0, 999, 120)], "an identifier"),
        ("tote", RANDOM.integers(10**18, 2 * 10**18, 120), "an identifier"),
        ("t_stamp", RANDOM.permutation(1_772_409_600_000 + 1000 * np.arange(120)), "a date"),
        ("Quality", RANDOM.choice([192, 192, 192, 0], 120), "a historian's quality"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_sensor_is_named_and_carried(saved, name, column, kind):
    frame = PLANT.assign(**{name: column})
    for source in (frame, saved(frame.to_csv(index=False))):
        table = read_table(source, label="label")
        assert (table.features, table.no_sensors) == (("a",), (name,))
        assert f"'{name}' looks like {kind}" in table.warnings[0]
        assert table.identifiers[name].astype(frame[name].dtype).tolist() == frame[name].tolist()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("NO", RANDOM.integers(20, 90, 120)),
        ("cycles", RANDOM.integers(1, 9, 120)),
        ("oil temperature", np.linspace(20, 60, 120).round(1)),
        ("x", np.linspace(20, 60, 120) + RANDOM.normal(0, 0.5, 120)),
        ("x", np.sort(RANDOM.normal(size=120))),
        ("x", np.arange(120) % 20 / 2),
    ],
    ids=["a gas", "a count", "warming", "drifting", "sorted by", "a sawtooth"],
)
def test_a_measurement_stays(name, column):
    table = read_table(PLANT.assign(**{name: column}), label="label")
    assert (table.features, table.warnings) == (("a", name), ())


def test_a_total_is_found_among_shuffled_rows_of_two_machines():
    pumps = [
        PLANT.assign(time=TIMES, pump=name, m=TOTAL + start)
        for name, start in zip("AB", (0, 9e3), strict=True)
    ]
    assert read_table(pd.concat(pumps).sample(frac=1, random_state=0), label="label").features == (
        "a",
    )


@pytest.mark.parametrize("use", [["KWH"], "all"])
def test_use_brings_it_back_and_a_bundle_then_gets_it(use):
    frame = PLANT.assign(kWh=TOTAL)
    with table_options(use=use):
        table = read_table(frame, label="label")
    assert (table.features, table.warnings) == (("a", "kWh"), ())
    assert read_table(frame, features=table.features).values[:, 1].tolist() == TOTAL.tolist()


def test_the_flag_is_repeatable(cli):
    PLANT.assign(kWh=TOTAL, n=range(120), m=TOTAL).to_csv("a.csv", index=False)
    session = ("--engine", "inprocess", "--set", "statistics-only=true")
    assert cli("federate", "a.csv", "--use", "kWh", "--use", "a.csv=n", *session).status == 0
    assert latejoin.load("base.bundle").features == ["a", "kWh", "n"]


@pytest.mark.parametrize(("shuffled", "features"), [(1, ["a"]), (2, ["a", "kWh"])])
def test_sites_agree_on_what_is_a_sensor(shuffled, features):
    frame = PLANT.assign(kWh=TOTAL)
    sites = [frame.sample(frac=1, random_state=n) if n < shuffled else frame for n in range(3)]
    with pytest.warns(latejoin.LatejoinWarning, match="kWh"):
        bundle = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    assert bundle.features == features


@pytest.mark.slow
def test_the_real_tables_lose_no_sensor(shared_data):
    for name in (
        "dry_bean",
        "steel_plates",
        "segment",
        "transformer_gas",
        "pump_loop",
        "motor_runs",
    ):
        assert read_table(shared_data / f"{name}.csv.gz", label="label").no_sensors == ()
