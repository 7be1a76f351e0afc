"""Which of a site's cells may enter its sums."""

import hashlib
from collections.abc import Iterable

import numpy as np

from latejoin_core.models.scaling import Scaler, feature_statistics
from latejoin_core.randomness import stream
from latejoin_core.session.site_table import MendedTable
from latejoin_core.tables import Table

HASHED_DIGITS = 4  # of a standard score. The last ones depend on how a file was saved


def readings_of(table: Table, classes: Iterable[np.ndarray], least: int) -> np.ndarray:
    """The table's values, without its bad cells and without the cells that a class has few of.

    `classes` are the rows of each class. A mean of fewer than `least` cells is nearly a cell.
    """
    values = table.values
    if isinstance(table, MendedTable):
        values = np.where(table.bad_cells, np.nan, values)
    empty = np.isnan(values)
    for rows in classes:
        filled = len(rows) - empty[rows].sum(axis=0)
        if (sparse := (filled > 0) & (filled < least)).any():
            values = values.copy() if values is table.values else values
            values[np.ix_(rows, sparse)] = np.nan
    return values


def with_stand_ins(table: Table, readings: np.ndarray, classes: Iterable[np.ndarray]) -> np.ndarray:
    """Each bad cell takes the reading of its class that is nearest to their mean.

    The mean itself would show in a sum of whole numbers, as its only fraction.
    """
    if not isinstance(table, MendedTable):
        return readings
    values = readings.copy()
    for rows in classes:
        for column in np.flatnonzero(table.bad_cells[rows].any(axis=0)):
            cells = readings[rows, column]
            if not np.isnan(cells).all():
                nearest = cells[np.nanargmin(np.abs(cells - np.nanmean(cells)))]
                values[rows[table.bad_cells[rows, column]], column] = nearest
    return values


def blurred(values: np.ndarray) -> np.ndarray:
    """With each column's mean and deviation moved by about its own sampling error.

    The noise follows from the cells, whatever their order and units. So asking again averages none
    of it away, and only somebody who has the table can work it out.
    """
    own = feature_statistics(values)
    scores = Scaler.fitted(own, squash=False).transform(values).round(HASHED_DIGITS) + 0.0
    secret = int.from_bytes(hashlib.sha256(np.sort(scores.ravel()).tobytes()).digest())
    streams = (stream(secret, np.sort(column).tobytes().hex()) for column in scores.T)
    shifts, stretches = np.transpose([random.normal(size=2) for random in streams])
    cells = np.maximum(own.counts, 1)
    means = own.means + shifts * np.sqrt(own.variances / cells)
    return means + (values - own.means) * np.exp(stretches / np.sqrt(2 * cells))
