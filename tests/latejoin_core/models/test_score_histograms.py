import numpy as np
import pytest

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.score_histograms import held_out_scores, score_histograms


@pytest.mark.parametrize(("records", "tolerance"), [(30, 0.044), (30_000, 0.005)])
def test_summed_histograms_give_the_quantiles_of_the_pooled_scores(records, tolerance):
    scores, labels = np.random.default_rng(0).lognormal(3, 0.3, records), np.arange(records) % 2 * 2
    summed = sum(score_histograms(scores[site::3], labels[site::3], 3) for site in range(3))
    found, exact = held_out_scores(summed), HeldOutScores.of(scores, labels)
    np.testing.assert_array_equal(found.classes, exact.classes)
    np.testing.assert_array_equal(found.weights, exact.weights)
    np.testing.assert_allclose(found.scores, exact.scores, rtol=0.044)
    ours, theirs = (each.quantiles(0.95).at(0.95) for each in (found, exact))
    assert ours == pytest.approx(theirs, rel=tolerance)


def test_scores_beyond_the_bins_are_still_counted():
    counts = score_histograms(np.array([0, 1e38], np.float32), np.array([0, 0]), 1)
    assert (counts[0, 0], counts[0, -1], counts.sum()) == (1, 1, 2)
