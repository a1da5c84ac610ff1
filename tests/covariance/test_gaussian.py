"""Gaussian estimates and Mahalanobis distances."""

import numpy as np
import pytest
import quadrica as q
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.covariance import EmpiricalCovariance

from tests.support.datasets import make

X = make("correlated", 3000, 5)


@pytest.mark.parametrize("rho", [0.6, -0.99])
def test_two_standardised_variables(rho):
    u, spreads = make("normal", 20, 2), np.array([1e-6, 1e7])
    covariance = np.array([[1, rho], [rho, 1]]) * np.outer(spreads, spreads)
    expected = (np.square(u).sum(axis=1) - 2 * rho * u.prod(axis=1)) / (1 - rho**2)
    assert_allclose(q.squared_mahalanobis(u * spreads, [0, 0], covariance), expected)
    split, sign = q.split_mahalanobis(u * spreads, [0, 0], covariance), np.sign(rho)
    assert_allclose(split.variances, [1 + abs(rho), 1 - abs(rho)])
    assert_allclose(
        split.contributions, np.square(u @ [[1, 1], [sign, -sign]]) / 2 / split.variances
    )


def test_agreement_with_scikit_learn_and_scipy():
    ours, theirs = q.GaussianCovariance().fit(X), EmpiricalCovariance().fit(X)
    assert_allclose(ours.location_, theirs.location_)
    assert_allclose(ours.covariance_, theirs.covariance_)
    assert_allclose(ours.mahalanobis(X), theirs.mahalanobis(X))
    assert ours.score(X[:100]) == pytest.approx(theirs.score(X[:100]))
    assert_allclose(ours.split_mahalanobis(X).contributions.sum(axis=1), ours.mahalanobis(X))
    expected = cdist(X, X[:1], "mahalanobis", VI=theirs.precision_)[:, 0]
    assert_allclose(q.mahalanobis(X, X[0], theirs.covariance_), expected)


@pytest.mark.parametrize("units", [1, [1e-200, 1e200, 1, 1e-9, 1e8]])
def test_pieces_and_weights_equal_one_fit(units):
    counts, moved = np.random.default_rng(0).integers(0, 4, len(X)), (X + 1e7) * units
    counts[:3], model = 1, q.GaussianCovariance()
    for piece in np.split(np.arange(len(X)), [1, 2, 3, 700]):
        model.partial_fit(moved[piece], sample_weight=counts[piece])
    expected = EmpiricalCovariance().fit(np.repeat(X, counts, axis=0)).mahalanobis(X)
    assert_allclose(model.mahalanobis(moved), expected, rtol=1e-4)


def test_moments_keep_their_digits_far_from_the_origin():
    far = make("normal", 100_000, 3) + 1e8
    expected = np.cov((far - 1e8).T, bias=True)
    assert_allclose(q.GaussianCovariance().fit(far).covariance_, expected, atol=1e-13)


@pytest.mark.parametrize(("thinness", "rank"), [(1e-10, 3), (0, 2)])
def test_thin_and_flat_data(thinness, rank):
    thin = make("normal", 500, 3) * [1, 1, thinness] @ make("normal", 3, 3, seed=1)
    model = q.GaussianCovariance().fit(thin)
    assert model.ellipsoid_.rank == rank
    assert model.mahalanobis(thin).mean() == pytest.approx(rank)
