"""Readings that repeat: a slow sensor's, which is usual, and a frozen one's, which is not.

It looks only backwards, so a series gives the same in pieces as at once.
"""

from dataclasses import dataclass

import numpy as np

FEWEST = 10  # equal readings in a row that can be frozen
TIMES_LONGEST = 5  # times the longest run so far
FEWEST_CHANGES = 5  # that show how long a sensor's runs are
FEWEST_HELD = 3  # records for which a slow sensor holds each reading; fewer raise no alarm


@dataclass(frozen=True)
class Runs:
    """What a machine's readings have shown so far. The last entry is for the whole record."""

    last: np.ndarray  # (sensors,) the latest readings
    lengths: np.ndarray  # (3, sensors + 1) of the latest runs; the last one may go on
    longest: np.ndarray  # (sensors + 1,) of the runs that have ended, and were not frozen
    changes: np.ndarray  # (sensors + 1,) how many runs have begun

    @classmethod
    def none(cls, sensors: int) -> "Runs":
        zeros = np.zeros(sensors + 1, dtype=np.int64)
        return cls(np.full(sensors, np.nan), np.tile(zeros, (3, 1)), zeros, zeros)


@dataclass(frozen=True)
class Repeats:
    held: np.ndarray  # (records, sensors) where a slow sensor repeats its reading
    frozen: np.ndarray  # (records,) the sensor that froze last, one more for all of them, or −1
    frozen_for: np.ndarray  # (records,) its equal readings so far
    runs: Runs


def repeats_in(values: np.ndarray, before: Runs, healthy_runs: np.ndarray | None) -> Repeats:
    """`healthy_runs` is each sensor's longest in the healthy history, or 0 if it was not read."""
    count, sensors = values.shape
    same = values == np.vstack([before.last, values[:-1]])
    same = np.column_stack([same, (same | np.isnan(values)).all(axis=1)])
    known = np.zeros(sensors + 1, dtype=np.int64)
    if healthy_runs is not None:
        known[:] = *healthy_runs, healthy_runs.min(initial=count, where=healthy_runs > 0)

    held, frozen_for = np.zeros(same.shape, dtype=bool), np.zeros(same.shape, dtype=np.int64)
    lengths, longest = np.ones_like(before.lengths), before.longest.copy()
    lengths[-1] += same[-1]
    has_runs = (same[1:] & same[:-1]).any(axis=0) | (before.lengths.max(axis=0) > 1)
    for at in np.flatnonzero(has_runs).tolist():
        run_of = np.cumsum(~same[:, at])
        edges = np.concatenate([-before.lengths[-1:, at], np.flatnonzero(~same[:, at]), [count]])
        own = np.diff(edges)
        places = np.arange(count) - edges[run_of] + 1
        every = np.concatenate([before.lengths[:-1, at], own])
        lengths[:, at] = every[-3:]
        held[:, at] = (places > 1) & (places <= _holds(every)[run_of])

        readings = values[edges[1:] - 1, at] if at < sensors else None
        changes = FEWEST_CHANGES if known[at] else before.changes[at]
        limits, longest[at] = _limits(own, readings, max(longest[at], known[at]), changes)
        frozen_for[:, at] = places * (places >= limits[run_of])

    runs = Runs(values[-1], lengths, longest, before.changes + np.sum(~same, axis=0))
    frozen, rows = np.full(count, -1), np.flatnonzero(frozen_for[:, has_runs].any(axis=1))
    ages = np.where(frozen_for[rows] > 0, frozen_for[rows], np.inf)
    frozen[rows] = np.where(frozen_for[rows, -1] > 0, sensors, ages.argmin(axis=1))
    return Repeats(held[:, :-1], frozen, frozen_for[np.arange(count), frozen], runs)


def _holds(lengths: np.ndarray) -> np.ndarray:
    """For each run from the third: how long the two before it were, if they were alike."""
    first, second = lengths[:-2], lengths[1:-1]
    are_alike = (np.abs(first - second) <= 1) & (np.minimum(first, second) >= FEWEST_HELD)
    return np.maximum(first, second) * are_alike


def _limits(
    lengths: np.ndarray, readings: np.ndarray | None, longest: int, changes: int
) -> tuple[np.ndarray, int]:
    """From which length each run is frozen, and the longest that was not. The last may go on.

    `readings` is None for the runs of whole records. A set point or a coarse sensor may rest on a
    round number for ever, so such a number is frozen only in a sensor that has always been lively.
    """
    limits = np.full(len(lengths), np.inf)
    brief = np.maximum.accumulate(np.append(0, lengths * (lengths < FEWEST)))
    for run in np.flatnonzero(lengths >= FEWEST).tolist():
        longest, begun = max(longest, brief[run]), changes + run
        # The first run may be the end of a longer one, so the second shows what is usual.
        is_seen = begun >= FEWEST_CHANGES or (begun > 2 and longest < FEWEST_HELD)
        is_fine = readings is None or _has_many_digits(readings[run])
        if (is_fine and (is_seen or begun == 1)) or (is_seen and longest < FEWEST):
            limits[run] = max(FEWEST, TIMES_LONGEST * longest)
        if run < len(lengths) - 1 and (lengths[run] < limits[run] or not is_seen):
            longest = max(longest, lengths[run])
    return limits, max(longest, brief[-2])


def _has_many_digits(reading: float) -> bool:
    return bool(reading % 1 and abs(float(f"{reading:.3g}") - reading) > 1e-6 * abs(reading))
