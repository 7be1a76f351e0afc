"""Moving the class centres to a site, and calibrating the screen on that site's records."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian, mean_log_distances
from latejoin_core.models.leave_one_out import LeftOut, held_out_novelty
from latejoin_core.models.moments import Moments, class_means, scatter_about
from latejoin_core.models.network import chunks
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.tuning import best_inverse_temperature, temperature_losses, tried_rows
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.clustering import WITHIN_SHRINKAGE
from onboarding.discovery.outcome import Shift


def covariances(model: Predictor) -> tuple[np.ndarray, np.ndarray]:
    """Of a record about its class's mean at one site, and about its class's centre."""
    if variation := model.parts.get(SiteVariation):
        return variation.within, variation.within + variation.between
    pooled = model.parts[Gaussians].spaces[0].moments.covariance
    return pooled, pooled


def aligned_moments(
    shared: Gaussian,
    prior: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    shift: Shift,
    evenly: bool,
) -> Moments:
    """Centres for the known classes and the groups after them, under this site's covariance.

    A shared centre is worth 1 / (1/n + τ²) of the site's records, where τ² is the class's squared
    displacement for each feature beyond what sampling explains. So a class that has not moved
    pools its records, and one that has starts afresh. The covariance `prior` weighs as much as the
    site's own residuals, or as the federation's records if those are fewer. With `evenly`, no
    class is taken to have moved further than the median one.
    """
    known, before = len(shift.seen), shared.moments
    counts = np.bincount(labels, minlength=known)
    means = class_means(points, labels, len(counts))
    here, expected = np.maximum(counts[:known], 1), before.means + shift.offsets
    degrees_of_freedom = len(labels) - int(np.count_nonzero(counts))
    residuals = (points[rows] - means[labels[rows]] for rows in chunks(len(points)))
    record = sum(float(np.square(each @ shared.whitening).sum()) for each in residuals)
    record /= max(degrees_of_freedom, 1)
    squares = np.square((means[:known] - expected) @ shared.whitening).sum(axis=1) / (
        record or len(prior)
    )
    excess = squares - 1 / here
    if evenly:
        excess = np.minimum(excess, np.median(excess[shift.seen]))
    worth = np.floor(1 / np.maximum(excess, 1 / before.counts) + 1e-9).astype(np.int64)
    moved = expected + (means[:known] - expected) * (here / (here + worth))[:, None]
    means[:known] = np.where(shift.seen[:, None], moved, expected)
    counts[:known] = np.where(shift.seen, here + worth, before.counts)
    weight = max(min(len(labels), shared.degrees_of_freedom), 1)
    if len(labels) < 2 * len(counts):  # too few to show any scatter
        weight = shared.degrees_of_freedom
    if not evenly:
        # The records that a shared centre is worth scatter about the moved centre too. Without
        # them, leaving a record out can take more from the scatter than it holds.
        pulls = (expected - means[:known]) * np.sqrt(worth)[:, None]
        prior = prior + pulls.T @ pulls / weight
    scatter = weight * prior + scatter_about(means, points, labels)
    return Moments(counts, means, scatter, weight + degrees_of_freedom)


def aligned_space(
    model: Predictor, points: np.ndarray, labels: np.ndarray, shift: Shift, evenly: bool = False
) -> Gaussian:
    within, total = covariances(model)
    # A class that was not seen here may lie anywhere that another site's would.
    prior = within + np.mean(~shift.seen) * (total - within)
    moments = aligned_moments(
        model.parts[Gaussians].spaces[0], prior, points, labels, shift, evenly
    )
    return Gaussian.shrunk(moments, WITHIN_SHRINKAGE)


def aligned_centres(
    model: Predictor, inputs: np.ndarray, labels: np.ndarray, shift: Shift
) -> tuple[Gaussians, HeldOutScores]:
    """The classes of `model` as they lie at this site, then one for each further label.

    Only the inputs' space follows: what a representation learned of other sites does not carry.
    """
    centres, used = model.parts[Gaussians], np.flatnonzero(labels >= 0)
    space = aligned_space(model, inputs[used], labels[used], shift).screening()
    moments = space.moments
    in_mean = np.append(shift.seen, np.ones(len(moments.counts) - len(shift.seen), dtype=bool))
    used = used[moments.counts[labels[used]] > 1]
    if not len(used):
        return Gaussians((space,), None, centres.sites, centres.inverse_temperature), model.parts[
            HeldOutScores
        ]
    parts = (used[rows] for rows in chunks(len(used)))
    scores = [held_out_novelty(space, inputs[p], labels[p], in_mean[labels[p]]) for p in parts]
    tried = used[tried_rows(len(used), stream(model.settings.seed, "alignment"))]
    held = LeftOut.of(space, inputs[tried], labels[tried], in_mean[labels[tried]])
    losses = temperature_losses(mean_log_distances([held.distances]), labels[tried])
    # Groups that were found by their distances look cleaner than they are.
    inverse_temperature = min(best_inverse_temperature(losses), centres.inverse_temperature)
    aligned = Gaussians((space,), None, centres.sites, inverse_temperature)
    return aligned, HeldOutScores.of(np.concatenate(scores), labels[used])


def align(
    model: Predictor, grown: Predictor, inputs: np.ndarray, labels: np.ndarray, shift: Shift
) -> Predictor:
    """`grown` is `model`, or `model` with classes added for the labels past its own."""
    labels = np.where(labels < len(grown.classes), labels, -1)
    centres, held_out = aligned_centres(model, inputs, labels, shift)
    return replace(grown, parts=grown.parts.adding(centres)).calibrated(held_out)
