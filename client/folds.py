"""Holding records out of the pooled moments, so that a site can judge them as unseen.

One record is left out in closed form. Windows of one recording vouch for each other, so those are
taken out together, by subtracting their moments.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from client.site import Records, Site
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import Moments, class_moments
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema

FOLDS = 5  # each costs a factorization of every covariance
ALONE = -1  # the fold of records that are left out one at a time


def folds(
    site: Site, schema: Schema, centres: Gaussians, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Gaussians]]:
    """`rows` in parts, each with the centres to judge it by.

    Those name the site among their `sites` only if each record is still to be left out.
    """
    records = site.records(schema)
    if site.name not in centres.sites or not records.windowed:
        yield rows, centres
        return
    dealt = _dealt(records, centres.spaces[0].moments.counts)
    for fold in np.unique(dealt[rows]).tolist():
        own = rows[dealt[rows] == fold]
        if fold == ALONE:
            yield own, centres
        else:
            rest = centres.with_moments(moments_without(site, schema, centres, dealt == fold))
            yield own, replace(rest, sites=(), units_sites=())


def _dealt(records: Records, pooled: np.ndarray) -> np.ndarray:
    """Each record's fold. The federation's only recording of a class cannot be spared whole."""
    dealt = np.empty(len(records.labels), dtype=np.intp)
    for label, rows in records.rows_by_class().items():
        places = np.unique(records.recordings[rows], return_inverse=True)[1]
        spared = places.any() or pooled[label] > len(rows)
        dealt[rows] = (label + places) % FOLDS if spared else ALONE
    return dealt


def moments_without(
    site: Site, schema: Schema, centres: Gaussians, chosen: np.ndarray | None = None
) -> list[Moments]:
    """Each space's moments, less those of the site's records, or of those that `chosen` marks."""
    records, rows = site.records(schema), slice(None) if chosen is None else chosen
    spaces = centres.without_units().points(records.inputs(rows))
    own = [class_moments(points, records.labels[rows], len(schema.classes)) for points in spaces]
    if centres.units and site.name in centres.units_sites:
        own.append(site.memoized(unit_moments, schema, centres.units, chosen))
    moments = [space.moments for space in centres.spaces]
    moments[: len(own)] = (pooled.without(ours) for pooled, ours in zip(moments, own, strict=False))
    return moments


def unit_moments(
    site: Site, schema: Schema, units: RandomUnits, chosen: np.ndarray | None
) -> Moments:
    """The same in whichever round they are computed. `chosen` keeps only some records' share."""
    records, random = site.records(schema), stream(schema.settings.seed, site.name, "units")
    return units.moments(records.inputs(), records.labels, len(schema.classes), random, chosen)
