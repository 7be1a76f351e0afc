"""Summarizing a pool in the federation's frame, so that another site can use it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import Network, chunks
from latejoin_core.models.symmetric import principal_axes, root_of
from latejoin_core.predictor import Predictor
from latejoin_core.settings import Settings
from latejoin_core.storage.archive import digest
from latejoin_core.storage.provenance import (
    KEY_LENGTH,
    ClassSummary,
    Naming,
    PoolSummary,
    Provenance,
)
from onboarding.merging.expectations import SAMPLING_LIMIT, site_metric, typical_scores
from onboarding.merging.fingerprints import fingerprint
from onboarding.merging.networks import trained_for, trunk_of
from onboarding.methods import onboarder_of

FAINTEST = 1e-9  # of the largest eigenvalue: a smaller one is not worth its room in a bundle


@dataclass(frozen=True)
class Reading:
    """What an onboarding made of each record of a pool."""

    inputs: np.ndarray  # as the site's model saw them
    labels: np.ndarray  # places among its classes; negative for a record that does not count
    hashes: np.ndarray
    settings: Settings  # the site's

    def of(self, place: int) -> np.ndarray:
        return self.inputs[self.labels == place]

    def means(self, centres: Gaussians, place: int, offset: np.ndarray) -> tuple[np.ndarray, ...]:
        """Of one class, in each space."""
        inputs = self.of(place) - offset
        parts = (centres.points(inputs[rows]) for rows in chunks(len(inputs)))
        sums = [[points.sum(axis=0, dtype=np.float64) for points in part] for part in parts]
        return tuple(np.sum(own, axis=0) / len(inputs) for own in zip(*sums, strict=True))

    @cached_property
    def ample(self) -> list[int]:
        """The classes with so many distinct records here that a summary gives none away."""
        distinct = pd.Series(self.hashes).groupby(self.labels).nunique().drop(-1, errors="ignore")
        return distinct.index[distinct >= self.settings.min_class_records].tolist()

    def scatter(self, centres: Gaussians, federated: int, offset: np.ndarray) -> list[Moments]:
        """In each space, about the pool's own means, so that no trace of the site's shift stays."""
        first = 0 if self.settings.retain else federated
        used = np.isin(self.labels, [place for place in self.ample if place >= first])
        labels = np.where(used, self.labels, -1)
        inputs = self.inputs - offset if offset.any() else self.inputs
        return centres.moments_of(inputs, labels, labels.max() + 1)


def with_pool(
    sources: Provenance, model: Predictor, reading: Reading, blank: PoolSummary
) -> Provenance:
    """`model` is the site's after onboarding, and `sources` are its parent's."""
    known, late = len(sources.members), sources.members[sources.federated :]
    for place in range(known, len(model.classes)):
        key = fingerprint(reading.hashes[reading.labels == place])
        sources = _founding(sources, key, model.classes[place])
    centres, moves = sources.origin.parts.get(Gaussians), moves_of(sources, model)
    offset = _site_offset(sources, moves, reading)
    improved = [place for place in reading.ample if centres and sources.federated <= place < known]
    typical, summaries = typical_scores(model), []
    for place in (*improved, *range(known, len(model.classes))):
        count, key = int(np.sum(reading.labels == place)), sources.members[place][0]
        means = reading.means(centres, place, offset) if centres else ()
        scores = relative_scores(model, place, typical) if place >= known else None
        private = place not in reading.ample
        summaries.append(ClassSummary(key, count, private, means, held_out=scores))
    pool = replace(blank, known=tuple(key for own in late for key in own), classes=tuple(summaries))
    if centres and not all(summary.private for summary in summaries):
        moments = reading.scatter(centres, sources.federated, offset)
        axes = tuple(axes_of(each.scatter) for each in moments)
        pool = replace(pool, axes=axes, degrees_of_freedom=moments[0].degrees_of_freedom)
        pool = replace(pool, displacement=_displacement(sources, reading, offset))
    # What was trained on shifted records knows where they lie, and so stays at the site.
    if (
        isinstance(sources.origin.classifier, Network)
        and Network in model.parts
        and len(model.classes) > known
        and not moves.any()
    ):
        pool = _with_network(pool, sources, model, reading, known)
    return replace(sources, pools=(*sources.pools, replace(pool, reading=digest(pool))))


def _displacement(sources: Provenance, reading: Reading, offset: np.ndarray) -> float:
    """The site's own measure of how far off a condition lies there, once its offset is gone."""
    places = [place for place in reading.ample if place < sources.federated]
    shared = sources.origin.parts[Gaussians].spaces[0].moments
    whitening, fresh, usual = site_metric(sources.origin)
    if len(places) < 1 + offset.any():
        return usual
    means = np.array([reading.of(place).mean(axis=0) for place in places])
    counts = np.array([np.count_nonzero(reading.labels == place) for place in places])
    errors = means - offset - shared.means[places]
    observed = np.square(errors @ whitening).sum(axis=1)
    chance = fresh * (1 / counts + 1 / shared.counts[places])
    if np.median(observed / chance) <= SAMPLING_LIMIT:  # a median, since one class may be wild
        return 0.0
    # An offset that was fitted to k classes suits them better than it does a further one.
    optimism = (len(places) + 1) / (len(places) - 1) if offset.any() else 1
    return max(float(optimism * np.mean(observed - chance)), 0.0)


def _founding(sources: Provenance, key: str, name: str) -> Provenance:
    """The same records found twice are one class, unless it was dropped or joined meanwhile."""
    while key in sources.places or not sources.namings.get(key, Naming((name,))).names:
        key = digest(key)[:KEY_LENGTH]
    before = sources.namings[key].names if key in sources.namings else ()
    namings = sources.namings | {key: Naming((*before, name))}
    return replace(sources, members=(*sources.members, (key,)), namings=namings)


def moves_of(sources: Provenance, model: Predictor) -> np.ndarray:
    """(classes, features) how far aligning or personalizing has moved the federation's classes."""
    if Gaussians not in sources.origin.parts:
        return np.zeros((0, len(model.features)))
    before, after = (each.parts[Gaussians].spaces[0].moments for each in (sources.origin, model))
    # A class that a group was folded into has moved for another reason.
    whole = np.flatnonzero([len(own) == 1 for own in sources.members[: sources.federated]])
    return after.means[whole] - before.means[whole]


def _site_offset(sources: Provenance, moves: np.ndarray, reading: Reading) -> np.ndarray:
    """What the known classes' displacements have in common, by the James-Stein estimator.

    A sensor's bias moves them all alike, and is taken off in full. Where each has gone its own way,
    their mean says little of a new class, and taking it off would only add noise.
    """
    if not moves.any():
        return np.zeros(moves.shape[1])
    shared = sources.origin.parts[Gaussians].spaces[0].moments.means
    seen = [place for place in reading.ample if place < sources.federated]
    if len(seen) < 2:
        return moves.mean(axis=0)
    moves = np.array([reading.of(place).mean(axis=0) for place in seen]) - shared[seen]
    mean, noise = moves.mean(axis=0), moves.var(axis=0, ddof=1).sum() / len(seen)
    return mean * (1 - noise / (mean @ mean)) if mean @ mean > noise else np.zeros_like(mean)


def axes_of(scatter: np.ndarray) -> np.ndarray:
    """The principal axes, each times its singular value. A small pool has few.

    They say what the scatter says and no more, and single precision keeps a bundle small.
    """
    variances, axes = principal_axes(root_of(scatter))
    kept = variances > FAINTEST * variances.max(initial=0)
    return (axes[:, kept] * np.sqrt(variances[kept])).T.astype(np.float32)


def relative_scores(model: Predictor, place: int, typical: np.ndarray) -> HeldOutScores | None:
    """One class's held-out scores, as multiples of its typical score."""
    held_out = model.parts.get(HeldOutScores)
    if held_out is None or place not in held_out.classes:
        return None
    return held_out.regrouped([[place]], model.parts).scaled(1 / typical[place])


def _with_network(
    pool: PoolSummary, sources: Provenance, model: Predictor, reading: Reading, known: int
) -> PoolSummary:
    """A site that began with a merged network keeps one of the federation's size for the next
    merge, or each round of merging would multiply the size.
    """
    origin, parts, new = sources.origin, model.parts, len(model.classes) - known
    if parts[Network].widths[:-1] != origin.parts[Network].widths[:-1]:
        from onboarding.expansion.retraining import expand_network

        start, first = replace(origin, settings=reading.settings), len(origin.classes)
        # Each class's place in that network. The earlier late ones, like label -1, have none.
        places = np.r_[
            : sources.federated, [-1] * (known - sources.federated), first : first + new, -1
        ]
        memory = onboarder_of(start).memory(start)
        assert memory is not None
        network = expand_network(start, memory, reading.inputs, places.astype(int)[reading.labels])
        parts = parts.adding(network.keeping_outputs(places[:-1].astype(int)))
    trained = [trained_for(parts, place) for place in range(known, known + new)]
    founded = [
        replace(one, trained=own) for one, own in zip(pool.classes[-new:], trained, strict=True)
    ]
    return replace(
        pool, classes=(*pool.classes[:-new], *founded), trunk=trunk_of(parts, sources.federated)
    )
