"""Summarizing a pool in the federation's frame, so that another site can use it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.displacement import summed_variance
from latejoin_core.models.expectations import median_novelty, site_metric
from latejoin_core.models.leave_one_out import held_out_novelty
from latejoin_core.models.network import Network, chunks
from latejoin_core.models.site_variation import SAMPLING_LIMIT, Offset
from latejoin_core.models.symmetric import axes_of, root_of
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.settings import Settings
from latejoin_core.storage.archive import digest
from latejoin_core.storage.pooling import pooled_centres
from latejoin_core.storage.provenance import (
    ClassSummary,
    Naming,
    PoolSummary,
    Provenance,
    concealed,
)
from onboarding.expansion.memory import Memory, rehearsal_records
from onboarding.fleet.blurring import blurred_mean, blurred_mean_in_units
from onboarding.fleet.fingerprints import fingerprint
from onboarding.fleet.networks import trained_for, trunk_of
from onboarding.fleet.rebuilding import typical_scores
from onboarding.geometry import geometry_of

FEWEST_SCORED = 30  # of a new class, however small the federation's were


@dataclass(frozen=True)
class Addition:
    """What a pool has for the fleet."""

    blank: PoolSummary  # its identity
    inputs: np.ndarray  # as the site's model saw them
    labels: np.ndarray  # places among its classes; negative for a record that does not count
    hashes: np.ndarray
    names: tuple[str, ...]  # of its new classes
    offset: Offset  # the site's, which is taken off
    settings: Settings  # the site's
    made_up: bool = False  # the records only stand for a mean, and say nothing of a scatter

    def of(self, place: int) -> np.ndarray:
        return self.inputs[self.labels == place] - self.offset.inputs

    def means(self, origin: Predictor, place: int) -> tuple[np.ndarray, ...]:
        """Of one class, in each space."""
        inputs, points = self.of(place), geometry_of(origin).points
        parts = (points(inputs[rows]) for rows in chunks(len(inputs)))
        sums = [[each.sum(axis=0, dtype=np.float64) for each in part] for part in parts]
        return tuple(np.sum(own, axis=0) / len(inputs) for own in zip(*sums, strict=True))

    def blurred(self, origin: Predictor, place: int) -> np.ndarray:
        return blurred_mean(self.of(place), origin.fleet_metric, self.offset.sampling)

    def blurred_in_units(self, origin: Predictor, place: int) -> np.ndarray | None:
        """None at a site with an offset, of which it would tell more than the blurred mean does."""
        centres = origin.parts.get(Gaussians)
        if not (centres and centres.units) or self.made_up or self.offset.inputs.any():
            return None
        return blurred_mean_in_units(self.of(place), self.blurred(origin, place), centres)

    @cached_property
    def ample(self) -> list[int]:
        """The classes with so many distinct records here that a summary gives none away."""
        distinct = pd.Series(self.hashes).groupby(self.labels).nunique().drop(-1, errors="ignore")
        return distinct.index[distinct >= self.settings.min_class_records].tolist()


def with_pool(
    sources: Provenance,
    pool: Addition,
    grown: Predictor | None = None,
    memory: Memory | None = None,
) -> Provenance:
    """Where a network decides, `grown` is the site's model with the new classes, and `memory` is
    how the federation's own network would learn them.
    """
    known, late = len(sources.members), sources.members[sources.federated :]
    for place, name in enumerate(pool.names, known):
        key = concealed(fingerprint(pool.hashes[pool.labels == place]))
        sources = _founding(sources, key, name)
    spaces = geometry_of(sources.origin).spaces
    improved = [place for place in pool.ample if spaces and sources.federated <= place < known]
    classes = tuple(
        ClassSummary(
            sources.members[place][0],
            int(np.sum(pool.labels == place)),
            place not in pool.ample,
            pool.means(sources.origin, place),
            held_out=relative_scores(grown, place) if grown and place >= known else None,
            blurred=pool.blurred(sources.origin, place),
            variance=summed_variance(sources.origin.fleet_metric, pool.of(place)),
            blurred_in_units=pool.blurred_in_units(sources.origin, place),
        )
        for place in (*improved, *range(known, len(sources.members)))
    )
    summary = replace(pool.blank, known=tuple(key for own in late for key in own), classes=classes)
    if spaces and not (pool.made_up or all(each.private for each in classes)):
        summary = _with_scatter(summary, sources, pool)
    if pool.names and not (grown or pool.made_up):
        summary = _with_scores(summary, sources, pool)
    elif grown and memory:
        summary = _with_network(summary, sources, pool, grown, memory)
    return replace(sources, pools=(*sources.pools, replace(summary, reading=digest(summary))))


def _with_scatter(summary: PoolSummary, sources: Provenance, pool: Addition) -> PoolSummary:
    """In each space, about the pool's own means, so that no trace of the site's shift stays."""
    first = 0 if pool.settings.retain else sources.federated
    labels = np.where(np.isin(pool.labels, pool.ample) & (pool.labels >= first), pool.labels, -1)
    inputs = pool.inputs - pool.offset.inputs if pool.offset.inputs.any() else pool.inputs
    moments = geometry_of(sources.origin).moments_of(inputs, labels)
    return replace(
        summary,
        axes=tuple(axes_of(root_of(each.scatter)) for each in moments),
        degrees_of_freedom=moments[0].degrees_of_freedom,
        displacement=_displacement(sources, pool),
    )


def _with_scores(summary: PoolSummary, sources: Provenance, pool: Addition) -> PoolSummary:
    """A new class weighs about as much in the threshold as an old one, however large the pool."""
    centres = pooled_centres(replace(sources, pools=(*sources.pools, summary)))
    assert centres is not None
    origin, space, classes = sources.origin, centres.spaces[0], list(summary.classes)
    most = max(FEWEST_SCORED, int(origin.parts[HeldOutScores].weights.sum() / len(origin.classes)))
    typical, random = median_novelty(space), stream(pool.settings.seed, "scores")
    for at in range(-len(pool.names), 0):
        inputs = pool.of(place := len(sources.members) + at)
        inputs = inputs[rehearsal_records(np.zeros(len(inputs)), most, random)]
        if len(inputs) > 1:
            labels = np.full(len(inputs), place)
            scores = held_out_novelty(space, inputs, labels, in_scatter=not classes[at].private)
            scored = HeldOutScores.of(scores / typical[place], 0 * labels)
            classes[at] = replace(classes[at], held_out=scored)
    return replace(summary, classes=tuple(classes))


def _displacement(sources: Provenance, pool: Addition) -> float:
    """The site's own measure of how far off a condition lies there, once its offset is gone."""
    places = [place for place in pool.ample if place < sources.federated]
    moved = pool.offset.inputs.any()
    shared = sources.origin.parts[Gaussians].spaces[0].moments
    whitening, fresh, usual = site_metric(sources.origin.parts)
    if len(places) < 1 + moved:
        return usual
    errors = np.array([pool.of(place).mean(axis=0) for place in places]) - shared.means[places]
    counts = np.array([np.count_nonzero(pool.labels == place) for place in places])
    observed = np.square(errors @ whitening).sum(axis=1)
    chance = fresh * (1 / counts + 1 / shared.counts[places])
    if np.median(observed / chance) <= SAMPLING_LIMIT:  # a median, since one class may be wild
        return 0.0
    # An offset that was fitted to k classes suits them better than it does a further one.
    optimism = (len(places) + 1) / (len(places) - 1) if moved else 1
    return max(float(optimism * np.mean(observed - chance)), 0.0)


def _founding(sources: Provenance, key: str, name: str) -> Provenance:
    """The same records found twice are one class, unless it was dropped or joined meanwhile."""
    while key in sources.places or not sources.namings.get(key, Naming(name)).name:
        key = concealed(key)
    revision = sources.namings[key].revision + 1 if key in sources.namings else 0
    namings = sources.namings | {key: Naming(name, revision)}
    return replace(sources, members=(*sources.members, (key,)), namings=namings)


def relative_scores(model: Predictor, place: int) -> HeldOutScores | None:
    """One class's held-out scores, as multiples of its typical score."""
    held_out = model.parts.get(HeldOutScores)
    if held_out is None or place not in held_out.classes:
        return None
    return held_out.regrouped([[place]], model.parts).scaled(1 / typical_scores(model)[place])


def _with_network(
    summary: PoolSummary, sources: Provenance, pool: Addition, grown: Predictor, memory: Memory
) -> PoolSummary:
    """A site that began with a merged network keeps one of the federation's size for the next
    merge, or each round of merging would multiply the size.
    """
    origin, parts, new = sources.origin, grown.parts, len(pool.names)
    known = len(grown.classes) - new
    if parts[Network].widths[:-1] != origin.parts[Network].widths[:-1]:
        from onboarding.expansion.retraining import expand_network

        start, first = replace(origin, settings=pool.settings), len(origin.classes)
        # Each class's place in that network. The earlier late ones, like label -1, have none.
        places = np.r_[
            : sources.federated, [-1] * (known - sources.federated), first : first + new, -1
        ].astype(int)
        network = expand_network(start, memory, pool.inputs, places[pool.labels])
        parts = parts.adding(network.keeping_outputs(places[:-1]))
    trained = [trained_for(parts, place) for place in range(known, known + new)]
    pairs = zip(summary.classes[-new:], trained, strict=True)
    classes = (*summary.classes[:-new], *(replace(one, trained=own) for one, own in pairs))
    return replace(summary, classes=classes, trunk=trunk_of(parts, sources.federated))
