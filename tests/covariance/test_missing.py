"""The Gaussian estimate of rows with gaps."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.datasets import make
from tests.support.gaps import knocked_out, naive_em, naive_squares

SAVED = Path(__file__).parent.parent / "saved" / "2"


def rows(m=300, n=4, seed=0):
    mixing = np.eye(n) + np.random.default_rng(seed).uniform(0, 1 / np.sqrt(n), (n, n))
    return make("normal", m, n, seed) @ mixing + 3


def fit(X, weights=None, **options):
    return q.GaussianCovariance(missing="model", **options).fit(X, sample_weight=weights)


def assert_same(model, other, tolerance=1e-7):
    assert_allclose(model.location_, other.location_, tolerance, tolerance)
    assert_allclose(model.covariance_, other.covariance_, tolerance, tolerance)


@pytest.mark.parametrize(
    ("m", "n", "share"), [(30, 2, 0.3), (300, 4, 0.2), (5000, 3, 0.4), (400, 11, 0.1)]
)
def test_it_matches_the_textbook_algorithm(m, n, share):
    X = knocked_out(rows(m, n), share)
    model = fit(X)
    mean, covariance = naive_em(X)
    assert (model.converged_, model.n_missing_) == (True, np.isnan(X).sum())
    assert_allclose(model.location_, mean, atol=1e-7)
    assert_allclose(model.covariance_, covariance, atol=1e-7)
    assert_allclose(model.mahalanobis(X), naive_squares(X, mean, covariance), 1e-6, 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_of_the_weighted_likelihood_is_zero(seed):
    X = knocked_out(rows(200, 5, seed), 0.25, seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(X))
    model = fit(X, weights)
    by_mean = np.zeros(5)
    by_covariance = np.zeros((5, 5))
    for row, weight in zip(X - model.location_, weights / weights.sum(), strict=True):
        has = ~np.isnan(row)
        precision = np.linalg.inv(model.covariance_[has][:, has])
        pull = precision @ row[has]
        by_mean[has] += weight * pull
        by_covariance[np.ix_(has, has)] += weight * (np.outer(pull, pull) - precision)
    assert max(abs(by_mean).max(), abs(by_covariance).max()) < 1e-8


def test_gaps_that_depend_on_another_column_have_andersons_closed_form():
    X = rows(400, 2)
    X[X[:, 0] > 3.5, 1] = np.nan
    slope, intercept = np.polyfit(*X[X[:, 0] <= 3.5].T, 1)
    model = fit(X)
    assert model.location_[1] == pytest.approx(intercept + slope * X[:, 0].mean(), 1e-7)
    assert model.covariance_[0, 1] == pytest.approx(slope * X[:, 0].var(), 1e-7)


@pytest.mark.parametrize("kind", ["normal", "correlated"])
def test_densities_are_those_of_the_marginals(kind):
    whole = make(kind, 100, 6) * [1, 10, 0.1, 1, 5, 2]
    model = fit(whole)
    X = knocked_out(whole, 0.3)
    X[0] = np.nan
    expected = [0.0]
    for row, has in zip(X[1:], ~np.isnan(X[1:]), strict=True):
        law = stats.multivariate_normal(model.location_[has], model.covariance_[has][:, has])
        expected.append(law.logpdf(row[has]))
    assert_allclose(model.score_samples(X), expected, 1e-7)
    assert model.mahalanobis(X)[0] == 0


def test_complete_rows_give_the_same_bits_as_without_the_option():
    X = rows()
    plain = q.GaussianCovariance().fit(X)
    assert_array_equal(fit(X).covariance_, plain.covariance_)
    assert_array_equal(fit(X).mahalanobis(np.vstack([X, X * np.nan]))[:300], plain.mahalanobis(X))


def test_weights_are_copies():
    X = knocked_out(rows(), 0.2)
    weights = np.arange(300) % 4
    assert_same(fit(X, weights), fit(np.repeat(X, weights, axis=0)))


def test_a_row_with_nothing_observed_is_left_out():
    X = knocked_out(rows(), 0.1)
    padded = fit(np.vstack([X[:5] * np.nan, X]))
    assert_same(padded, fit(X), 1e-12)
    assert_allclose(padded.moments_.weights, 300)


@pytest.mark.parametrize(
    ("units", "origin"), [([1e-200, 1, 3e7, 1e250], 0), ([1, -1, 1, 1], [1e8, 0, -1e8, 5])]
)
def test_units_and_origin_do_not_matter(units, origin):
    X = knocked_out(rows(), 0.2)
    moved = X * units + origin
    assert_allclose(fit(moved).mahalanobis(moved), fit(X).mahalanobis(X), 1e-6, 1e-6)
    assert fit(moved).n_iter_ == fit(X).n_iter_


def test_threads_do_not_matter():
    X = knocked_out(rows(20_000, 14), 0.2)
    assert_array_equal(fit(X, n_jobs=1).mahalanobis(X), fit(X, n_jobs=3).mahalanobis(X))


@pytest.mark.parametrize("mixture", [[0, 0, 0, 0], [1, 0, 0, 0], [1, -2, 0, 0.5]])
def test_an_exact_relation_between_columns_gives_a_flat_estimate(mixture):
    whole = rows()
    X = knocked_out(np.column_stack([whole, whole @ mixture + 0.1]), 0.15)
    model = fit(X)
    squares = model.mahalanobis(X)
    assert (model.converged_, model.ellipsoid_.rank) == (True, 4)
    assert np.isfinite(squares).all()
    only_four = np.isnan(X[:, 4])
    expected = naive_squares(X[only_four], model.location_, model.covariance_)
    assert_allclose(squares[only_four], expected, 1e-6)
    assert model.mahalanobis([[3, 3, np.nan, 3, 99]]) == np.inf


def test_thin_rows_keep_their_rank():
    whole = rows()
    squeezed = np.column_stack([whole[:, :3], whole[:, 0] + 1e-5 * whole[:, 3]])
    X = knocked_out(squeezed, 0.1)
    model = fit(X)
    assert (model.converged_, model.ellipsoid_.rank) == (True, 4)
    assert model.mahalanobis(X).sum() == pytest.approx(np.isfinite(X).sum(), 1e-4)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: [[None if np.isnan(x) else x for x in row] for row in X],
        lambda X: np.ma.array(np.nan_to_num(X, nan=77), mask=np.isnan(X)),
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: pd.DataFrame(X).astype("Float64").astype(object),
        lambda X: pl.DataFrame(X).fill_nan(None),
        lambda X: pa.table({str(j): pa.array(x, from_pandas=True) for j, x in enumerate(X.T)}),
        lambda X: np.asfortranarray(X, np.float32),
    ],
)
def test_every_kind_of_gap_is_one(form):
    X = knocked_out(rows().astype(np.float32).astype(float), 0.2)
    assert_array_equal(fit(form(X)).mahalanobis(form(X)), fit(X).mahalanobis(X))


def test_what_cannot_be_estimated_is_named():
    frame = pd.DataFrame(rows(), columns=list("abcd"))
    with pytest.raises(ValueError, match=r"column 2 \('c'\) has no observed value"):
        fit(frame.assign(c=np.nan))
    apart = frame.assign(b=frame.b[:150], d=frame.d[150:])
    with pytest.raises(ValueError, match=r"1 \('b'\) and column 3 \('d'\) are never observed in"):
        fit(apart)
    apart.loc[200, "d"] = np.inf
    for weights in None, np.arange(300) != 200:
        with pytest.raises(ValueError, match=r"inf at row 200, column 3 \('d'\)"):
            fit(apart, weights)


def test_gaps_are_refused_unless_they_are_modelled():
    X = knocked_out(rows(), 0.2)
    with pytest.raises(ValueError, match="NaN at row"):
        q.GaussianCovariance().fit(X)
    with pytest.raises(ValueError, match="missing must be one of 'raise', 'model'"):
        q.GaussianCovariance(missing="drop").fit(X)
    with pytest.raises(ValueError, match="partial_fit cannot add to rows with missing"):
        fit(X).partial_fit(rows())


def test_a_doubtful_estimate_warns():
    with pytest.warns(q.ConvergenceWarning, match="stopped after 2 steps"):
        assert "did not converge" in fit(knocked_out(rows(), 0.3), max_iter=2).summary()
    with pytest.warns(q.ConvergenceWarning, match="flat.*may come from the gaps"):
        fit(knocked_out(rows(8, 10), 0.1))


def test_a_saved_model_still_opens():
    frame = pd.read_csv(SAVED / "gaps.csv")
    model = q.load(SAVED / "gaussian-with-gaps.quadrica")
    assert_allclose(model.mahalanobis(frame[list("abc")]), frame.distance**2)
    assert "EM converged" in model.summary()


@parametrize_with_checks([q.GaussianCovariance(missing="model")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
