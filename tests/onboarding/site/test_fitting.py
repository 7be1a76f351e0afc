import numpy as np
import pytest

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import class_moments
from onboarding.site.fitting import STRETCHES, Shown, _held_out

ROWS = np.arange(60)


def space_of(inputs, looks, count, ridge):
    return Gaussian(class_moments(inputs, looks, count), ridge, np.zeros((len(ridge), 0)))


@pytest.mark.parametrize(
    ("recordings", "stretches"),
    [(ROWS, np.append(ROWS[:40] // 8, ROWS[:20] // 4)), (ROWS % 10, ROWS % 10 // 2)],
    ids=["neighbouring rows", "the windows of ten recordings"],
)
def test_held_out_distances_are_those_of_a_refit_without_the_stretch(recordings, stretches):
    random, ridge, looks = np.random.default_rng(0), np.full(6, 5.0), ROWS // 40
    assert stretches.max() + 1 == STRETCHES
    inputs = random.normal(size=(60, 6)) @ random.normal(size=(6, 6)) + 9 * looks[:, None]
    records = Shown(inputs, looks, ROWS >= 0, recordings, ROWS < 0)

    found = _held_out(space_of(inputs, looks, 2, ridge), records, looks)

    for out in (stretches == stretch for stretch in range(STRETCHES)):
        refit = space_of(inputs[~out], looks[~out], 2, ridge)
        expected = refit.distances(inputs[out])[np.arange(out.sum()), looks[out]]
        np.testing.assert_allclose(found[out], expected, rtol=0.01)


def test_the_only_record_of_a_look_has_no_distance():
    inputs, rows = np.random.default_rng(0).normal(size=(11, 3)), np.arange(11)
    looks = rows // 10
    records = Shown(inputs, looks, rows >= 0, rows, rows < 0)
    found = _held_out(space_of(inputs, looks, 2, np.ones(3)), records, looks)
    assert np.isnan(found).tolist() == [False] * 10 + [True]
