"""A stuck sensor: one value again and again, in a column that otherwise does not repeat itself.

A valve at its limit and a count of zero repeat too. But the limit lies at the edge of the other
readings, and the records that share such a value have more in common than that value. A leak meter
at rest repeats as well, and there one of the model's classes is known to rest at the same value.
So does a meter that reads whole units, whose other readings lie close to the other whole units.
"""

from collections.abc import Iterator

import numpy as np

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.scaling import Scaler

FEWEST_REPEATS = 5
FEWEST_READINGS = 8  # beside the repeats, to show that the column does vary
FEWEST_CONSTANT = 12  # records, before a column that never changes is remarked on
FAR_DEVIATIONS = 3  # from the federation's mean: no flag or count that it knows lies so far
CHANCE = 1e-6  # that a sound column holds so long a run
MOST_TIED_SHARE = 0.25  # of neighbouring readings. With more, the column is coarse or a setting
DOMINANCE = 5  # of a scattered value's count over the next commonest value's
LEAST_MIXING = 0.4  # of the share of working neighbours that records picked at random would have
NEARNESS = 4  # times nearer than any other reading that a class's mean lies to its resting value
ROUNDING = 1e-5  # in deviations, of a mean that has been through a sum and a scaler
UNITS = np.outer(10.0 ** np.arange(-4, 5), [1, 2, 2.5, 5]).ravel()  # in which a meter may count
FLICKER = 0.05  # of its unit, by which such a meter's filter moves a reading
LEAST_ON_UNITS = 0.75  # of its readings. Of any others, 2 × FLICKER lie there by chance
SAMPLE = 1000  # records that show a column's median and its frequent values


def stuck_cells(
    values: np.ndarray, classes: np.ndarray, usual: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, int]]:
    """The rows and the column of each stuck stretch.

    `classes` has −1 for unknown, and each row of `usual` is the mean of some known records.
    """
    ordered = np.sort(values[:: len(values) // SAMPLE + 1], axis=0)
    repeats = (ordered[FEWEST_REPEATS - 1 :] == ordered[: 1 - FEWEST_REPEATS]).any(axis=0)
    tied = values[1:] == values[:-1]
    # Records that are repeated whole say nothing about any one sensor.
    tied[2 * tied.sum(axis=1) > max(values.shape[1], 2)] = False
    for column in np.flatnonzero(repeats | (tied.sum(axis=0) >= FEWEST_REPEATS - 1)).tolist():
        cells = values[:, column]
        run = _longest_run(cells, tied[:, column])
        same = run if run.any() else _scattered(cells, ordered[:, column])
        if not same.any() or _at_a_limit(cells, same) or _describes_classes(classes, same):
            continue
        if usual is not None and _at_rest(cells, same, usual[:, column]):
            continue
        crosses_classes = len(np.unique(classes[run & (classes >= 0)])) > 1
        if crosses_classes or _mixed(values, same, column):
            yield np.flatnonzero(same), column


def stuck_columns(values: np.ndarray, scaler: Scaler, usual: np.ndarray) -> np.ndarray:
    """(features,) True where a column has one value throughout, though it varied in training."""
    value = np.fmin.reduce(values, initial=np.inf)
    constant = value == np.fmax.reduce(values, initial=-np.inf)
    constant[constant] = (~np.isnan(values[:, constant])).sum(axis=0) >= FEWEST_CONSTANT
    odd = (value != np.rint(value)) | (
        np.abs(value - scaler.means) > FAR_DEVIATIONS * scaler.scales
    )
    odd &= (np.abs(value - usual) > ROUNDING * scaler.scales).all(axis=0)
    stuck = constant & odd & (scaler.scales != 1)  # a scale of exactly 1 marks a constant
    return stuck & (2 * stuck.sum() <= len(stuck))  # beyond that, it is a record that repeats


def _longest_run(cells: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """(records,) True along the longest run of one value, if chance cannot explain it."""
    run = np.zeros(len(cells), dtype=bool)
    edges = np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        return run
    first, last = edges[np.diff(edges).argmax()]
    ties, others = last - first, np.count_nonzero(~np.isnan(cells)) - (last - first + 1)
    elsewhere = max(tied.sum() - ties, np.count_nonzero(cells == cells[first]) - ties - 1)
    chance = (elsewhere + 0.5) / (others + 1)
    # In a slow signal ties come in runs, so this one must also stand out among those.
    runner_up = np.sort(np.diff(edges).ravel())[-2] if len(edges) > 1 else 0
    if ties + 1 >= FEWEST_REPEATS and others >= FEWEST_READINGS and chance <= MOST_TIED_SHARE:
        run[first : last + 1] = others * chance**ties < CHANCE and ties > DOMINANCE * runner_up
    return run


def _scattered(cells: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """(records,) True at a value that dwarfs all others in number: a run, once shuffled."""
    found, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    if len(found) <= FEWEST_READINGS or counts.max() < DOMINANCE * np.sort(counts)[-2]:
        return np.zeros(len(cells), dtype=bool)
    value = found[counts.argmax()]
    if _reads_whole_units(value, sample[(sample != value) & ~np.isnan(sample)]):
        return np.zeros(len(cells), dtype=bool)
    # Zero is a common true reading, unless all the others lie to one side of it.
    return (cells == value) & (value != 0 or value in found[[0, -1]])


def _reads_whole_units(value: float, others: np.ndarray) -> bool:
    """Whether the value is one of several round levels, next to another, on which the rest lie."""
    for unit in UNITS[np.isclose(value / UNITS, np.rint(value / UNITS), rtol=0)]:
        distances = (others - value) / unit
        levels = np.rint(distances)[np.abs(distances - np.rint(distances)) <= FLICKER]
        are_several = np.isin(levels, (-1, 1)).any() and np.ptp(levels) > 0
        if are_several and len(levels) >= LEAST_ON_UNITS * len(others):
            return True
    return False


def _at_a_limit(cells: np.ndarray, same: np.ndarray) -> bool:
    """Whether the value ends the column's range with no gap, as a saturated reading does."""
    value = cells[same][0]
    readings = cells[(cells != value) & ~np.isnan(cells)]
    low, high = readings.min(), readings.max()
    frozen = value != np.rint(value) and np.ptp(np.flatnonzero(same)) < same.sum()
    return not frozen and 0 < max(value - high, low - value) < (high - low) / 2


def _at_rest(cells: np.ndarray, same: np.ndarray, means: np.ndarray) -> bool:
    """Whether some known records have their mean at the value, and far from all other readings."""
    value = cells[same][0]
    others = np.nanmin(np.abs(cells[cells != value] - means[:, None]), axis=1)
    return bool((NEARNESS * np.abs(value - means) < others).any())


def _describes_classes(classes: np.ndarray, same: np.ndarray) -> bool:
    """Whether the value is that of whole classes, and spills into no other."""
    return bool((classes[same] >= 0).all() and not np.isin(classes[same], classes[~same]).any())


def _mixed(values: np.ndarray, same: np.ndarray, column: int) -> bool:
    """Whether, by the other columns, these records' nearest neighbours include working ones."""
    inside, outside = (
        rows[:: len(rows) // SAMPLE + 1] for rows in map(np.flatnonzero, (same, ~same))
    )
    points = np.delete(values[np.concatenate([inside, outside])], column, axis=1)
    points = np.nan_to_num(points - np.nan_to_num(points).mean(axis=0))
    points = points[:, np.ptp(points, axis=0) > 0]  # centring leaves a constant a rounding error
    points /= points.std(axis=0)
    distances = squared_distances(points[: len(inside)], points)
    np.fill_diagonal(distances, np.inf)
    mixed = np.mean(distances.argmin(axis=1) >= len(inside))
    return bool(mixed >= LEAST_MIXING * len(outside) / len(points))
