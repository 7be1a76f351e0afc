"""A pool's labelled records as a visit: each class's mean, and how far its records lie from it."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.calibration import MOST_QUANTILES
from latejoin_core.models.displacement import summed_variance
from latejoin_core.models.expectations import fresh_distance
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import class_means
from latejoin_core.models.sightings import Sighting, Visit
from latejoin_core.models.site_centres import SiteCentres
from latejoin_core.models.site_variation import WITHIN_SHRINKAGE
from latejoin_core.models.symmetric import axes_of
from latejoin_core.predictor import Predictor
from onboarding.discovery.sampling import EVEN_DRAWS

FOLDS = 5  # of whatever is cross-validated at a late site


@dataclass(frozen=True)
class PoolRecords:
    """A pool's records in their order, with the class that each is taken to have."""

    inputs: np.ndarray
    labels: np.ndarray  # a known class, a new one numbered after those, or UNASSIGNED
    told: np.ndarray  # whether a person gave that label
    recordings: np.ndarray  # a number that the windows of one recording share
    federated: int  # how many of the classes, the first, no late site added

    def take(self, rows: np.ndarray) -> "PoolRecords":
        return PoolRecords(
            self.inputs[rows],
            self.labels[rows],
            self.told[rows],
            self.recordings[rows],
            self.federated,
        )


def visit_of(model: Predictor, pool: PoolRecords, fingerprint: str) -> Visit:
    """Of the records that have a class, which one at least must."""
    records = pool.take(evenly_by_class(pool.labels, pool.told, pool.labels >= 0))
    places, own = np.unique(records.labels, return_inverse=True)
    means = class_means(records.inputs, own, len(places))
    sightings = [
        Sighting(
            place,
            int(np.sum(own == at)),
            int(records.told[own == at].sum()),
            means[at],
            summed_variance(model.fleet_metric, records.inputs[own == at]),
            np.zeros((1, 2)),
            late=place >= pool.federated,
            variances=records.inputs[own == at].var(axis=0),
        )
        for at, place in enumerate(places.tolist())
    ]
    residuals = axes_of(records.inputs - means[own])
    visit = Visit(fingerprint, tuple(sightings), residuals, len(own) - len(places))

    centres = SiteCentres.of(model.site.depersonalized().with_visit(visit), model.parts)
    distances = _held_out_distances(centres, records)
    for at, each in enumerate(sightings):
        rising = distances[own == at][np.argsort(distances[own == at].prod(axis=1))]
        sightings[at] = replace(each, distances=rising[_evenly(len(rising), MOST_QUANTILES)])
    return replace(visit, sightings=tuple(sightings))


def evenly_by_class(classes: np.ndarray, told: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Rising positions of enough labelled and enough other records of each class to fix a mean."""
    rows = []
    for label in np.unique(classes[among]):
        for kind in (told, ~told):
            own = np.flatnonzero(among & kind & (classes == label))
            rows.append(own[_evenly(len(own), EVEN_DRAWS)])
    return np.sort(np.concatenate(rows))


def _evenly(count: int, most: int) -> np.ndarray:
    kept = min(count, most)
    return ((np.arange(kept) + 0.5) * count / max(kept, 1)).astype(int)


def _held_out_distances(centres: SiteCentres, records: PoolRecords) -> np.ndarray:
    """(records, 2). The broad distance is taken to grow as the tight one does."""
    tight, broad = centres.spaces
    residuals = records.inputs - tight.moments.means[records.labels]
    fitted = np.transpose([np.square(residuals @ each.whitening).sum(1) for each in centres.spaces])
    held = held_out(tight, records.inputs, records.labels, records.recordings)
    distances = fitted * (held / np.maximum(fitted[:, 0], 1e-9))[:, None]
    lone = np.isnan(held)  # the only records of their classes
    if lone.all():
        share = broad.whitening.trace(tight.covariance) / len(tight.ridge)
        distances[:] = fresh_distance(tight) * np.array([1, share])
    else:
        distances[lone] = np.median(distances[~lone], axis=0)
    return distances


def held_out(
    space: Gaussian, inputs: np.ndarray, classes: np.ndarray, recordings: np.ndarray
) -> np.ndarray:
    """Each record's squared distance to its class, were its fold in neither mean nor scatter.

    A fold is a stretch of rows, or whole recordings, since neighbours are too alike to vouch for
    each other. Leaving it out changes the scatter by low rank (Woodbury). NaN if it was all.
    """
    residuals = inputs @ space.whitening - space.centres[classes]
    folds = np.zeros(len(classes), dtype=int)
    for own in (classes == place for place in np.unique(classes)):
        units = np.unique(recordings[own], return_inverse=True)[1]
        units = units if units.any() else np.arange(len(units))
        folds[own] = units * FOLDS // (units.max() + 1)

    distances = np.full(len(classes), np.nan)
    counts, freedom = space.moments.counts, space.degrees_of_freedom
    for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
        own = classes[rows]
        sizes = np.bincount(own, minlength=len(counts))
        left = np.maximum(counts - sizes, 1)
        pulls = class_means(residuals[rows], own, len(counts)) * (sizes / left)[:, None]
        lost = axes_of(np.vstack([residuals[rows], pulls * np.sqrt(left)[:, None]]))
        lost = lost.astype(np.float64)
        fresh = residuals[rows] + pulls[own]
        room = np.maximum(freedom - np.square(lost).sum(axis=1), WITHIN_SHRINKAGE * freedom / 2)
        squares = np.square(fresh).sum(axis=1) + (np.square(fresh @ lost.T) / room).sum(axis=1)
        squares *= (1 - len(rows) / (freedom + len(counts))) * (left / (left + 1))[own]
        distances[rows] = np.where((counts > sizes)[own], squares, np.nan)
    return distances
