"""`scaling`: pool each feature's mean and deviation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from latejoin_core.models.scaling import FeatureStatistics, Scaler, pool_statistics
from latejoin_core.models.stuck import FEWEST_CONSTANT
from latejoin_core.names import listing
from latejoin_core.packing import check, check_shape
from latejoin_core.schema import VARIATION
from latejoin_core.session.messages import ScalingReply, class_counts
from strategies.state import SessionState
from strategies.summing import SummingStep, Totals

FAR_DEVIATIONS = 6  # of a pair of sites' smaller deviation: more than their classes would explain
FAR_SHARE = 0.75  # of the larger one, which a few wild records inflate faster than the mean
# One class hardly varies, and its level can differ tenfold between two machines.
LONE_CLASS_FACTOR = 100
# At the scale of one class, arcsinh would squeeze every later fault up against that class.
LONE_CLASS_WIDENING = 3


class ScalingStep(SummingStep[ScalingReply]):
    reply_type = ScalingReply

    def check(self, reply: ScalingReply) -> None:
        check_shape("means", reply.statistics.means, len(self.state.features))
        records = sum(reply.site.records.values())
        check(reply.statistics.counts.max() <= records, "it counts more cells than it has records")
        if self.state.recipe.exact_sums:
            counts = reply.addends(self.state.schema)["powers"][0]
            check((counts == reply.statistics.counts).all(), "its sums do not match its counts")

    def take(self, reply: ScalingReply) -> ScalingReply:
        super().take(reply)
        return reply

    def combine(self, replies: list[ScalingReply]) -> SessionState:
        state, statistics = self.state, [reply.statistics for reply in replies]
        counts = class_counts((reply.site for reply in replies), state.classes)
        for reply, far in zip(replies, far_features(statistics, counts), strict=True):
            if far.any():
                names = listing(state.features[index] for index in np.flatnonzero(far))
                self.roster.warn(
                    f"At {reply.site.name} the mean of {names} lies far from the other sites'. "
                    "Check that they use the same units."
                )
        for reply, stuck in zip(replies, stuck_features(statistics, counts), strict=True):
            if stuck.any():
                names = listing(state.features[index] for index in np.flatnonzero(stuck))
                self.roster.warn(
                    f"At {reply.site.name}, {names} never changes, though it does at every other "
                    "site. If the sensor is stuck, leave the column out with --ignore."
                )
        if state.recipe.exact_sums:
            return super().combine(replies)
        return self._scaled(pool_statistics(statistics))

    def finish(self, totals: Totals) -> SessionState:
        return self._scaled(FeatureStatistics.from_power_sums(totals["powers"]))

    def _scaled(self, pooled: FeatureStatistics) -> SessionState:
        state, squash = self.state, self.state.method.squash
        if squash and len(state.classes) == 1 and state.settings.scaling == "pooled":
            pooled = replace(pooled, variances=pooled.variances * LONE_CLASS_WIDENING**2)
        state = replace(state, scaler=Scaler.fitted(pooled, squash))
        if keeping := [n for n, site in self.roster.log.sites.items() if site.withholds_variation]:
            self.roster.warn(
                f"The variation between sites is withheld by {listing(keeping)}, so the bundle is "
                "less accurate at a late site that differs."
            )
            state = state.with_settings(withhold=sorted({*state.settings.withhold, VARIATION}))
        return state


def stuck_features(sites: Sequence[FeatureStatistics], counts: np.ndarray) -> np.ndarray:
    """Where one site alone has a constant, (sites, features). No site can see that by itself."""
    means = np.stack([site.means for site in sites])
    deviations = np.sqrt([site.variances for site in sites])
    constant = deviations <= 1e-12 * np.abs(means)
    # A flag or a rare count can be constant by chance, but then its value is near the others'.
    apart = np.abs(means - np.median(means, axis=0)) > deviations.max(axis=0)
    odd = (means != np.rint(means)) | (apart & (np.count_nonzero(counts, axis=1) > 1)[:, None])
    enough = np.stack([site.counts for site in sites]) >= FEWEST_CONSTANT
    return constant & odd & enough & (constant.sum(axis=0) == 1) & (len(sites) > 1)


def far_features(sites: Sequence[FeatureStatistics], counts: np.ndarray) -> np.ndarray:
    """Where a site's mean lies far from every other site's, (sites, features).

    `counts` is (sites, classes). What the sites' different classes could explain is not far.
    """
    mixes, lone = counts / counts.sum(axis=1, keepdims=True), np.count_nonzero(counts, axis=1) == 1
    means = np.stack([site.means for site in sites])
    deviations = np.sqrt([site.variances for site in sites])
    measured = np.stack([site.counts > 0 for site in sites])
    far = np.zeros(means.shape, dtype=bool)
    for site in range(len(sites)):
        others = measured & (np.arange(len(sites)) != site)[:, None]
        smaller, larger = (pick(deviations, deviations[site]) for pick in (np.minimum, np.maximum))
        common = np.minimum(mixes, mixes[site])
        by_mix = _pull(mixes, common) * deviations + _pull(mixes[site], common) * deviations[site]
        allowed = np.maximum(FAR_DEVIATIONS * smaller + by_mix, FAR_SHARE * larger)
        near = np.abs(means - means[site]) <= allowed + 1e-9 * np.abs(means)
        scaled = _dwarfs(means, means[site]) & _dwarfs(deviations, deviations[site])
        near |= (lone | lone[site])[:, None] & ~scaled
        far[site] = measured[site] & others.any(axis=0) & ~(near & others).any(axis=0)
    return far


def _pull(mix: np.ndarray, common: np.ndarray) -> np.ndarray:
    """How many deviations a site's other records can pull its mean from that of a common mix.

    If that mix makes up the share w of the site, it is √((1 − w) / w), by Cantelli's inequality.
    """
    fullest = (common / np.maximum(mix, 1e-9)).max(axis=1, keepdims=True)
    share = common.sum(axis=1, keepdims=True) / np.maximum(fullest, 1e-9)
    return np.sqrt(1 / share.clip(1e-9, 1) - 1)


def _dwarfs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    smaller, larger = (pick(abs(first), abs(second)) for pick in (np.minimum, np.maximum))
    return (larger > LONE_CLASS_FACTOR * smaller) & (smaller > 0)
