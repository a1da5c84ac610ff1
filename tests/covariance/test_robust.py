"""MCD, MVE and the outlier detector."""

import itertools

import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support.datasets import make, make_classes

both = pytest.mark.parametrize("kind", [q.RobustMCD, q.RobustMVE])


def log_det(rows):
    return np.linalg.slogdet(np.atleast_2d(np.cov(rows.T, bias=True)))[1]


def log_axes(rows):
    return np.log(q.minimum_volume_ellipsoid(rows).ellipsoid.semi_axes).sum()


@pytest.mark.parametrize(
    ("name", "h", "mcd", "mve"), [("hbk", 39, -1.125785, 1.621), ("stars", 25, -8.112859, -2.787)]
)
def test_reference_objectives(reference_file, name, h, mcd, mve):
    X = np.loadtxt(reference_file(f"{name}.csv"), delimiter=",", skiprows=1)
    for kind, objective, bound in (q.RobustMCD, log_det, mcd + 1e-6), (q.RobustMVE, log_axes, mve):
        model = kind().fit(X)
        assert model.raw_support_.sum() == h
        assert model.objective_ == pytest.approx(objective(X[model.raw_support_]), abs=1e-6)
        assert model.objective_ <= bound
        assert 1 < model.n_agreeing_ <= model.n_starts_
        if name == "hbk":
            assert_array_equal(np.flatnonzero(q.OutlierDetector(model).fit(X).outliers_), range(14))


@pytest.mark.parametrize(("m", "n"), [(7, 1), (10, 2), (11, 3), (15, 2)])
def test_small_data_equal_brute_force(m, n):
    X = make("heavy tails", m, n, seed=m)
    subsets = [X[list(rows)] for rows in itertools.combinations(range(m), (m + n + 1) // 2)]
    for kind, objective in (q.RobustMCD, log_det), (q.RobustMVE, log_axes):
        model = kind().fit(X)
        assert model.objective_ == pytest.approx(min(map(objective, subsets)), abs=1e-6)
        assert model.exhaustive_ == (m < 15)


@both
def test_exact_fits(kind):
    line = np.array([(i, 0) for i in range(15)] + [(7, 100), (3, -50), (9, 40), (5, -80), (11, 60)])
    for X in line, line @ [[0.6, 0.8], [-0.8, 0.6]] + 1e5:
        detector = q.OutlierDetector(kind()).fit(X)
        assert (detector.estimator_.exact_fit_, detector.ellipsoid_.rank) == (True, 1)
        assert_array_equal(detector.estimator_.on_subspace_, np.arange(20) < 15)
        assert_array_equal(detector.outliers_, np.arange(20) >= 15)
    assert "subspace of rank 1" in detector.summary()
    detector = q.OutlierDetector(kind()).fit(np.array([[2]] * 7 + [[3], [5], [9]]))
    assert (detector.location_, detector.covariance_) == (2, 0)
    assert_array_equal(detector.pvalues_, [1] * 7 + [0] * 3)


#: Each moves the rows that are off a hyperplane, given as standard normal.
OTHER_ROWS = {
    "near": lambda z: z * np.append(np.ones(z.shape[1] - 1), 1e-3),
    "far": lambda z: 30 * z,
    "in a core": lambda z: 0.2 * z,
    "in a clump": lambda z: 2 + 0.1 * z,
    "to one side": lambda z: z + 3 * np.eye(z.shape[1])[-1],
}


@both
@pytest.mark.parametrize("others", OTHER_ROWS)
@pytest.mark.parametrize(
    ("m", "n", "spare", "oblique"),
    [
        (60, 30, 0, False),
        (3000, 20, 0, False),
        (20, 2, 0, True),
        (2000, 5, 0, True),
        (1000, 10, 0, True),
        (600, 30, 120, True),
    ],
)
def test_h_rows_in_a_hyperplane_are_found(kind, others, m, n, spare, oblique):
    count = (m + n + 1) // 2 + spare
    X = make("normal", m, n, seed=m)
    X[:count, -1] = 0
    X[count:] = OTHER_ROWS[others](X[count:])
    model = kind().fit(X @ make("normal", n, n, seed=1) + 5 if oblique else X)
    assert model.exact_fit_
    assert_array_equal(model.on_subspace_, np.arange(m) < count)


@both
@pytest.mark.parametrize(("thinness", "rank"), [(0, 3), (1e-10, 4)])
def test_a_large_flat_or_thin_majority(kind, thinness, rank):
    X = make("normal", 3000, 4)
    X[:2000, 3] *= thinness
    model = kind().fit(X @ make("normal", 4, 4, seed=1))
    assert model.ellipsoid_.rank == rank
    assert model.support_[:2000].mean() > 0.95
    assert not model.support_[2000:].any()


@both
@pytest.mark.parametrize("units", [1e-5, [1e5, 1e-4, 1], 1e200])
def test_units_and_threads_do_not_matter(kind, units):
    X = make("heavy tails", 400, 3)
    expected = kind(n_jobs=1).fit(X).mahalanobis(X)
    assert_allclose(kind().fit(X * units).mahalanobis(X * units), expected, rtol=1e-7)
    assert_array_equal(kind(n_jobs=3).fit(X).mahalanobis(X), expected)


@both
def test_both_estimates_are_consistent(kind):
    X = make("normal", 40_000, 3)
    model = kind(coverage=0.75).fit(X)
    assert model.raw_support_.sum() == 30_000
    assert_allclose(model.raw_covariance_, np.eye(3), atol=0.08)
    X[:4000] = 1e250 * X[:4000]
    assert_allclose(kind().fit(X).covariance_, np.eye(3), atol=0.04)


@pytest.mark.parametrize(
    ("m", "n", "runs"), [(30, 5, 1500), (60, 2, 1200), (200, 10, 300), (10_000, 20, 12)]
)
def test_p_values_hold_on_clean_data(m, n, runs):
    fits = [
        q.OutlierDetector(q.RobustMCD(n_starts=100)).fit(make("normal", m, n, seed))
        for seed in range(runs)
    ]
    assert 0.02 <= np.mean([fit.pvalues_ < 0.025 for fit in fits]) <= 0.03
    new = [
        fit.pvalues(make("normal", 20_000 // runs + 50, n, runs + at))
        for at, fit in enumerate(fits)
    ]
    assert 0.02 <= np.mean(np.array(new) < 0.025) <= 0.03
    assert sum(fit.outliers_.any() for fit in fits) <= max(0.07 * runs, 3)


@both
@pytest.mark.parametrize(("m", "n"), [(50, 2), (100, 5), (1000, 10), (3000, 20)])
@pytest.mark.parametrize("tightness", [0, 0.01, 0.1, 1])
def test_a_far_cluster_of_30_percent_is_found_in_full(kind, m, n, tightness):
    X, count = make("normal", m, n), int(0.3 * m)
    X[:count] = 10 + tightness * X[:count]
    outliers = q.OutlierDetector(kind()).fit(X).outliers_
    assert outliers[:count].all()
    assert outliers[count:].mean() < 0.06


def test_the_corrections_and_the_other_estimators():
    X = make("normal", 500, 3)
    X[:20] += np.linspace(2, 5, 20)[:, None]
    flags = {c: q.OutlierDetector(correction=c).fit(X) for c in ("fdr", "bonferroni", "none")}
    p = flags["fdr"].pvalues_
    assert_array_equal(flags["fdr"].outliers_, stats.false_discovery_control(p) <= 0.05)
    assert_array_equal(flags["bonferroni"].outliers_, p <= 0.05 / 500)
    assert_array_equal(flags["none"].outliers_, p <= 0.05)
    classical = q.OutlierDetector(q.GaussianCovariance()).fit(X)
    assert_allclose(classical.pvalues_, stats.beta.sf(classical.distances_**2 / 499, 1.5, 248))
    assert q.OutlierDetector(q.ConditionalMVE()).fit(make("normal", 300, 3)).support_.all()


def test_the_driving_column_is_named_and_plots_draw(ax):
    X = pd.DataFrame(make("normal", 200, 3) * [1, 1e6, 1], columns=["a", "b", "c"])
    X.loc[5, "b"] = -9e6
    detector = q.OutlierDetector().fit(X)
    table = detector.explain(X)
    assert table.rows == [5]
    assert table[5, "b"] < -7
    assert abs(table[5, "a"]) < 4
    assert_array_equal(
        detector.plot(X, ax=ax).collections[-1].get_offsets(), X.loc[[5], ["a", "b"]]
    )
    for drawn in (
        detector.plot_qq(),
        detector.plot_distances(X),
        detector.estimator_.plot_distances(X),
    ):
        assert drawn.collections[1].get_offsets()[0, 1] == pytest.approx(detector.distances_[5])


@pytest.mark.parametrize("kind", [q.LinearDiscriminant, q.QuadraticDiscriminant])
def test_robust_discriminants(kind):
    X, y = make_classes(2000, 3, 2)
    spoilt = X + 40 * ((np.arange(2000) < 400) & (y == 0))[:, None]
    clean, robust = kind().fit(X, y), kind(covariance_estimator=q.RobustMCD()).fit(spoilt, y)
    assert_allclose(robust.means_, clean.means_, atol=0.1)
    assert np.mean(robust.predict(X) == clean.predict(X)) > 0.97


def test_too_few_rows_say_how_many_are_needed():
    for model in q.RobustMCD(), q.RobustMVE(), q.OutlierDetector(q.RobustMCD()):
        with pytest.raises(ValueError, match="5 columns needs at least 7 rows"):
            model.fit(make("normal", 6, 5))


@pytest.mark.parametrize("rank", [1, 2, 7, 30, 1501])
@pytest.mark.parametrize("spare", [2, 11, 41, 10**4, 10**10])
def test_pvalues_match_the_incomplete_beta_function(rank, spare):
    from quadrica import _core
    from quadrica.base.rows import Job
    from scipy.special import betainc, betaincc

    s, d = rank + spare, np.append(np.geomspace(1e-12, 1e7, 200), rank * np.linspace(0, 2, 50))
    near = betaincc(rank / 2, spare / 2, d / (s + 1 + d))
    new = np.where(d < s, near, betainc(spare / 2, rank / 2, (s + 1) / (s + 1 + d)))
    own = betaincc(rank / 2, (spare - 1) / 2, np.minimum(d / (s - 1), 1))
    for members, expected in (None, new), (np.ones(len(d), dtype=bool), own):
        found = _core.pvalues(d, members, Job(None, 1), rows=s, rank=rank)
        assert_allclose(found, expected, 1e-10, 1e-250)


@pytest.mark.parametrize("distribution", ["auto", "normal"])
def test_predict_agrees_with_the_pvalues(distribution):
    X = np.random.default_rng(0).standard_t(3, (5000, 3))
    model = q.OutlierDetector(distribution=distribution).fit(X)
    assert_array_equal(model.predict(1.1 * X) < 0, model.pvalues(1.1 * X) <= model.new_threshold_)
