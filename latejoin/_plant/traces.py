"""Readings and severity along time, in few enough points to draw.

A long span is read from the blocks' summaries, so it costs no more than a short one.
"""

import numpy as np

from latejoin._plant import records, verdicts
from latejoin._plant.monitoring import Monitor
from latejoin._plant.records import BLOCK, Series
from latejoin._plant.results import Curve, Sensor, Trace
from latejoin._plant.store import Database

_MOST_READINGS = 4_000_000  # that a trace reads one by one


def curve(db: Database, series: Series, start: float, end: float, points: int) -> Curve:
    span = records.between(db, series, start, end)
    if len(span) > points * BLOCK / 2:
        times, severity = _peaks(db, series, span)
    else:
        times = records.read_times(db, series, span)
        severity = verdicts.read(db, series, span)["severity"].astype(float)
    starts = _bins(times, points)
    return Curve(_middles(times, starts), np.fmax.reduceat(severity, starts))


def trace(db: Database, monitor: Monitor, series: Series, span: range, points: int) -> Trace:
    """`summaries` has a row for each record or block: its lowest, highest, sum and count."""
    features = monitor.layout.places
    if len(span) * len(features) > _MOST_READINGS or len(span) > points * BLOCK / 2:
        times, severity = _peaks(db, series, span)
        summaries = _summaries(db, series, span, features)
    else:
        own = records.read(db, series, span)
        times = own.times
        severity = verdicts.read(db, series, span)["severity"].astype(float)
        values = own.values(features)
        summaries = [values, values, np.nan_to_num(values), ~np.isnan(values)]
    starts = _bins(times, points)
    lowest, highest, sums, counts = summaries
    low = np.fmin.reduceat(lowest, starts)
    high = np.fmax.reduceat(highest, starts)
    with np.errstate(invalid="ignore"):
        mean = np.add.reduceat(sums, starts) / np.add.reduceat(counts, starts, dtype=float)
    bands = monitor.band(series.name)
    sensors = [
        Sensor(
            name,
            low[:, at],
            mean[:, at],
            high[:, at],
            None if bands is None else _band(*bands[:, at].tolist()),
        )
        for at, name in enumerate(monitor.layout.features)
    ]
    order = np.argsort(-_departures(mean, bands, monitor), stable=True)
    return Trace(
        series.name,
        _middles(times, starts),
        np.fmax.reduceat(severity, starts),
        [sensors[at] for at in order],
        len(span),
    )


def _band(low: float, high: float) -> tuple[float, float] | None:
    """A sensor that was never read has none."""
    return (low, high) if np.isfinite(high - low) else None


def _departures(means: np.ndarray, bands: np.ndarray | None, monitor: Monitor) -> np.ndarray:
    """How far each sensor strays, in widths of its band, or else in the fleet's deviations."""
    scaler = monitor.criteria.model.scaler
    with np.errstate(invalid="ignore"):
        centres = scaler.means if bands is None else bands.mean(axis=0)
        widths = scaler.scales if bands is None else bands[1] - bands[0]
        strays = np.abs(means - centres) / np.maximum(widths, 1e-12)
    return np.nan_to_num(strays).max(axis=0, initial=0)


def _block_numbers(series: Series, span: range) -> list[int]:
    return [series.id, span.start // BLOCK, (span.stop - 1) // BLOCK]


def _peaks(db: Database, series: Series, span: range) -> tuple[np.ndarray, np.ndarray]:
    rows = db.execute(
        "SELECT last, peak FROM verdicts WHERE machine = ? AND number BETWEEN ? AND ? "
        "ORDER BY number",
        _block_numbers(series, span),
    )
    times, peaks = np.array(rows.fetchall(), float).T
    return times, peaks


def _summaries(db: Database, series: Series, span: range, features: list[int]) -> list[np.ndarray]:
    rows = db.execute(
        "SELECT summary FROM blocks WHERE machine = ? AND number BETWEEN ? AND ? ORDER BY number",
        _block_numbers(series, span),
    )
    width = max(features) + 1
    stored = (np.frombuffer(own, "<f8").reshape(4, -1) for (own,) in rows)
    every = np.array([records.widened(own, width)[:, :width] for own in stored])[:, :, features]
    return [every[:, 0], every[:, 1], np.nan_to_num(every[:, 2]), np.nan_to_num(every[:, 3])]


def _bins(times: np.ndarray, points: int) -> np.ndarray:
    """The first position in each of up to so many equal spans of time that hold a record."""
    if len(times) <= points:
        return np.arange(len(times))
    edges = np.linspace(times[0], times[-1], points, endpoint=False)
    return np.unique(np.searchsorted(times, edges))


def _middles(times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    ends = np.append(starts[1:], len(times))[: len(starts)] - 1
    return (times[starts] + times[ends]) / 2
