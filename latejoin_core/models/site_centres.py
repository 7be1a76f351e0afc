"""The classes as they lie at one site: one mean each, under a tight and a broad covariance.

A class lies at the site's own mean if labels have shown one, and else at the fleet's centre plus
the site's offset. With W the covariance within the federation's sites and B that between them:

    tight = how records vary here, starting from W
    broad = (W + tight) / 2 + B + the scatter of this site's own displacements

    distance_c = TIGHT_WEIGHT · log(ν + D_tight) + (1 − TIGHT_WEIGHT) · log(ν + D_broad)

The least distance wins. Between two of the site's own means the tight covariance is the right one,
so each of those also pays for its lag behind the nearest of them under it. Novelty is the winner's
distance, beyond what is typical of its own records.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.displacement import FEWEST_RECORDS, displaced, is_most
from latejoin_core.models.gaussian import T_DEGREES_OF_FREEDOM, Gaussian
from latejoin_core.models.graph import Tensor
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import in_chunks
from latejoin_core.models.parts import Parts
from latejoin_core.models.site import Site
from latejoin_core.models.site_variation import (
    BETWEEN_SHRINKAGE,
    WITHIN_SHRINKAGE,
    Offset,
    SiteVariation,
    within_covariance,
)
from latejoin_core.models.symmetric import add_products, floored_diagonal

TIGHT_WEIGHT = 0.2
PRIOR_RECORDS = 40  # the least that W weighs in the tight covariance
MATCHED_LEVEL = 0.95  # the quantile at which the site's limits fall on the fleet's threshold
WIDEST_MARGIN = 3.0  # over the typical distance: a few wild records must not hide every fault
DRIFT = 1.4  # where sites differ, later records lie so much further out than held-out ones
ELSEWHERE_LIMIT = 2.0  # times a record's usual D_broad, for a class that has no mean here


@dataclass(frozen=True)
class SiteCentres(Gaussians):
    """It follows from the site and the fleet's parts, and so is never stored."""

    site: Site = field(kw_only=True)
    parts: Parts = field(kw_only=True)
    offset: Offset = field(kw_only=True)

    def __post_init__(self) -> None:
        """Both of its spaces are the inputs."""

    @classmethod
    def of(cls, site: Site, parts: Parts) -> "SiteCentres":
        """The site needs a sighting. It may have classes that the fleet does not have yet."""
        fleet, own = parts[Gaussians], site.own
        shared = fleet.spaces[0].moments
        displacements = own.means[~own.late] - shared.means[own.places[~own.late]]
        offset = Offset.of(displacements, own.counts[~own.late])

        added = max(own.places.max() + 1 - len(shared.counts), 0)
        means = np.pad(shared.means + offset.inputs, ((0, added), (0, 0)))
        means[own.places] = own.means
        counts = np.pad(shared.counts, (0, added))
        counts[own.places] = own.counts
        # A mean of few records is in doubt, but widening it would cost the faults not yet met.
        widening = np.ones(len(counts))
        widening[own.places] = own.counts / (own.counts + 1)

        residuals, degrees_of_freedom = site.residuals
        within = within_covariance(parts)
        prior = min(fleet.spaces[0].degrees_of_freedom, max(int(own.counts.sum()), PRIOR_RECORDS))
        scatter = add_products(prior * within, residuals)
        moments = Moments(counts, means, scatter, prior + degrees_of_freedom)
        tight = replace(Gaussian.shrunk(moments, WITHIN_SHRINKAGE), widening=widening)

        covariance = (within + moments.covariance) / 2
        ridge = WITHIN_SHRINKAGE * floored_diagonal(covariance)
        if variation := parts.get(SiteVariation):
            covariance += variation.between
            ridge += BETWEEN_SHRINKAGE * variation.between.diagonal().clip(0)
        deviations = (displacements - offset.inputs) / np.sqrt(max(len(displacements), 1))
        add_products(covariance, np.vstack([offset.inputs, deviations]))
        broad = Gaussian(Moments(counts, means, covariance, 1), ridge, tight.factors, widening)
        return cls(
            (tight, broad),
            None,
            fleet.sites,
            fleet.inverse_temperature,
            site=site,
            parts=parts,
            offset=offset,
        )

    @property
    def weights(self) -> np.ndarray:
        return np.array([TIGHT_WEIGHT, 1 - TIGHT_WEIGHT])

    @cached_property
    def is_own(self) -> np.ndarray:
        """(classes,) whether labels have given each a mean here."""
        return np.isin(np.arange(len(self.spaces[0].centres)), self.site.own.places)

    def points(self, inputs: Tensor) -> list[Tensor]:
        return [inputs, inputs]

    def logits_from(self, distances: Sequence[Tensor]) -> Tensor:
        return self._logits(*(np.log(each + T_DEGREES_OF_FREEDOM) for each in distances))

    def judged(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        logits, scores = self._scored(inputs)
        winners = np.argmax(logits, axis=1, keepdims=True)
        excess = np.squeeze(np.take_along_axis(scores, winners, axis=1), axis=1)
        return logits, np.exp(excess) * self._threshold

    def novelty(self, inputs: Tensor) -> Tensor:
        return in_chunks(lambda some: self.judged(some)[1], inputs)

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        logits, novelty = self.judged(inputs)
        lags = (logits.max(axis=1, keepdims=True) - logits) / self.inverse_temperature
        return novelty[:, None] * np.exp(lags)

    def nearness(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each record's class, and its ν + D_tight over that of the class's typical record.

        That is infinite if the class has no mean here.
        """
        distances = self.distances(inputs)
        winners = self.logits_from(distances).argmax(axis=1)
        tight = distances[0][np.arange(len(winners)), winners] + T_DEGREES_OF_FREEDOM
        ratios = tight / np.exp(self._typical[winners, 0])
        return winners, np.where(self.is_own[winners], ratios, np.inf)

    def _logits(self, tight: Tensor, broad: Tensor) -> Tensor:
        """From log(ν + D) under each covariance."""
        nearest_own = np.min(np.where(self.is_own, tight, np.inf), axis=1, keepdims=True)
        lags = (tight - nearest_own) * self.is_own.astype(np.float64)
        distances = tight * TIGHT_WEIGHT + broad * (1 - TIGHT_WEIGHT) + lags
        return distances * -self.inverse_temperature

    def _scored(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and each class's distance less its limit."""
        tight, broad = (np.log(each + T_DEGREES_OF_FREEDOM) for each in self.distances(inputs))
        weight = TIGHT_WEIGHT * self.is_own
        return self._logits(tight, broad), tight * weight + broad * (1 - weight) - self._limits

    @cached_property
    def _threshold(self) -> float:
        return self.parts[ScoreQuantiles].at(MATCHED_LEVEL)

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """log(ν + D) of the site's own records, the class of each, and how many it stands for."""
        seen = self.site.sightings
        sizes = [len(each.distances) for each in seen]
        logs = np.log(np.vstack([each.distances for each in seen]) + T_DEGREES_OF_FREEDOM)
        places = np.repeat([each.place for each in seen], sizes)
        weights = np.repeat([each.count / len(each.distances) for each in seen], sizes)
        return logs, places, weights

    @cached_property
    def _usual(self) -> np.ndarray:
        """(classes, 2) the mean of those. The site's counts as two records of every class."""
        logs, places, weights = self._held_out
        members = (places == np.arange(len(self.is_own))[:, None]) * weights
        overall = np.average(logs, axis=0, weights=weights)
        return (members @ logs + 2 * overall) / (members.sum(axis=1, keepdims=True) + 2)

    @cached_property
    def _typical(self) -> np.ndarray:
        """The same for a fresh record, from which a mean of few records lies further."""
        squared_distances = np.exp(self._usual) - T_DEGREES_OF_FREEDOM
        further = 1 + 1 / self.spaces[0].moments.counts[:, None]
        return np.log(squared_distances * further + T_DEGREES_OF_FREEDOM)

    @cached_property
    def _limits(self) -> np.ndarray:
        """(classes,) the distance that MATCHED_LEVEL of a class's later records stay below."""
        logs, places, weights = self._held_out
        width = len(self.offset.inputs)
        ratios = np.exp((logs - self._usual[places]) @ self.weights)
        observed = HeldOutScores(ratios, places, weights).quantiles(MATCHED_LEVEL).at(MATCHED_LEVEL)
        # Few records show no tail, and then that of normal records is the least to expect.
        deviation = np.sqrt(2 * width) / (width + T_DEGREES_OF_FREEDOM)
        normal = np.exp(NormalDist().inv_cdf(MATCHED_LEVEL) * deviation)
        margin = np.clip(observed, normal, WIDEST_MARGIN)
        margin *= DRIFT if SiteVariation in self.parts else 1
        own = self._typical @ self.weights + np.log(margin)

        # With fewer records than features, every fresh record lies further out than the width.
        usual = max(width, np.exp(np.average(logs[:, 1], weights=weights)) - T_DEGREES_OF_FREEDOM)
        elsewhere = max(ELSEWHERE_LIMIT * width, normal * (usual + T_DEGREES_OF_FREEDOM))
        return np.where(self.is_own, own, np.log(elsewhere))


def centres_at(site: Site, parts: Parts) -> Gaussians:
    """What judges records at this site, before any personalization.

    At a site like the federation's the fleet's model does, since it has seen far more records.
    Labels there refine its centres, or take the place of one that they show to be displaced.
    """
    fleet = parts[Gaussians]
    if not site.visits:
        return fleet
    space, own = fleet.spaces[0], site.own
    moved = displaced(space, own.places, own.counts, own.means, own.variances)
    shown = ~own.late & (own.counts >= FEWEST_RECORDS)
    if SiteVariation in parts or is_most(int(moved[shown].sum()), int(shown.sum())):
        return SiteCentres.of(site, parts)
    means, counts = space.moments.means.copy(), space.moments.counts.copy()
    counts[own.places] += own.counts * ~own.late
    shares = np.where(moved, 1, own.counts * ~own.late / counts[own.places])
    means[own.places] += shares[:, None] * (own.means - means[own.places])
    if moved.any():  # where that class lies in the other spaces is not known
        fleet = fleet.in_inputs_alone()
    return replace(fleet, spaces=(space.with_means(means, counts), *fleet.spaces[1:]))
