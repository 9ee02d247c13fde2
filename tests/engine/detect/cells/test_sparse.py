import numpy as np
import pytest

from app.engine.detect.cells.sparse import CellIndex, Entries, Products, Ragged


def holed(seed, share):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=random.integers(1, [12, 200])).round(1)
    return np.where(random.random(matrix.shape) < share, matrix, np.nan)


each_matrix = pytest.mark.parametrize(
    "matrix", [holed(seed, share) for seed in range(4) for share in (0, 0.02, 0.5, 1)]
)


@each_matrix
def test_quantiles_of_unequal_lists_are_numpys(matrix):
    lists, shares = [line[~np.isnan(line)] for line in matrix], [0, 0.02, 0.5, 0.77, 1]
    expected = [np.quantile(own, shares) if len(own) else [np.nan] * 5 for own in lists]
    np.testing.assert_array_equal(Ragged.of(lists).sorted().quantile(shares).T, expected)


@each_matrix
def test_a_cell_is_found_where_a_matrix_has_it(matrix):
    filled = np.pad(~np.isnan(matrix), [(1, 1), (0, 0)])
    index = CellIndex(*np.nonzero(~np.isnan(matrix)), matrix.shape)
    column, row = np.indices(filled.shape)
    before = filled.cumsum().reshape(filled.shape) - filled
    np.testing.assert_array_equal(index.before(column - 1, row), before)
    np.testing.assert_array_equal(index.find(column - 1, row), np.where(filled, before, -1))


@each_matrix
def test_products_count_a_blank_as_zero(matrix):
    part = Entries(*np.nonzero(~np.isnan(matrix)), matrix[~np.isnan(matrix)])
    products = Products([part, part], [len(matrix)] * 2, matrix.shape[1])
    whole = np.nan_to_num(np.vstack([matrix, matrix]))
    found = [products[line] for line in range(len(whole))]
    np.testing.assert_allclose(found, whole @ whole.T, atol=1e-9)
