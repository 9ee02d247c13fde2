"""The shortcuts for wide tables give what the libraries give."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

from app.engine.detect.clusters.fences import Quartiles
from app.engine.detect.clusters.space import Projection, Space


@pytest.mark.parametrize("count", [5, 6, 7, 8, 101])
def test_quartiles_are_numpys_to_the_last_bit(count):
    values = np.random.default_rng(count).lognormal(size=(3, count))
    found = Quartiles.fit(values.ravel(), np.repeat([0, 1, 2], count), 3)
    expected = np.quantile(values, [0.25, 0.75], axis=1)
    assert np.array_equal([found.lower[:3], found.upper[:3]], expected)


@pytest.mark.parametrize("columns", [10, 600])
def test_the_projection_is_the_first_two_principal_components(columns):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(60, 3)) @ random.normal(size=(3, columns))
    space = Space.fit(matrix)
    points = space.locate(matrix)
    projection = Projection.fit(("",) * columns, space, points)
    peer = PCA(2, svd_solver="full").fit(points)
    assert np.allclose(projection.axes, peer.components_)
    assert np.allclose(projection.shares, peer.explained_variance_ratio_)
