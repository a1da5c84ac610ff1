"""The width benchmark's Ward trees, and what is read from them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import fastcluster
import numpy as np
import quadrica
from scipy.cluster import hierarchy, vq
from scipy.spatial.distance import pdist
from sklearn import metrics

from tests.support.datasets import Array

from .width_cases import Case
from .width_contest import Call, Contest, Method, Operation, mostly_equal, same_partition

SHAPES = (45, 3), (1_800, 6)


def _same_heights(case: Case, tree: quadrica.Dendrogram, linkage: Array) -> bool:
    ours, theirs = tree.heights, linkage[:, 2]
    if case.kind != "tied":
        return np.allclose(ours, theirs, rtol=1e-6)
    # Ties allow many trees, with one sum of squares and much the same heights.
    return np.isclose(ours @ ours, theirs @ theirs) and np.isclose(ours.sum(), theirs.sum(), 0.02)


def _fastcluster(case: Case) -> dict[str, Call]:
    names = ["linkage_vector"] + ["linkage"] * (case.m < 5_000)
    return {f"fastcluster {n}": partial(getattr(fastcluster, n), case.X, "ward") for n in names}


def _tree(case: Case) -> Contest:
    ours = partial(quadrica.ward, case.X)
    return Contest(ours, _fastcluster(case), partial(_same_heights, case), lambda t: t.heights)


def _estimator(case: Case) -> Contest:
    """The peer is spared the cut."""
    return Contest(
        partial(quadrica.WardClustering(6).fit, case.X),
        _fastcluster(case),
        lambda model, linkage: _same_heights(case, model.dendrogram_, linkage),
    )


def _weighted(case: Case) -> Contest:
    """The peer is given a second copy of every tenth row, and merges those first."""
    weights = 1 + (np.arange(case.m) % 10 == 0)
    copies = np.repeat(case.X, weights, axis=0)
    return Contest(
        partial(quadrica.ward, case.X, sample_weight=weights),
        {"fastcluster linkage_vector": partial(fastcluster.linkage_vector, copies, "ward")},
        lambda tree, linkage: _same_heights(case, tree, linkage[1 - case.m :]),
    )


def _from_distances(case: Case) -> Contest:
    D = case.given(pdist(case.plain))
    peers = {"fastcluster linkage": partial(fastcluster.linkage, D, "ward")}
    return Contest(partial(quadrica.ward_from_distances, D), peers, partial(_same_heights, case))


def _reading(ours: Callable[..., Any], peer: Callable[..., Any], agree: Any) -> Operation:
    """Each side is given the tree, and a height that cuts it into six."""

    def contest(case: Case) -> Contest:
        tree = quadrica.ward(case.X)
        height, linkage = tree.heights[-6:-4].mean(), tree.linkage.copy()
        return Contest(
            partial(ours, tree, height), {"SciPy": partial(peer, linkage, height)}, agree
        )

    return contest


def _statistics(case: Case) -> Contest:
    tree = quadrica.ward(case.X)
    cuts = [tree.cut(k) for k in range(2, 7)]
    return Contest(
        partial(tree.statistics, 6),
        {
            "calinski_harabasz_score": lambda: [
                metrics.calinski_harabasz_score(case.X, c) for c in cuts
            ]
        },
        lambda ours, theirs: case.close(ours["pseudo_f"][1:], theirs),
    )


def _predict(case: Case) -> Contest:
    model = quadrica.WardClustering(6).fit(case.X)
    centers = model.cluster_centers_
    peers = {
        "SciPy vq": lambda: vq.vq(np.asarray(case.X), centers)[0],
        "scikit-learn": partial(metrics.pairwise_distances_argmin, case.X, centers),
    }
    return Contest(partial(model.predict, case.X), peers, mostly_equal)


METHODS = [
    Method(
        "ward",
        SHAPES,
        {"tree": _tree},
        {
            "weighted": _weighted,
            "cut by count": _reading(
                lambda tree, _: tree.cut(6),
                lambda linkage, _: hierarchy.fcluster(linkage, 6, "maxclust"),
                same_partition,
            ),
            "cut by height": _reading(
                lambda tree, height: tree.cut(height=height),
                lambda linkage, height: hierarchy.fcluster(linkage, height, "distance"),
                same_partition,
            ),
            "leaves": _reading(
                lambda tree, _: tree.leaves(),
                lambda linkage, _: hierarchy.leaves_list(linkage),
                np.array_equal,
            ),
            "statistics": _statistics,
        },
    ),
    Method("ward estimator", SHAPES, {"fit": _estimator, "predict": _predict}),
    Method("ward", ((45, 3), (600, 6)), {"from distances": _from_distances}),
]
