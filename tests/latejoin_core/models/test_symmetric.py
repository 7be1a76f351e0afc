import numpy as np
import pytest

from latejoin_core.models.symmetric import (
    BLOCK,
    add_products,
    from_triangle,
    is_scatter,
    principal_axes,
    root_of,
    triangle,
)

WIDE = 2 * BLOCK + 37
SHAPES = [(5, 1), (40, 7), (3, 20), (60, WIDE), (2 * WIDE, WIDE)]


def residuals(records, width):
    random = np.random.default_rng(0)
    return random.normal(size=(records, width)) * np.exp(random.normal(size=width))


@pytest.mark.parametrize("shape", SHAPES)
def test_products_are_added_as_the_plain_formula_adds_them(shape):
    rows, start = residuals(*shape), np.eye(shape[1])
    found = add_products(start.copy(), rows, -0.5)
    assert np.allclose(found, start - 0.5 * rows.T @ rows, rtol=1e-12, atol=1e-10)
    assert np.array_equal(found, found.T)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_triangle_holds_the_whole_matrix(shape):
    rows = residuals(*shape)
    scatter = rows.T @ rows
    assert np.array_equal(triangle(scatter), scatter[np.triu_indices(shape[1])])
    assert np.array_equal(from_triangle(triangle(scatter), shape[1]), scatter)


@pytest.mark.parametrize("cell", [(0, 1), (WIDE - 1, 3), (BLOCK, WIDE - 1)])
def test_one_cell_spoils_a_scatter_but_its_rounding_does_not(cell):
    matrix = np.ones((WIDE, WIDE))
    matrix[cell] += 1e-13
    assert is_scatter(matrix)
    matrix[cell] += 0.01
    assert not is_scatter(matrix)


@pytest.mark.parametrize("size", [1.001, 1e3, 1e300])
def test_no_scatter_has_a_correlation_above_one(size):
    matrix = np.eye(WIDE)
    matrix[0, -1] = matrix[-1, 0] = size
    assert not is_scatter(matrix)
    assert not is_scatter(np.where(np.eye(WIDE), 1, size))


@pytest.mark.parametrize("seed", range(20))
def test_records_have_a_scatter_however_nearly_their_features_repeat(seed):
    random = np.random.default_rng(seed)
    records, width = random.integers(1, WIDE, 2)
    rates = np.geomspace(1, 10.0 ** -random.integers(12), records)
    smooth = np.cos(np.outer(np.arange(records), random.uniform(0, 3, width)))
    mixing = smooth if seed % 2 else random.normal(size=(records, width))
    rows = random.normal(size=(records, records)) * rates @ mixing
    rows = rows[:, random.integers(width, size=width)] * 10.0 ** random.uniform(-4, 4, width)
    assert is_scatter(rows.T @ rows)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_root_and_the_axes_have_the_rank_of_the_records(shape):
    rows = residuals(*shape)
    scatter, rank = rows.T @ rows, min(shape)
    root = root_of(scatter)
    assert np.array_equal(scatter, rows.T @ rows)
    assert root.shape == (rank, shape[1])
    assert np.allclose(root.T @ root, scatter)
    variances, axes = principal_axes(root)
    assert np.allclose(variances, np.linalg.eigvalsh(scatter)[-rank:])
    assert np.allclose(axes.T @ axes, np.eye(rank))
    assert np.allclose(axes * variances @ axes.T, scatter)


def test_constant_and_repeated_features_add_no_axis():
    rows = residuals(50, 3)
    rows = np.hstack([np.zeros((50, 1)), rows, rows])
    assert principal_axes(root_of(rows.T @ rows))[1].shape == (7, 3)
    assert principal_axes(root_of(np.zeros((4, 4))))[1].shape == (4, 0)
