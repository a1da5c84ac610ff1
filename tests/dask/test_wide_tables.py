"""The regularized estimate and its outlier test, on a table in partitions."""

import dask.array as da
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.wide import shifted, wide_table


def test_a_wide_table_gives_the_answers_in_memory(tmp_path):
    X = shifted(wide_table("low rank", 30, 80), 3, 2)
    lazy = da.from_array(X, ((0, 1, 20, 0, 9), 80))
    here = q.OutlierDetector().fit(X)
    there = q.OutlierDetector().fit(lazy)
    for name in "pvalues_", "distances_", "outliers_", "support_", "groups_":
        assert_array_equal(getattr(there, name).compute(), getattr(here, name))
    assert_array_equal(there.estimator_.support_.compute(), here.estimator_.support_)
    assert_allclose(there.pvalues(lazy).compute(), here.pvalues(X))
    q.save(there, tmp_path / "model")
    assert q.load(tmp_path / "model").summary() == there.summary()


def test_a_long_table_is_sampled():
    X = shifted(wide_table("random walk", 50_000, 3), 50, 30)
    detector = q.OutlierDetector(q.RegularizedMCD()).fit(da.from_array(X, (9000, 3)))
    assert_array_equal(detector.outliers_.compute().nonzero()[0], range(50))
    assert detector.estimator_.support_.mean().compute() == pytest.approx(0.75, abs=0.01)
    assert_allclose(detector.estimator_.covariance_, q.RegularizedMCD().fit(X).covariance_, 0.05)
