"""Hotelling's T² chart."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.datasets import make
from tests.support.gaps import naive_squares

SAVED = Path(__file__).parent.parent / "saved" / "2"
X = make("correlated", 40, 4) + 7


def test_the_boiler_temperatures(reference_file):
    chart = q.HotellingChart().fit(pd.read_csv(reference_file("process/boiler.txt"), sep=r"\s+"))
    found = chart.t2_.max(), chart.limit_, chart.new_limit_
    assert_allclose(found, [17.575293, 16.572503, 58.250533], rtol=0, atol=1e-6)
    assert np.flatnonzero(chart.outliers_).tolist() == [8]
    assert chart.summary().split()[-2:] == ["8", "17.5753"]


def test_t2_is_the_distance_under_the_sample_covariance():
    chart = q.HotellingChart().fit(X)
    assert_allclose(chart.covariance_, np.cov(X.T))
    assert_allclose(chart.t2_, naive_squares(X, X.mean(axis=0), np.cov(X.T)))
    assert_allclose(chart.t2(X + 1), naive_squares(X + 1, X.mean(axis=0), np.cov(X.T)))


def test_both_phases_raise_false_alarms_at_the_rate_alpha():
    rng = np.random.default_rng(0)
    rates = []
    for _ in range(2000):
        chart = q.HotellingChart(0.1).fit(rng.standard_normal((10, 3)))
        new = chart.predict(rng.standard_normal((10, 3)))
        rates.append([chart.outliers_.mean(), np.mean(new < 0)])
    assert_allclose(np.mean(rates, axis=0), 0.1, atol=0.01)


def test_an_entry_of_explain_is_what_t2_would_lose_without_its_column():
    chart = q.HotellingChart().fit(X)
    new = X[:3] + np.outer([0, 1, 0], [0, 0, 5, 0])
    table = chart.explain(new)
    assert table.rows == [1]
    for j in range(4):
        without = q.HotellingChart().fit(np.delete(X, j, 1)).t2(np.delete(new, j, 1))
        assert table.values[0, j] ** 2 == pytest.approx(chart.t2(new)[1] - without[1], 1e-5)


def test_a_dependent_column_leaves_the_limits_and_is_still_watched():
    chart = q.HotellingChart().fit(np.column_stack([X, np.ones(40)]))
    assert chart.limit_ == q.HotellingChart().fit(X).limit_
    moved = [[*X[0], 2]]
    assert (chart.t2(moved), chart.explain(moved).values.argmax()) == (np.inf, 4)


@pytest.mark.parametrize(
    ("rows", "alpha", "message"),
    [
        (X[:5], 0.01, "4 columns needs at least 6 rows"),
        (X * 0, 0.01, "every column is constant"),
        (X, 1, "alpha must be between 0 and 1, got 1"),
        (X, np.nan, "alpha must be between"),
    ],
)
def test_refusals(rows, alpha, message):
    with pytest.raises(ValueError, match=message):
        q.HotellingChart(alpha).fit(rows)


@pytest.mark.parametrize("rows", [None, X, X[::-1] * 1.01])
def test_the_plot_has_the_rows_in_order_and_the_limit_of_their_phase(rows, ax):
    chart = q.HotellingChart().fit(X)
    is_new = rows is not None and rows is not X
    trace, limit = chart.plot(rows, ax=ax).lines
    assert_array_equal(trace.get_ydata(), chart.t2(rows) if is_new else chart.t2_)
    assert limit.get_ydata()[0] == (chart.new_limit_ if is_new else chart.limit_)


def test_a_saved_chart_still_opens():
    frame = pd.read_csv(SAVED / "monitored.csv")
    chart = q.load(SAVED / "hotelling-chart.quadrica")
    assert_allclose(chart.t2(frame[list("abc")]), frame.t2)
    assert_array_equal(chart.predict(frame[list("abc")]) < 0, frame.outlier)
    assert chart.summary()
