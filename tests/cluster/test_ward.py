"""Ward's tree against known values, SciPy and the definition."""

import numpy as np
import pandas as pd
import pytest
import quadrica as q
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from tests.support.datasets import growing_gaps, lattice, make

SEARCHES = ["auto", "tree", "products"]
LINE = np.array([[0.0], [1], [3], [7]])


def build(X, how):
    if how == "condensed":
        return q.ward_from_distances(pdist(X))
    if how == "square":
        return q.ward_from_distances(squareform(pdist(X)))
    return q.ward(X, search=how)


every_way = pytest.mark.parametrize("how", [*SEARCHES, "condensed", "square"])


def assert_same_tree(tree, linkage, rtol=1e-9):
    assert_array_equal(tree.linkage[:, [0, 1, 3]], linkage[:, [0, 1, 3]])
    assert_allclose(tree.heights, linkage[:, 2], rtol=rtol)


def assert_each_merge_is_cheapest(tree, X, weights=None):
    """Replays the merges beside a full table of costs."""
    m = len(X)
    centres, sizes = X - X[0], np.ones(m) if weights is None else weights * 1.0
    costs = squareform(pdist(X, "sqeuclidean")) / np.add.outer(1 / sizes, 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    slot, alive, slack = list(range(m)), np.ones(m, bool), 1e-20 * np.square(centres).max()
    for (a, b), rise in zip(tree.linkage[:, :2].astype(int), tree.increases, strict=True):
        i, j = slot[a], slot[b]
        assert costs[i, j] == pytest.approx(rise, rel=1e-9, abs=slack)
        assert rise <= costs.min() * (1 + 1e-9) + slack
        centres[i] += (centres[j] - centres[i]) * sizes[j] / (sizes[i] + sizes[j])
        sizes[i], alive[j] = sizes[i] + sizes[j], False
        row = np.square(centres - centres[i]).sum(axis=1) / (1 / sizes + 1 / sizes[i])
        costs[i] = costs[:, i] = np.where(alive, row, np.inf)
        costs[j] = costs[:, j] = costs[i, i] = np.inf
        slot.append(i)


@every_way
def test_four_points(how):
    tree = build(LINE, how)
    assert_allclose(tree.heights, [1, 2.886751, 6.940221], atol=1e-6)
    assert tree.increases.sum() == pytest.approx(28.75)
    assert_allclose(tree.statistics()["pseudo_f"][1:3], [10.3214, 28.25], atol=1e-4)


@pytest.mark.parametrize("search", SEARCHES)
def test_three_weighted_points(search):
    tree = q.ward([[0], [2], [4.5]], sample_weight=[10, 10, 1], search=search)
    assert_allclose(tree.heights, [3.370999, 7.209001], atol=1e-6)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_scales(scale):
    plain = q.ward(LINE)
    trees = [q.ward(LINE * scale, search=search) for search in SEARCHES]
    for tree in *trees, q.ward_from_distances(pdist(LINE) * scale):
        assert_same_tree(tree, plain.linkage * [1, 1, scale, 1])
        assert_allclose(tree.statistics()["pseudo_f"], plain.statistics()["pseudo_f"])
    assert_array_equal(q.WardClustering().fit(LINE * scale).predict(LINE * scale), [0, 0, 0, 1])


@every_way
@pytest.mark.parametrize("shift", [0, 1e8])
@pytest.mark.parametrize(
    ("m", "n"), [(2, 1), (150, 6), (1500, 1), (1500, 2), (1100, 3), (900, 9), (700, 65), (530, 768)]
)
def test_the_same_tree_as_scipy(how, shift, m, n):
    # On one axis at 1e8, rounding to a grid of 1e-8 would make ties.
    X = make("normal", m, n) * (1e4 if n == 1 else 1) + shift
    assert_same_tree(build(X, how), hierarchy.linkage(X, "ward"))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("kind", ["heavy tails", "tight clumps", "correlated", "blobs", "outlier"])
def test_awkward_untied_data(search, kind):
    X = make(kind.replace("outlier", "normal"), 1300, 12)
    X[0] *= 1e25 if kind == "outlier" else 1
    assert_same_tree(q.ward(X, search=search), hierarchy.linkage(X, "ward"))


TIED = {
    "lattice": lattice(529, 2),
    "small lattice": lattice(200, 5),
    "rounded": make("rounded", 560, 5),
    "duplicates": make("duplicates", 520, 2),
    "one-hot": np.eye(130)[np.arange(520) % 130],
    "growing gaps": growing_gaps(520, 3),
}


@pytest.mark.parametrize("how", [*SEARCHES, "condensed"])
@pytest.mark.parametrize("name", TIED)
def test_with_ties_every_merge_is_a_cheapest_one(how, name):
    assert_each_merge_is_cheapest(build(TIED[name], how), TIED[name])


@pytest.mark.parametrize("search", SEARCHES)
def test_weights_of_very_different_sizes(search):
    X, weights = make("blobs", 300, 7), 10 ** np.random.default_rng(0).uniform(-6, 6, 300)
    assert_each_merge_is_cheapest(q.ward(X, sample_weight=weights, search=search), X, weights)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("m", "n"), [(90, 6), (2000, 2), (900, 20)])
def test_a_weight_is_a_number_of_copies(search, m, n):
    X, counts = make("normal", m, n), np.random.default_rng(0).integers(0, 4, m)
    weighted = q.ward(X, sample_weight=counts, search=search)
    repeated, kept = q.ward(np.repeat(X, counts, axis=0)), np.count_nonzero(counts)
    assert_allclose(weighted.heights[1 - kept :], repeated.heights[1 - kept :])
    assert not weighted.heights[: 1 - kept].any()
    assert_array_equal(np.repeat(weighted.cut(9), counts), repeated.cut(9))
    for name, column in weighted.statistics(9).items():
        assert_allclose(column, repeated.statistics(9)[name])


@pytest.mark.parametrize("how", ["tree", "products"])
def test_the_same_bits_on_any_number_of_threads(how):
    X = make("rounded", 12_000, 6)
    one, three = (q.ward(X, search=how, n_jobs=jobs).linkage for jobs in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize(
    "X", [growing_gaps(200_000, 2), lattice(200_000, 2), np.ones((200_000, 9))]
)
def test_the_traps_finish_at_a_size_where_quadratic_time_would_not(X):
    assert q.ward(X).increases.sum() == pytest.approx(X.var(axis=0).sum() * len(X))


def test_one_row():
    tree = q.ward([[1, 2]])
    assert (tree.linkage.shape, tree.cut(1).tolist(), tree.leaves().tolist()) == ((0, 4), [0], [0])
    assert "1 rows" in tree.summary()


def test_distances_as_scikit_learn_computes_them():
    from sklearn.metrics import pairwise_distances

    X = make("normal", 600, 5).astype(np.float32)
    tree = q.ward_from_distances(pd.DataFrame(pairwise_distances(X)))
    assert_allclose(tree.heights, q.ward(X).heights, rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: q.ward([[0, 1], [np.nan, 2]]), "NaN at row 1, column 0"),
        (lambda: q.ward(squareform(pdist(LINE))), "like a matrix of distances"),
        (lambda: q.ward(pdist(LINE)), "ward_from_distances"),
        (lambda: q.ward(LINE, sample_weight=[1, 1, -1, 1]), "-1 at row 2"),
        (lambda: q.ward(LINE, search="fast"), "search must be one of"),
        (lambda: q.ward_from_distances([1, 2]), "whole number of items"),
        (lambda: q.ward_from_distances([1, -2, 3]), "-2 at row 0, column 2"),
        (lambda: q.ward_from_distances([1, 2, np.inf]), "inf at row 1, column 2"),
        (lambda: q.ward_from_distances([[0, 1], [2, 0]]), "2 at row 1, column 0.*symmetric"),
        (lambda: q.ward_from_distances([[0, 1], [np.nan, 0]]), "NaN at row 1, column 0"),
        (lambda: q.ward_from_distances([[1, 0.5], [0.5, 1]]), "diagonal"),
        (lambda: q.ward_from_distances(LINE), "must be square"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("search", ["auto", "tree", "products"])
@pytest.mark.parametrize("fill", [9.97e36, -1e300])
def test_a_far_row_of_weight_zero_moves_nothing(search, fill):
    X = make("normal", 400, 6)
    tree = q.ward(np.vstack([X, [fill] * 6]), sample_weight=[1] * 400 + [0], search=search)
    assert_allclose(tree.heights, [0, *q.ward(X).heights], rtol=1e-12)


def test_the_nearest_centre_is_found_in_a_clump_far_from_the_others():
    X = [[0], [1], [2], [3], [1e12], [1e12 + 1], [1e12 + 2]]
    model = q.WardClustering(7).fit(X)
    assert_array_equal(model.predict(np.add(X, 0.4)), model.labels_)


def test_heights_that_overflow_are_refused():
    assert q.ward([[0], [1e200]]).increases == np.inf
    with pytest.raises(ValueError, match="heights overflow"):
        q.ward([[0], [1e300]], sample_weight=[1e100, 1e100])
