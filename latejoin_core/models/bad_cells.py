"""Cells that are no measurements: a logger's code, a slipped decimal point, a wild value.

A cell's `excess` is its distance from its column's median, over that of the furthest ordinary cell.
Unlike a z-score it stays small in a heavy tail, where each extreme has a near runner-up. Being far
is not enough, for a real event is far too. But an event moves several columns or recurs with other
values, and a fault does neither, or else bears a signature.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from latejoin_core.models.missing import MOST_CELLS
from latejoin_core.models.stuck import SAMPLE, stuck_cells

FAR = 4.0  # the least excess of a cell with a signature: about 10 deviations of a normal column
FAR_IN_CLASS = 15.0  # a handful of records can lie close together by chance
WILD = 30.0  # likewise of a lone cell with none: about 70 deviations
ABSURD = 1e4  # whatever the rest of its record holds
FEWEST_FOR_QUARTILES = 5  # records; with fewer, none can be called ordinary
MOST_FAR_CELLS = 4  # or MOST_FAR_SHARE of a column. More could open a class, so they are evidence
MOST_FAR_SHARE = 0.01
NARROW = 3.0  # largest over smallest. In a wider column, some power of ten fits most numbers
SAMPLED_PER_FAR_CELL = 12  # a fifth of a normal column lies within FAR of its furthest cell

_NINES = [10.0**digits - rest for digits in range(3, 11) for rest in (1, 0.1, 0.01)]
_OVERFLOWS = [2.0**bits - rest for bits in (15, 16, 31, 32) for rest in (0, 1)]
SENTINELS = np.array(
    [sign * size for sign in (1, -1) for size in _NINES + _OVERFLOWS] + [-99, -99.9, -999.25]
)


class Fault(IntEnum):
    SENTINEL = 1
    DECIMAL = 2
    WILD = 3
    STUCK = 4


@dataclass(frozen=True)
class _Suspect:
    row: int
    column: int
    excess: float
    fault: Fault
    explained: bool  # by its class, or by records like it


def bad_cells(
    values: np.ndarray, classes: np.ndarray, usual: np.ndarray | None = None
) -> np.ndarray:
    """Each cell's `Fault`, or 0. The other arguments are as for `stuck_cells`."""
    faults = np.zeros(values.shape, dtype=np.int8)
    if not values.size:
        return faults
    faults[_sentinels(values)] = Fault.SENTINEL
    values = _without(values, faults)
    for rows, column in stuck_cells(values, classes, usual):
        faults[rows, column] = Fault.STUCK
    values = _without(values, faults)
    for rows in (np.arange(len(values)), *_large_classes(classes)):
        whole_table = len(rows) == len(values)
        suspects = list(_suspects(values if whole_table else values[rows], classes[rows]))
        for each in _convicted(suspects, in_class=not whole_table):
            cell = rows[each.row], each.column
            faults[cell] = faults[cell] or each.fault
    return faults


def _without(values: np.ndarray, faults: np.ndarray) -> np.ndarray:
    return np.where(faults, np.nan, values) if faults.any() else values


def _large_classes(classes: np.ndarray) -> list[np.ndarray]:
    """A cell can hide among the other classes' values and still be far from its own."""
    members = (np.flatnonzero(classes == each) for each in np.unique(classes[classes >= 0]))
    return [rows for rows in members if FEWEST_FOR_QUARTILES <= len(rows) < len(classes)]


def _sentinels(values: np.ndarray) -> np.ndarray:
    """Codes, however many, that lie further from the readings than those do from each other."""
    found = np.zeros(values.shape, dtype=bool)
    sample = values[:: len(values) // SAMPLE + 1]
    searched = np.vstack([np.fmin.reduce(values), np.fmax.reduce(values), sample])
    for column in np.flatnonzero(np.isin(searched, SENTINELS).any(axis=0)):
        cells = values[:, column]
        coded = np.isin(cells, SENTINELS)
        readings = cells[~coded & ~np.isnan(cells)]
        if len(readings):
            apart = _beyond(cells, readings.min(), readings.max(), 1)
            # Another bad cell may have stretched the range, but it leaves the quartiles alone.
            lower, upper = np.percentile(readings, [25, 75])
            apart |= _beyond(cells, lower, upper, WILD)
            found[:, column] = coded & (apart | _odd_whole(cells, readings))
    return found


def _beyond(cells: np.ndarray, low: float, high: float, widths: float) -> np.ndarray:
    return np.maximum(cells - high, low - cells) > widths * (high - low)


def _odd_whole(cells: np.ndarray, readings: np.ndarray) -> np.ndarray:
    """Whole numbers in a column that has none."""
    return (cells == np.rint(cells)) & bool((readings != np.rint(readings)).all())


def _suspects(values: np.ndarray, classes: np.ndarray) -> Iterator[_Suspect]:
    most = min(max(MOST_FAR_CELLS, int(MOST_FAR_SHARE * len(values))), len(values) // 4)
    if len(values) < FEWEST_FOR_QUARTILES:
        return
    medians = _medians(values.T)
    searched = _with_far_cells(values, medians, most)
    at_once = max(MOST_CELLS // len(values), 1)
    for start in range(0, len(searched), at_once):
        columns = searched[start : start + at_once]
        block = np.ascontiguousarray(values[:, columns].T)
        distances = np.abs(block - medians[columns, None])
        distances[np.isnan(distances)] = 0
        top = np.sort(np.partition(distances, -most - 1)[:, -most - 1 :])
        gaps = (top[:, 1:] >= FAR * top[:, :-1]) & (top[:, :-1] > 0)
        for place in np.flatnonzero(gaps.any(axis=1)).tolist():
            excess = distances[place] / top[place, gaps[place].argmax()]
            yield from _examined(block[place], excess, classes, int(columns[place]))


def _with_far_cells(values: np.ndarray, medians: np.ndarray, most: int) -> np.ndarray:
    """The columns that may have some. A sample clears the rest, by too many near the furthest."""
    furthest = np.fmax(np.fmax.reduce(values) - medians, medians - np.fmin.reduce(values))
    sample = values[:: len(values) // (SAMPLED_PER_FAR_CELL * most) + 1]
    near = np.count_nonzero(FAR * np.abs(sample - medians) > furthest, axis=0)
    return np.flatnonzero(near <= most)


def _medians(columns: np.ndarray) -> np.ndarray:
    ordered = np.sort(columns[:, :: columns.shape[1] // SAMPLE + 1])  # NaN comes last
    return ordered[np.arange(len(ordered)), np.count_nonzero(ordered == ordered, axis=1) // 2]


def _examined(
    cells: np.ndarray, excess: np.ndarray, classes: np.ndarray, column: int
) -> Iterator[_Suspect]:
    far, ordinary = np.flatnonzero(excess > 1), (excess <= 1) & ~np.isnan(cells)
    readings = cells[ordinary]
    # Where most cells are alike, as in a column of rare counts, the few others set no scale.
    scaled = np.subtract(*np.percentile(readings, [75, 25])) > 0
    for row in far[(excess[far] >= ABSURD) | scaled].tolist():
        cell, kin = cells[row], (classes == classes[row]) & (classes >= 0)
        alike = far[(np.abs(cells[far] - cell) < np.abs(cell - np.median(readings)) / 2)]
        own = cells[ordinary & kin]
        power = _slipped_power(cell, own if len(own) >= FEWEST_FOR_QUARTILES - 1 else readings)
        coded = cell in SENTINELS
        # A condition can be ten times the usual. None is a hundred times, to the digit.
        recurs = (cells[alike] != cell).any() and abs(power) < 2
        typical = kin[alike].sum() > max(1, kin.sum() / 2)
        fault = Fault.SENTINEL if coded else Fault.DECIMAL if power else Fault.WILD
        yield _Suspect(row, column, excess[row], fault, bool(typical or recurs) and not coded)


def _slipped_power(cell: float, readings: np.ndarray) -> int:
    """The power of ten that puts the cell back among the readings, if chance would not; or 0."""
    low, high = readings.min(), readings.max()
    narrow = low * high > 0 and 1 / NARROW < high / low < NARROW
    centre = np.median(readings if narrow else np.abs(readings))
    if not (cell and centre and (narrow or _odd_whole(np.array(cell), readings))):
        return 0
    power = round(np.log10(abs(cell / centre)))
    margin = (high - low) * FEWEST_FOR_QUARTILES / len(readings) + (high - low) / 4
    return power if low - margin <= cell / 10.0**power <= high + margin else 0


def _convicted(suspects: list[_Suspect], in_class: bool) -> Iterator[_Suspect]:
    """A record that is far in two columns with no signature in either is taken as an event."""
    unsigned = np.array([each.row for each in suspects if each.fault == Fault.WILD], dtype=np.intp)
    for each in suspects:
        wild = each.fault == Fault.WILD
        alone = np.count_nonzero(unsigned == each.row) == wild
        least = (np.inf if wild else FAR_IN_CLASS) if in_class else (WILD if wild else 1)
        if each.explained or each.excess < least:
            continue
        if alone or each.fault == Fault.SENTINEL or each.excess >= ABSURD:
            yield each
