"""The closed forms of the adaptive model, against refitting and textbook formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.gaussian import Gaussian, common_factors
from latejoin_core.models.leave_one_out import LeftOut, held_out_novelty
from latejoin_core.models.moments import class_moments, extend_moments, pool_moments
from latejoin_core.models.network import softmax
from latejoin_core.models.tuning import (
    INVERSE_TEMPERATURES,
    best_inverse_temperature,
    best_shrinkage,
    shrinkage_losses,
    temperature_losses,
)


def records(count, width, classes=4, seed=0):
    random, labels = np.random.default_rng(seed), np.arange(count) % classes
    mixed = random.normal(size=(count, 2)) @ random.normal(size=(2, width))
    centres = 2 * random.normal(size=(classes, width))
    return centres[labels] + mixed + random.normal(size=(count, width)), labels


def assert_same(first, second):
    np.testing.assert_array_equal(first.counts, second.counts)
    np.testing.assert_allclose(first.means, second.means, atol=1e-10)
    np.testing.assert_allclose(first.scatter, second.scatter, atol=1e-9)
    assert first.degrees_of_freedom == second.degrees_of_freedom


def test_scatter_is_the_sum_of_the_class_covariances():
    points, labels = records(40, 5)
    expected = sum(9 * np.cov(points[labels == label].T) for label in range(4))
    np.testing.assert_allclose(class_moments(points, labels, 4).scatter, expected)


def test_pooling_sites_equals_pooling_records_when_a_site_lacks_a_class():
    points, labels = records(60, 5)
    first = (np.arange(60) < 25) & (labels != 2)
    sites = [class_moments(points[rows], labels[rows], 4) for rows in (first, ~first)]
    assert_same(pool_moments(sites), class_moments(points, labels, 4))


def test_merging_equals_relabelling():
    points, labels = records(43, 5)
    merged = class_moments(points, labels, 4).merging(3, 1).keeping(np.arange(3))
    assert_same(merged, class_moments(points, np.where(labels == 3, 1, labels), 3))


def test_extending_adds_new_classes_and_leaves_old_means():
    points, labels = records(40, 5)
    old = labels < 3
    known = class_moments(points[old], labels[old], 3)
    assert_same(
        extend_moments(known, class_moments(points[~old], labels[~old], 4)),
        class_moments(points, labels, 4),
    )
    np.testing.assert_array_equal(
        extend_moments(known, class_moments(points + 1, labels, 4)).means[:3], known.means
    )


def test_distances_are_mahalanobis_distances_widened_for_the_centre():
    points, labels = records(40, 6)
    gaussian = Gaussian.shrunk(class_moments(points, labels, 4), 0.1)
    precision = np.linalg.inv((gaussian.moments.scatter + np.diag(gaussian.ridge)) / 36)
    expected = [mahalanobis(points[0], mean, precision) ** 2 for mean in gaussian.moments.means]
    np.testing.assert_allclose(gaussian.distances(points)[0], np.array(expected) * 10 / 11)


@pytest.mark.parametrize(
    "width", [2, 6, 60], ids=["fewer than classes", "few", "more than records"]
)
def test_leaving_one_out_equals_refitting_without_it(width):
    points, labels = records(23, width)
    gaussian = Gaussian.shrunk(class_moments(points, labels, 4), 0.01).screening()
    distances = LeftOut.of(gaussian, points, labels).distances
    novelty = held_out_novelty(gaussian, points, labels)
    for row in range(len(points)):
        rest = class_moments(np.delete(points, row, axis=0), np.delete(labels, row), 4)
        refitted = replace(
            gaussian, moments=replace(rest, degrees_of_freedom=gaussian.degrees_of_freedom)
        )
        np.testing.assert_allclose(distances[row], refitted.distances(points[[row]])[0], rtol=1e-7)
        np.testing.assert_allclose(novelty[row], refitted.novelty(points[[row]])[0], rtol=1e-7)


def test_records_outside_the_moments_are_scored_as_they_are():
    points, labels = records(60, 8)
    gaussian = Gaussian.shrunk(class_moments(points[:40], labels[:40], 4)).screening()
    scores = held_out_novelty(gaussian, points[40:], labels[40:], in_mean=False, in_scatter=False)
    np.testing.assert_allclose(scores, gaussian.novelty(points[40:]))


def test_only_real_factors_are_kept():
    points, labels = records(100, 200)
    noise = np.random.default_rng(1).normal(size=points.shape)
    assert common_factors(class_moments(points, labels, 4)).shape == (200, 2)
    assert common_factors(class_moments(noise, labels, 4)).shape[1] == 0


def test_independent_features_are_shrunk_hard_and_dependent_ones_barely():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    shift = 0.5 * random.normal(size=(3, 50))[labels]
    noise = random.normal(size=(60, 50))
    shared = 30 * random.normal(size=(60, 5)) @ random.normal(size=(5, 50))
    chosen = [
        best_shrinkage(shrinkage_losses(class_moments(points, labels, 3), points, labels, True))
        for points in (shift + noise, shift + noise + shared)
    ]
    assert chosen[0] >= 0.3 and chosen[1] <= 0.008


def test_the_sharpness_that_drew_the_labels_is_recovered():
    random, true = np.random.default_rng(0), INVERSE_TEMPERATURES[16]
    log_distances = 0.3 * random.normal(size=(5000, 3))
    labels = (softmax(-true * log_distances).cumsum(axis=1) < random.random((5000, 1))).sum(axis=1)
    assert best_inverse_temperature(temperature_losses(log_distances, labels)) == pytest.approx(
        true, rel=0.2
    )


def test_few_scores_give_the_conformal_quantile():
    scores = np.random.default_rng(0).random(39) + 1
    threshold = HeldOutScores.of(scores, np.arange(39) % 3).quantiles(0.95).at(0.95)
    assert threshold == pytest.approx(np.sort(scores)[37])  # the 38th of 39 passes 38 / 40


def test_many_scores_are_thinned_and_keep_their_quantiles():
    scores = np.random.default_rng(0).lognormal(size=60_000)
    held_out = HeldOutScores.of(scores, np.arange(60_000) % 3)
    assert len(held_out.scores) < 300 and held_out.weights.sum() == 60_000
    for level in (0.5, 0.95, 0.999):
        passed = np.mean(scores <= held_out.quantiles(level).at(level))
        assert 1 - passed == pytest.approx(1 - level, rel=0.1)
