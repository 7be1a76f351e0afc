import numpy as np
import pytest

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import class_moments
from onboarding.site.fitting import FOLDS, held_out

ROWS = np.arange(60)


def space_of(inputs, classes, count, ridge):
    return Gaussian(class_moments(inputs, classes, count), ridge, np.zeros((len(ridge), 0)))


@pytest.mark.parametrize(
    ("recordings", "stretches"),
    [(ROWS, np.append(ROWS[:40] // 8, ROWS[:20] // 4)), (ROWS % 10, ROWS % 10 // 2)],
    ids=["neighbouring rows", "the windows of ten recordings"],
)
def test_held_out_distances_are_those_of_a_refit_without_the_stretch(recordings, stretches):
    random, ridge, classes = np.random.default_rng(0), np.full(6, 5.0), ROWS // 40
    assert stretches.max() + 1 == FOLDS
    inputs = random.normal(size=(60, 6)) @ random.normal(size=(6, 6)) + 9 * classes[:, None]

    found = held_out(space_of(inputs, classes, 2, ridge), inputs, classes, recordings)

    for out in (stretches == stretch for stretch in range(FOLDS)):
        refit = space_of(inputs[~out], classes[~out], 2, ridge)
        expected = refit.distances(inputs[out])[np.arange(out.sum()), classes[out]]
        np.testing.assert_allclose(found[out], expected, rtol=0.01)


def test_the_only_record_of_a_class_has_no_distance():
    inputs, rows = np.random.default_rng(0).normal(size=(11, 3)), np.arange(11)
    classes = rows // 10
    found = held_out(space_of(inputs, classes, 2, np.ones(3)), inputs, classes, rows)
    assert np.isnan(found).tolist() == [False] * 10 + [True]
