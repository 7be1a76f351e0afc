"""Holding records out of the pooled moments, so that a site can judge them as unseen.

One record is left out in closed form. Windows of one recording vouch for each other, so those are
taken out together, by subtracting their moments. Coarse moments have no closed form either.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from client.site import EstablishedSite, SiteRecords
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import Moments, class_moments
from latejoin_core.schema import Schema

FOLDS = 5  # each costs a factorization of every covariance
ALONE = -1  # the fold of records that are left out one at a time


def folds(
    site: EstablishedSite, schema: Schema, centres: Gaussians, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Gaussians]]:
    """`rows` in parts, each with the centres to judge it by, which have no units.

    Those name the site among their `sites` only if each record is still to be left out.
    """
    records = site.records(schema)
    if site.name not in centres.sites or not (records.windowed or schema.coarse):
        yield rows, centres
        return
    dealt = _dealt(records, centres.spaces[0].moments.counts)
    for fold in np.unique(dealt[rows]).tolist():
        own = rows[dealt[rows] == fold]
        if fold == ALONE:
            yield own, centres
        else:
            rest = centres.with_moments([moments_without(site, schema, centres, dealt == fold)])
            yield own, replace(rest, sites=())


def _dealt(records: SiteRecords, pooled: np.ndarray) -> np.ndarray:
    """Each record's fold. The federation's only recording of a class cannot be spared whole."""
    dealt = np.empty(len(records.labels), dtype=np.intp)
    for label, rows in records.rows_by_class().items():
        places = np.unique(records.recordings[rows], return_inverse=True)[1]
        spared = places.any() or pooled[label] > len(rows)
        dealt[rows] = (label + places) % FOLDS if spared else ALONE
    return dealt


def moments_without(
    site: EstablishedSite, schema: Schema, centres: Gaussians, chosen: np.ndarray | None = None
) -> Moments:
    """The pooled moments, less those of the site's records, or of those that `chosen` marks."""
    records = site.records(schema)

    def own(rows: np.ndarray | slice) -> Moments:
        return class_moments(records.inputs(rows), records.labels[rows], len(schema.classes))

    pooled = centres.spaces[0].moments
    rest = pooled.without(own(slice(None) if chosen is None else chosen))
    if not schema.coarse:
        return rest
    # Off its diagonal, a coarse scatter is just the sum of the sites' own.
    kept = own(slice(0) if chosen is None else ~chosen)
    scatter = pooled.scatter - own(slice(None)).scatter + kept.scatter
    np.fill_diagonal(scatter, rest.scatter.diagonal())
    return replace(rest, scatter=scatter)


def own_moments(site: EstablishedSite, schema: Schema) -> Moments:
    """In the scaled inputs, as the site sent them."""
    records = site.records(schema)
    return class_moments(records.inputs(), records.labels, len(schema.classes))
