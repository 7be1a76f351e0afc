import numpy as np
import pytest

from latejoin_core.models.gaussian import Gaussian, mean_log_distances
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import class_moments
from latejoin_core.models.symmetric import BLOCK
from latejoin_core.models.tuning import (
    DENSITY_WEIGHT,
    SHRINKAGES,
    shrinkage_losses,
    temperature_losses,
)
from latejoin_core.models.whitening import Whitening


@pytest.mark.parametrize("width", [1, 9, BLOCK, 2 * BLOCK + 37])
def test_it_acts_as_the_inverse_of_the_cholesky_factor(width):
    random = np.random.default_rng(0)
    rows, points = random.normal(size=(2, 40, width))
    scatter, ridge = rows.T @ rows, random.uniform(0.1, 1, width)
    lower = np.linalg.cholesky((scatter + np.diag(ridge)) / 40)
    plain, whitening = np.linalg.inv(lower).T, Whitening.of(scatter, ridge, 40)
    assert np.allclose(whitening.matrix, plain)
    assert np.allclose(points @ whitening, points @ plain)
    assert np.allclose(points[0] @ whitening, points[0] @ plain)
    assert (points[:0] @ whitening).shape == (0, width)
    assert np.allclose(whitening @ points.T, plain @ points.T)
    assert np.allclose(whitening.restore(points), points @ lower.T)
    assert whitening.trace(scatter) == pytest.approx(np.trace(plain.T @ scatter @ plain))


def test_it_refuses_a_negative_variance_that_only_two_blocks_together_show():
    matrix = np.eye(BLOCK + 2)
    matrix[0, -1] = matrix[-1, 0] = 1.01
    with pytest.raises(np.linalg.LinAlgError):
        Whitening.of(matrix)


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("width", [10, 300])
def test_one_spectrum_gives_the_losses_of_a_factorization_for_each_shrinkage(width, counted):
    random, labels = np.random.default_rng(1), np.arange(60) % 3
    fitted, fresh = (
        random.normal(size=(2, 60, width)) + 0.3 * random.normal(size=(3, width))[labels]
    )
    moments, points, plain = class_moments(fitted, labels, 3), fitted if counted else fresh, []
    for shrinkage in SHRINKAGES:
        space = Gaussian.shrunk(moments, shrinkage)
        held = LeftOut.of(space, points, labels, counted, counted)
        logs = mean_log_distances([held.distances])
        volume = np.linalg.slogdet(space.covariance / (space.ridge / shrinkage))[1]
        density = logs[np.arange(60), labels] + (volume + np.log(held.determinant_ratio)) / width
        plain.append(temperature_losses(logs, labels) + DENSITY_WEIGHT * density.sum() / 2)
    assert np.allclose(shrinkage_losses(moments, points, labels, counted), plain, rtol=1e-8)
