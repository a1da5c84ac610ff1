"""What must hold of every fit, on seeded data of many kinds."""

import copy
import pickle

import numpy as np
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.datasets import KINDS, make
from tests.support.duality import certified_gap


def tail_mean(scores, beta):
    tail = max((1 - beta) * len(scores), 1)
    return np.clip(tail - np.arange(len(scores)), 0, 1) @ np.sort(scores)[::-1] / tail


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("m", "n"), [(40, 3), (700, 12), (9000, 5), (140_000, 2)])
def test_the_certificate_holds(kind, m, n):
    X, betas = make(kind, m, n, seed=m), [0.5, 1, 0.03, 0.9, 0.999]
    for beta, fit in zip(betas, q.ellipsoid_path(X, betas), strict=True):
        scores = fit.ellipsoid.squared_distance(X)
        assert (fit.beta, fit.converged) == (beta, True)
        assert fit.gap <= 1e-7
        assert certified_gap(X, fit.weights, beta) == pytest.approx(fit.gap, abs=1e-9)
        assert tail_mean(scores, beta) == pytest.approx(n, rel=1e-10)
        assert np.mean(scores > fit.threshold * (1 + 1e-12)) <= 1 - beta + 1e-12
        assert np.mean(scores >= fit.threshold * (1 - 1e-12)) >= 1 - beta - 1e-12
        assert_allclose(fit.ellipsoid.center, fit.weights @ X, atol=1e-9 * np.abs(X).max())
        assert beta < 1 or fit.ellipsoid.contains(X).all()


def test_a_sphere_whose_working_set_holds_little_of_the_gap():
    assert q.minimum_volume_ellipsoid(make("sphere", 1_000_000, 10), 0.5).converged


@pytest.mark.parametrize("beta", [0.6, 1])
def test_an_early_stop_is_feasible_and_says_so(beta):
    X = make("skewed", 20_000, 6)
    best = q.minimum_volume_ellipsoid(X, beta)
    with pytest.warns(q.ConvergenceWarning, match="gap") as caught:
        early = q.minimum_volume_ellipsoid(X, beta, max_iter=1)
    assert caught[0].filename == __file__
    assert not early.converged
    assert "NOT converged" in early.summary()
    assert tail_mean(early.ellipsoid.squared_distance(X), beta) <= 6
    assert -1e-7 <= early.objective - best.objective <= early.gap


def test_an_impossible_tolerance_ends(iris):
    with pytest.warns(q.ConvergenceWarning):
        assert q.minimum_volume_ellipsoid(iris[0], 0.9, tol=1e-300).gap < 1e-11


@pytest.mark.parametrize("seed", range(20))
def test_affine_equivariance(seed):
    rng = np.random.default_rng(seed)
    n, beta = rng.integers(1, 8), rng.choice([0, 0.3, 0.9, 1])
    X = make(rng.choice(["normal", "skewed", "cube", "blobs"]), rng.integers(30, 3000), n, seed)
    mixing, units = rng.standard_normal((n, n)), 10 ** rng.uniform(-120, 120, n)
    moved = (X @ mixing + 1e3 * rng.standard_normal(n)) * units
    before, after = (q.minimum_volume_ellipsoid(Z, beta, tol=1e-10) for Z in (X, moved))
    growth = np.linalg.slogdet(mixing)[1] + np.log(units).sum()
    assert after.ellipsoid.log_volume == pytest.approx(
        before.ellipsoid.log_volume + growth, abs=1e-8
    )
    scores = after.ellipsoid.squared_distance(moved), before.ellipsoid.squared_distance(X)
    assert_allclose(*scores, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-290, 1e-160, 1e160, 1e290])
def test_extreme_magnitudes(iris, scale):
    plain, scaled = (q.minimum_volume_ellipsoid(iris[0] * s).ellipsoid for s in (1, scale))
    assert_allclose(scaled.semi_axes / scale, plain.semi_axes, rtol=1e-6)
    assert scaled.contains(iris[0] * scale).all()


@pytest.mark.parametrize("beta", [0, 0.5])
def test_thin_data_converge(beta):
    X = make("cube", 800, 5) * np.logspace(0, -12, 5) @ make("normal", 5, 5)
    assert q.minimum_volume_ellipsoid(X, beta).gap <= 1e-7


@pytest.mark.parametrize("units", [[1e-9, 1e8, 1, 1e-20], [1e-250, 1e250, 1, 1]])
def test_short_axes_keep_their_accuracy_in_mixed_units(iris, units):
    ellipsoid = q.minimum_volume_ellipsoid(iris[0] * units).ellipsoid
    assert np.log(ellipsoid.semi_axes / 2).sum() == pytest.approx(-ellipsoid.log_det_Q, abs=1e-11)
    assert_allclose(ellipsoid.axes.T @ ellipsoid.axes, np.eye(4), atol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_flat_data_are_solved_in_their_hull(seed):
    rng = np.random.default_rng(seed)
    rank, beta = rng.integers(1, 6), rng.choice([0, 0.8, 1])
    m, n = rng.choice([rank + 1, 20, 500, 30_000]), rank + rng.choice([1, 3, 30])
    Z = make("skewed", m, rank, seed)
    X = (Z @ rng.standard_normal((rank, n)) + rng.choice([0, 1e6])) * 10 ** rng.uniform(-9, 9, n)
    X = np.insert(X, rng.integers(n), rng.choice([0, 0.1]), axis=1)
    flat, full = (q.minimum_volume_ellipsoid(A, beta, tol=1e-9).ellipsoid for A in (X, Z))
    assert flat.rank == rank
    assert_allclose(flat.squared_distance(X), full.squared_distance(Z), rtol=1e-4, atol=1e-4)
    assert beta < 1 or flat.contains(X).all()
    assert np.isinf(flat.squared_distance(X[:1] + np.abs(X).max(axis=0) * 1e-3 + (X[0] == 0)))


def test_many_more_columns_than_rows():
    X = make("normal", 30, 50_000)
    ellipsoid = q.minimum_volume_ellipsoid(X).ellipsoid
    assert ellipsoid.rank == 29
    assert_allclose(ellipsoid.squared_distance(X), 29)


@pytest.mark.parametrize("m", [60, 5000])
@pytest.mark.parametrize(
    "solve",
    [
        lambda X, **k: q.minimum_volume_ellipsoid(X, 0, **k),
        lambda X, **k: q.minimum_volume_ellipsoid(X, 0.8, **k),
        lambda X, **k: q.minimum_volume_ellipsoid(X, 1, **k),
        lambda X, **k: q.penalized_ellipsoid(X, 0.02, **k),
    ],
)
def test_a_weight_is_a_number_of_copies(m, solve):
    X, counts = make("skewed", m, 3), np.random.default_rng(1).integers(0, 4, m)
    X[counts == 0] *= 1e200
    weighted, repeated = solve(X, sample_weight=counts), solve(np.repeat(X, counts, axis=0))
    assert weighted.objective == pytest.approx(repeated.objective, abs=2e-7)
    assert not weighted.weights[counts == 0].any()
    assert weighted.weights.sum() == pytest.approx(1)


def test_the_lightest_row_is_still_enclosed():
    X, weights = np.array([[0, 0], [1, 0], [2, 0], [1, 5]]), [1, 1, 1, 1e-200]
    assert q.minimum_volume_ellipsoid(X, sample_weight=weights).ellipsoid.contains(X).all()


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "tight clumps"])
@pytest.mark.parametrize("beta", [0.3, 0.95])
def test_the_penalised_form_matches_the_beta_form(kind, beta):
    m, n = 20_000, 4
    X = make(kind, m, n)
    conditional = q.minimum_volume_ellipsoid(X, beta, tol=1e-10)
    penalised = q.penalized_ellipsoid(X, conditional.threshold / (2 * (1 - beta) * m), tol=1e-10)
    assert penalised.beta == pytest.approx(beta, abs=1e-4)
    expected = conditional.ellipsoid.covariance * conditional.threshold / n
    assert_allclose(penalised.ellipsoid.covariance, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("penalty", [2, 1e6, 1e200])
def test_a_large_penalty_encloses(iris, penalty):
    fit = q.penalized_ellipsoid(iris[0], penalty)
    assert fit.ellipsoid.contains(iris[0]).all()
    assert fit.ellipsoid.log_det_Q == pytest.approx(1.336604, abs=1e-6)


def test_the_attributes_agree(iris):
    X = iris[0]
    e = q.minimum_volume_ellipsoid(X, 0.7).ellipsoid
    assert_array_equal(e.Q, e.Q.T)
    assert_allclose(np.linalg.inv(e.Q @ e.Q), e.covariance)
    assert_allclose(np.square(X @ e.Q - e.gamma).sum(axis=1), e.squared_distance(X))
    assert_allclose(e.squared_distance(e.center + (e.axes * e.semi_axes).T), 4)
    assert e.volume == pytest.approx(np.pi**2 / 2 * e.semi_axes.prod())
    assert_allclose(q.Ellipsoid(e.center, e.covariance).squared_distance(X), e.squared_distance(X))
    assert e.squared_distance([[1e300] * 4]) == np.inf


def test_an_ellipsoid_from_a_singular_covariance():
    line = q.Ellipsoid([1, 2, 3], np.outer([1, 2, 0], [1, 2, 0]))
    assert line.rank == 1
    assert_allclose(line.squared_distance([[3, 6, 3], [3, 6.1, 3], [1, 2, 4]]), [4, np.inf, np.inf])


@pytest.mark.parametrize("thinness", [1, 1e-9, 0])
def test_copies_score_the_same_bits(thinness):
    X = make("normal", 200, 3) * [1, 1, thinness] @ make("normal", 3, 3, seed=1)
    ellipsoid = q.minimum_volume_ellipsoid(X).ellipsoid
    for twin in pickle.loads(pickle.dumps(ellipsoid)), copy.deepcopy(ellipsoid):
        assert_array_equal(twin.squared_distance(X), ellipsoid.squared_distance(X))
    assert all(ellipsoid.contains(row[None]) for row in X)
