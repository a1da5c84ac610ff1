"""Rows with gaps, in partitions."""

import dask.array as da
import numpy as np
import pytest
import quadrica as q
from numpy.testing import assert_allclose

from tests.support.datasets import make
from tests.support.gaps import knocked_out


def lazy(X):
    return da.from_array(X, ((0, 1, 499, 500), -1))


@pytest.mark.parametrize("weights", [None, np.arange(1000) % 3])
def test_em_is_as_in_memory(weights):
    X = knocked_out(make("normal", 1000, 4) + 1e6, 0.2)
    # One partition has nothing, and another lacks a whole column.
    X[0] = np.nan
    X[500:, 2] = np.nan
    here = q.GaussianCovariance(missing="model").fit(X, sample_weight=weights)
    there = q.GaussianCovariance(missing="model").fit(lazy(X), sample_weight=weights)
    assert (there.n_iter_, there.n_missing_) == (here.n_iter_, here.n_missing_)
    assert_allclose(there.mahalanobis(lazy(X)).compute(), here.mahalanobis(X), 1e-8, 1e-8)
    assert_allclose(there.score_samples(lazy(X)).compute(), here.score_samples(X), 1e-8)


def test_columns_in_separate_partitions_are_named():
    X = make("normal", 1000, 3)
    X[:500, 0] = np.nan
    X[500:, 2] = np.nan
    with pytest.raises(ValueError, match="column 0 and column 2 are never observed"):
        q.GaussianCovariance(missing="model").fit(lazy(X))


@pytest.mark.parametrize("kind", ["normal", "skewed"])
def test_the_detector_is_as_in_memory(kind):
    X = knocked_out(make(kind, 1000, 4), 0.15)
    X[:100] += 40
    here = q.OutlierDetector(missing="model").fit(X)
    there = q.OutlierDetector(missing="model").fit(lazy(X))
    for name in "pvalues_", "distances_", "groups_", "gaps_":
        assert_allclose(getattr(there, name).compute(), getattr(here, name))
    assert_allclose(there.predict(lazy(X)).compute(), here.predict(X))
