"""Adding up what the sites sent. Arrays in, arrays out."""

from collections.abc import Sequence

import numpy as np

from latejoin_core.models.calibration import ScoreQuantiles
from latejoin_core.models.network import Network
from latejoin_core.models.scaling import FeatureStatistics


def federated_average(networks: Sequence[Network], records: Sequence[int] | np.ndarray) -> Network:
    """FedAvg: the mean of the parameters, weighted by each site's record count."""
    shares = np.asarray(records) / np.sum(records)
    total = np.zeros_like(networks[0].parameters)
    for network, share in zip(networks, shares.astype(np.float32), strict=True):
        total += share * network.parameters
    return Network(networks[0].widths, total)


def average_experts(
    current: Sequence[Network], updates: Sequence[Sequence[Network]], counts: np.ndarray
) -> tuple[Network, ...]:
    """Average each expert over the sites that hold its class; keep it as it is if none does.

    `counts` is (sites, classes). Each site's updates are for its own classes, in order.
    """
    places = np.cumsum(counts > 0, axis=1) - 1
    averaged = list(current)
    for label in np.flatnonzero(counts.any(axis=0)):
        holders = np.flatnonzero(counts[:, label])
        trained = [updates[site][places[site, label]] for site in holders.tolist()]
        averaged[label] = federated_average(trained, counts[holders, label])
    return tuple(averaged)


def expert_scales(medians: Sequence[np.ndarray], counts: np.ndarray) -> np.ndarray:
    """Equation 2, left: s_c is the mean of the holders' median errors; NaN if there is none."""
    table = np.zeros(counts.shape)
    table[counts > 0] = np.concatenate(medians)
    holders = (counts > 0).sum(axis=0)
    return table.sum(axis=0) / np.where(holders, holders, np.nan)


def mean_quantiles(quantiles: Sequence[ScoreQuantiles]) -> ScoreQuantiles:
    """Equation 2, right: τ is the mean of the sites' quantiles, here at every level."""
    return ScoreQuantiles(quantiles[0].levels, np.mean([site.scores for site in quantiles], axis=0))


def far_features(sites: Sequence[FeatureStatistics]) -> np.ndarray:
    """Where a site's mean lies far from every other site's, (sites, features).

    Far is six of the pair's smaller deviation. It must also be most of the larger one, which a
    few wild records inflate faster than they move the mean.
    """
    means = np.stack([site.means for site in sites])
    deviations = np.sqrt([site.variances for site in sites])
    measured = np.stack([site.counts > 0 for site in sites])
    far = np.zeros(means.shape, dtype=bool)
    for site in range(len(sites)):
        others = measured & (np.arange(len(sites)) != site)[:, None]
        smaller, larger = (pick(deviations, deviations[site]) for pick in (np.minimum, np.maximum))
        allowed = np.maximum(6 * smaller, 0.75 * larger) + 1e-9 * np.abs(means)
        near = (np.abs(means - means[site]) <= allowed) & others
        far[site] = measured[site] & others.any(axis=0) & ~near.any(axis=0)
    return far
