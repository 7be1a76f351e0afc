"""A site's layer over the fleet's model: tight where the site has evidence, and silent elsewhere.

With W the covariance within the federation's sites, B that between them, and S this site's own:

    the layer measures to each look under S, which starts from W
    the fleet measures to each centre plus the site's offset, under (W + S) / 2 + B + R

R is the scatter of this site's displacements. With ρ a record's squared distance to its nearest
look over what is typical of that look, and D squared distances in the fleet's metric, the layer
claims the record if

    (ν + D to that look) · √(max(ρ, 1) / reach)  <  ν + D to the fleet's nearest centre

A look that no label confirms has a reach of 1 or less. Until a label confirms one, the fleet judges
the other records as it would anywhere. So it does at a site like the federation's, where only a
look that lies off its centre has a say.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import (
    RUNNER_UP_EXPONENT,
    T_DEGREES_OF_FREEDOM,
    Gaussian,
    squared_distances,
    traced_squared_distances,
)
from latejoin_core.models.graph import Value
from latejoin_core.models.moments import Moments
from latejoin_core.models.parts import Parts
from latejoin_core.models.site import Site
from latejoin_core.models.site_variation import (
    SAMPLING_LIMIT,
    WITHIN_SHRINKAGE,
    SiteVariation,
    within_covariance,
)
from latejoin_core.models.symmetric import add_products, floored_diagonal

# Times a look's typical squared distance: where its claim is as good as the fleet's.
REACH, FAULT_REACH, UNDECIDED_REACH = 2.5, 4.0, 0.6
PRIOR_RECORDS = 40  # the least that W weighs in S. With more records here, it weighs as they do
SECOND_LOOK = 1.25  # times further the fleet's centre counts, once its class has a look here
# Where sites differ, a site also drifts: later records lie this many times further out than the
# pool's own held-out ones.
DRIFT = 2.0
FLEET_LIMIT = 2.5  # per feature, of the squared distance in the fleet's metric
OUT_OF_PLAY = 1e6
MATCHED_LEVEL = 0.95  # the quantile at which both layers' limits fall on the threshold


class Claims(NamedTuple):
    """Each of shape (records,)."""

    looks: np.ndarray  # the nearest
    ratios: np.ndarray  # ρ
    leads: np.ndarray  # the log of the right side over the left: positive where the layer claims


@dataclass(frozen=True)
class AcrossSites(Gaussian):
    """The fleet's classes at a site that differs. A record between two of them is stranger."""

    scale: float = 1.0

    def novelty(self, points: np.ndarray) -> np.ndarray:
        rising = np.sort(self.distances(points))[:, :2] + T_DEGREES_OF_FREEDOM
        return self.scale * rising[:, 0] * (rising[:, 0] / rising[:, -1]) ** RUNNER_UP_EXPONENT

    def traced_novelty(self, points: Value) -> Value:
        distances = self.traced_distances(points @ self.whitening.matrix, self.centres)
        distances += T_DEGREES_OF_FREEDOM
        least, nearest = distances.then("ReduceMin", axes=[1]), distances.least_places()
        if len(self.centres) > 1:
            others = nearest.then("Equal", np.arange(len(self.centres))).where(np.inf, distances)
            least *= (least / others.then("ReduceMin", axes=[1])).then("Pow", RUNNER_UP_EXPONENT)
        return least * self.scale


def tight_space(site: Site, fleet: Parts) -> Gaussian:
    """The looks, under S."""
    residuals, own = site.residuals
    shared = fleet[Gaussians].spaces[0].degrees_of_freedom
    weight = min(shared, max(int(site.looks.counts.sum()), PRIOR_RECORDS))
    scatter = add_products(weight * within_covariance(fleet), residuals)
    moments = Moments(site.looks.counts, site.looks.means, scatter, weight + own)
    return Gaussian.shrunk(moments, WITHIN_SHRINKAGE)


@dataclass(frozen=True, eq=False)
class Layer:
    """It follows from the site and the fleet's parts, and so is never stored."""

    site: Site
    parts: Parts
    healthy: int | None = None  # the place of that class

    @cached_property
    def tight(self) -> Gaussian:
        return tight_space(self.site, self.parts)

    @cached_property
    def _held_out(self) -> HeldOutScores:
        """The squared distances of each look's own records. Their `classes` are the looks."""
        looks, seen = self.site.looks, self.site.sightings
        sizes = [len(each.distances) for each in seen]
        own = np.repeat(np.searchsorted(looks.numbers, [each.look for each in seen]), sizes)
        weights = np.repeat([each.count / len(each.distances) for each in seen], sizes)
        return HeldOutScores(np.concatenate([each.distances for each in seen]), own, weights)

    @cached_property
    def _spread(self) -> np.ndarray:
        """(looks,) the geometric mean of those."""
        own, weights = self._held_out.classes, self._held_out.weights
        sums = np.bincount(own, weights * np.log(self._held_out.scores))
        totals = np.bincount(own, weights)
        usual = sums.sum() / totals.sum()  # it weighs two records, which steadies a small look
        return np.exp((sums + 2 * usual) / (totals + 2))

    @cached_property
    def _typical(self) -> np.ndarray:
        """(looks,) the squared distance of a fresh record, since the look's mean is unsure too."""
        return self._spread * (1 + 1 / self.site.looks.counts)

    @cached_property
    def _displaced(self) -> np.ndarray:
        """Whether each look lies further from its class's centre than sampling explains."""
        space, looks = self.parts[Gaussians].spaces[0], self.site.looks
        places = np.minimum(looks.classes, len(space.centres) - 1)
        moves = (looks.means - space.moments.means[places]) @ self.tight.whitening
        sampling = 1 / looks.counts + 1 / space.moments.counts[places]
        # With many records any trifle is significant, so a record's own scatter is the least.
        # A mean is as unsure as the records' mean square says, which heavy tails put above typical.
        seen = self.site.sightings
        square = np.average([s.distances.mean() for s in seen], weights=[s.count for s in seen])
        limit = np.maximum(self._typical, square) * np.maximum(SAMPLING_LIMIT * sampling, 1 / 4)
        return ~looks.founding & (np.square(moves).sum(axis=1) > limit)

    @cached_property
    def differs(self) -> bool:
        """Whether the federation's sites do, or most of this one's known records are displaced."""
        counts = self.site.looks.counts * ~self.site.looks.founding
        return SiteVariation in self.parts or 2 * counts[self._displaced].sum() > counts.sum()

    @cached_property
    def speaking(self) -> np.ndarray:
        """The looks that have a say."""
        return np.flatnonzero(self._displaced | self.differs)

    @cached_property
    def offset(self) -> np.ndarray:
        centres = self.parts[Gaussians].spaces[0].moments.means
        return self.site.offset(centres) if self.differs else np.zeros(centres.shape[1])

    @cached_property
    def fleet(self) -> Gaussians:
        """What judges the records that no look claims. Only a label moves it."""
        return self._moved if self.site.looks.confirmed.any() else self.parts[Gaussians]

    @cached_property
    def _moved(self) -> Gaussians:
        """The classes that the fleet knows, as they may lie here."""
        centres, variation = self.parts[Gaussians], self.parts.get(SiteVariation)
        if not self.differs:
            return centres
        shared, within = centres.spaces[0].moments, within_covariance(self.parts)
        covariance = (within + self.tight.moments.covariance) / 2
        ridge = WITHIN_SHRINKAGE * floored_diagonal(covariance)
        covariance += variation.between if variation else 0
        moves = self.site.displacements(shared.means) - self.offset
        add_products(covariance, np.vstack([self.offset, moves / np.sqrt(max(len(moves), 1))]))
        looks, looked = self.site.looks, np.ones(len(shared.counts))
        for place in looks.classes[~looks.guessed & (looks.classes < len(looked))]:
            # A fault must not pass for the way that healthy looks at other plants.
            looked[place] = OUT_OF_PLAY if variation and place == self.healthy else SECOND_LOOK
        # With fewer records than features, every fresh record lies far out.
        record = max(len(within), float(np.median(self._spread)))
        space = AcrossSites(
            Moments(shared.counts, shared.means + self.offset, covariance, 1),
            ridge,
            np.zeros((len(ridge), 0)),
            1 / looked,
            self._threshold / (T_DEGREES_OF_FREEDOM + FLEET_LIMIT * record),
        )
        return Gaussians((space,), None, centres.sites, centres.inverse_temperature)

    @property
    def _threshold(self) -> float:
        return self.parts[ScoreQuantiles].at(MATCHED_LEVEL)

    @cached_property
    def _limits(self) -> ScoreQuantiles:
        """Quantiles of ρ. The shape of the federation's scores stands in for a few records more."""
        shared = self.parts[HeldOutScores]
        weights = shared.weights * PRIOR_RECORDS / 4 / shared.weights.sum()
        typical = np.exp(np.average(np.log(shared.scores), weights=weights))
        prior = replace(shared, scores=shared.scores / typical, weights=weights)
        own = self._held_out.scaled(1 / self._spread[self._held_out.classes])
        ratios = HeldOutScores.joined([own, prior])
        return ratios.scaled(DRIFT if SiteVariation in self.parts else 1).quantiles(MATCHED_LEVEL)

    @cached_property
    def _scale(self) -> float:
        """From ρ to the fleet's units of novelty."""
        return self._threshold / self._limits.at(MATCHED_LEVEL)

    def novelty_at(self, level: float) -> float:
        """What that share of a look's later records stay below."""
        return self._scale * self._limits.at(level)

    @cached_property
    def owners(self) -> np.ndarray:
        """The class of each of the fleet's centres, and then of each look that speaks."""
        known = len(self.fleet.spaces[0].centres)
        return np.append(np.arange(known), self.site.looks.classes[self.speaking])

    @cached_property
    def _columns(self) -> np.ndarray:
        """(classes, most of one class) places among `owners`, padded with repeats."""
        places = [np.flatnonzero(self.owners == place) for place in np.unique(self.owners)]
        return np.array([np.resize(own, max(map(len, places))) for own in places])

    def by_class(self, logits: np.ndarray) -> np.ndarray:
        """From a column for each of `owners`."""
        return logits[:, self._columns].max(axis=2)

    def traced_by_class(self, logits: Value) -> Value:
        return logits.then("Gather", self._columns, axis=1).then("ReduceMax", axes=[2], keepdims=0)

    @cached_property
    def all_centres(self) -> Gaussian:
        """One for each of `owners`, under S."""
        shared, own = self.fleet.spaces[0].moments, self.tight.moments.keeping(self.speaking)
        counts = np.append(shared.counts, own.counts)
        return self.tight.with_means(np.vstack([shared.means, own.means]), counts)

    @cached_property
    def _looks_in_fleet(self) -> np.ndarray:
        return self.site.looks.means[self.speaking] @ self._moved.spaces[0].whitening

    @cached_property
    def _reach(self) -> np.ndarray:
        """The healthy class's is shorter, since a fault that it claims raises no alarm."""
        looks = self.site.looks
        confirmed = np.where(looks.classes == self.healthy, REACH, FAULT_REACH)
        guessed = np.where(looks.undecided, UNDECIDED_REACH, 1.0)
        return np.where(looks.confirmed, confirmed, guessed)[self.speaking]

    def _claims(self, inputs: np.ndarray) -> tuple[Claims, np.ndarray]:
        """Also the log of ν + the squared distance to each look that speaks."""
        space, rows = self._moved.spaces[0], np.arange(len(inputs))
        near = squared_distances(inputs @ self.tight.whitening, self.tight.centres[self.speaking])
        best, points = near.argmin(axis=1), inputs @ space.whitening
        ratios = near[rows, best] / self._typical[self.speaking][best]
        look = squared_distances(points, self._looks_in_fleet)[rows, best]
        centre = (squared_distances(points, space.centres) * space.predictive_factor).min(axis=1)
        leads = np.log((T_DEGREES_OF_FREEDOM + centre) / (T_DEGREES_OF_FREEDOM + look))
        leads -= np.log(np.maximum(ratios, 1) / self._reach[best]) / 2
        return Claims(self.speaking[best], ratios, leads), np.log(T_DEGREES_OF_FREEDOM + near)

    def ratios(self, inputs: np.ndarray) -> np.ndarray:
        """(records, looks) ρ to every look."""
        return squared_distances(inputs @ self.tight.whitening, self.tight.centres) / self._typical

    def claims(self, inputs: np.ndarray) -> Claims:
        return self._claims(inputs)[0]

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return self._logits(inputs, *self._claims(inputs))

    def _logits(self, inputs: np.ndarray, claims: Claims, logs: np.ndarray) -> np.ndarray:
        shared = self.fleet.logits(inputs)
        behind = logs - logs.min(axis=1, keepdims=True) - claims.leads[:, None]
        own = shared.max(axis=1, keepdims=True) - self.fleet.inverse_temperature * behind
        return self.by_class(np.hstack([shared, own]))

    def judged(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The logits, novelty by the layer that speaks, and whether a label stands behind it.

        A fleet that no label has moved finds all of a far site strange, so any look may vouch.
        """
        claims, logs = self._claims(inputs)
        looks, ratios, leads = claims
        own, shared = self._scale * ratios, self.fleet.novelty(inputs)
        knows = leads > 0 if self.site.looks.confirmed.any() else (leads > 0) | (own < shared)
        novelty = np.where(knows & ~self.site.looks.undecided[looks], own, shared)
        vouched = np.where(leads > 0, self.site.looks.confirmed[looks], not self.differs)
        return self._logits(inputs, claims, logs), novelty, vouched

    def _traced_claims(self, inputs: Value) -> tuple[Value, Value, Value, Value]:
        """The nearest look, ρ and the lead, each (records, 1), and the logs."""
        space, looks = self._moved.spaces[0], self.tight.centres[self.speaking]
        near = traced_squared_distances(inputs @ self.tight.whitening.matrix, looks)
        best, points = near.least_places(), inputs @ space.whitening.matrix
        ratios = (near / self._typical[self.speaking]).then("GatherElements", best, axis=1)
        look = traced_squared_distances(points, self._looks_in_fleet)
        look = look.then("GatherElements", best, axis=1) + T_DEGREES_OF_FREEDOM
        centre = space.traced_distances(points, space.centres).then("ReduceMin", axes=[1])
        leads = ((centre + T_DEGREES_OF_FREEDOM) / look).then("Log")
        leads -= (ratios.then("Max", 1.0) / best.indexing(self._reach)).then("Log") / 2.0
        return best, ratios, leads, (near + T_DEGREES_OF_FREEDOM).then("Log")

    def traced_logits(self, inputs: Value) -> Value:
        (*_, leads, logs), shared = self._traced_claims(inputs), self.fleet.traced_logits(inputs)
        behind = logs - logs.then("ReduceMin", axes=[1]) - leads
        own = shared.then("ReduceMax", axes=[1]) - behind * self.fleet.inverse_temperature
        return self.traced_by_class(shared.then("Concat", own, axis=1))

    def traced_screened(self, inputs: Value) -> tuple[Value, Value]:
        """As doubles, (records, 1)."""
        best, ratios, leads, _ = self._traced_claims(inputs)
        claimed, confirmed = leads.then("Greater", 0.0), self.site.looks.confirmed[self.speaking]
        undecided = best.indexing(self.site.looks.undecided[self.speaking].astype(np.float64))
        own, shared, knows = ratios * self._scale, self.fleet.traced_novelty(inputs), claimed
        if not self.site.looks.confirmed.any():
            knows = claimed.then("Or", own.then("Less", shared))
        return (
            knows.then("And", undecided.then("Less", 1.0)).where(own, shared),
            claimed.where(best.indexing(confirmed.astype(np.float64)), float(not self.differs)),
        )
