import numpy as np
import pandas as pd
import pytest

from latejoin._plant.clock import PlantClock
from latejoin._plant.page import plots
from latejoin._plant.page.periods import Period
from latejoin._plant.page.rendering import ago
from latejoin._plant.results import Curve, Sensor

WHOLE = Period(0, 100)


def test_a_line_crosses_no_pause_and_no_empty_point():
    times = np.array([0, 1, 2, 3, 4, 99, 100.0])
    severity = np.array([1, 1, np.nan, 1, 1, 1, 1])
    strokes = plots.small_severity_plot(Curve(times, severity), WHOLE).line.split("M")[1:]
    assert [stroke.split()[::2] for stroke in strokes] == [
        ["0", "10"],
        ["30", "40"],
        ["990", "1000"],
    ]


def test_only_what_passes_the_limit_is_filled():
    times = np.array([0, 50, 100.0])
    assert plots.small_severity_plot(Curve(times, np.array([0, 0.5, 1])), WHOLE).excess == ""
    plot = plots.small_severity_plot(Curve(times, np.array([0.5, 1, np.inf])), WHOLE)
    assert plot.excess == f"M1000 0 1000 {round(10 * plot.limit)}z"


def test_a_reading_at_the_bands_edge_is_drawn_there():
    readings = np.array([2.0, 4.0, 10.0])
    sensor = Sensor("flow", readings, readings, readings, (2, 4))
    plot = plots.sensor_plot(sensor, np.array([0, 50, 100.0]), WHOLE)
    lower, upper, _ = (int(depth) / 10 for depth in plot.line.removesuffix("h0").split()[1::2])
    assert (upper, lower) == pytest.approx(
        (plot.band.start, plot.band.start + plot.band.size), abs=0.2
    )


def test_ticks_are_in_the_plants_zone():
    clock = PlantClock("dates", "time", zone=7200)
    noon = pd.Timestamp("2025-03-03 12:00+02:00").timestamp()
    ticks = plots.time_ticks(Period(noon, noon + 86_400), clock)
    assert plots.Tick(50, "04 Mar", is_minor=False) in ticks


def test_a_period_keeps_its_length_at_the_edge_of_the_records():
    assert Period(90, 120).within(WHOLE) == Period(70, 100)
    assert Period(-500, 120).within(WHOLE) == WHOLE


def test_ages():
    assert [ago(seconds) for seconds in (-30, 5400, 3 * 86_400, -7200)] == [
        "just now",
        "90 minutes ago",
        "3 days ago",
        "2 hours ahead of this computer",
    ]
