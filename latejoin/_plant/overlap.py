"""Which of a table's records the plant already has."""

import numpy as np
import pandas as pd

from latejoin_core.randomness import stream

NEW = -1  # in place of a stored record's position
_MOST_DECIMALS = 6
_RELATIVE_ROUNDING = 1e-5  # of a number written with six digits


def hashes(values: np.ndarray) -> np.ndarray:
    """Of each row in single precision, so that saving a table as text changes nothing."""
    single = np.nan_to_num(values.astype(np.float32) + np.float32(0), nan=np.inf)
    odd = stream(0, "hashes").integers(2**63, size=values.shape[1], dtype=np.uint64) * 2 + 1
    mixed = single.view(np.uint32).astype(np.uint64) * odd
    return ((mixed ^ (mixed >> np.uint64(32))) * odd).sum(axis=1)


def repeated_within(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Marks the later copies of a record, as where two exports were pasted together."""
    if (np.diff(times) > 0).all():
        return np.zeros(len(times), bool)
    return pd.MultiIndex.from_arrays([times, hashes(values)]).duplicated()


def by_time(times: np.ndarray, stored_times: np.ndarray) -> np.ndarray:
    """For each record, the stored one with its time. Records that share a time pair off in turn."""
    turns = np.arange(len(times)) - np.searchsorted(times, times)
    places = np.searchsorted(stored_times, times) + turns
    return np.where(places < np.searchsorted(stored_times, times, "right"), places, NEW)


def by_time_and_readings(
    times: np.ndarray, values: np.ndarray, stored_times: np.ndarray, stored: np.ndarray
) -> np.ndarray:
    """The same, if the readings differ only by rounding or by empty cells."""
    places = by_time(times, stored_times)
    paired = np.flatnonzero(places != NEW)
    new = values[paired]
    old = stored[places[paired]]
    tolerance = _rounding(values, stored) + _RELATIVE_ROUNDING * np.abs(old)
    differing = paired[(np.abs(new - old) > tolerance).any(axis=1)]
    places[differing] = NEW
    if (np.diff(stored_times) == 0).any():  # its copy may stand at another turn
        keys = zip(stored_times.tolist(), hashes(stored).tolist(), strict=True)
        copies = {key: place for place, key in enumerate(keys)}
        own = zip(times.tolist(), hashes(values).tolist(), strict=True)
        found = np.array([copies.get(key, NEW) for key in own])
        places = np.where(found != NEW, found, places)
    return places


def _rounding(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column: half the last digit, if one table has fewer decimals than the other."""
    decimals = np.array([_decimals(first), _decimals(second)])
    return np.where(decimals[0] == decimals[1], 0, 0.5 * 10.0 ** -decimals.min(axis=0))


def _decimals(values: np.ndarray) -> np.ndarray:
    sample = np.nan_to_num(values[:1000])
    needs_more = [(sample.round(count) != sample).any(axis=0) for count in range(_MOST_DECIMALS)]
    return np.sum(needs_more, axis=0)


def by_sequence(new: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Without times, only a run of the same readings shows an overlap. Both are `hashes`.

    Single records may repeat by chance, and a frozen sensor's do so by nature.
    """
    places = np.full(len(new), NEW)
    own = np.arange(len(new))
    for shift in _shifts(new, stored):
        inside = own[(own + shift >= 0) & (own + shift < len(stored))]
        same = inside[new[inside] == stored[inside + shift]]
        places[same] = same + shift
    return places


def _shifts(new: np.ndarray, stored: np.ndarray) -> list[int]:
    """How far along the stored records the new ones lie, where two in a row occur once in both."""
    shared, in_new, in_stored = np.intersect1d(new, stored, return_indices=True)
    is_single = _occurs_once(shared, new) & _occurs_once(shared, stored)
    order = np.argsort(in_new[is_single])
    anchors = in_new[is_single][order]
    shifts = in_stored[is_single][order] - anchors
    is_run = (np.diff(anchors) == 1) & (np.diff(shifts) == 0)
    begins_at_end = (anchors == 0) & (shifts == len(stored) - 1)
    is_whole = np.full(len(anchors), len(new) == 1)
    found = np.append(shifts[1:][is_run], shifts[begins_at_end | is_whole])
    repeats_all = len(np.unique(new)) > 1 and np.array_equal(new, stored[-len(new) :])
    return [*np.unique(found).tolist(), *([len(stored) - len(new)] if repeats_all else [])]


def _occurs_once(chosen: np.ndarray, among: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(among, return_counts=True)
    return counts[np.searchsorted(distinct, chosen)] == 1
