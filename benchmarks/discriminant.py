"""The discriminant family beside scikit-learn, with validation and label encoding included."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import quadrica
from sklearn import covariance, discriminant_analysis, linear_model, neighbors

from tests.support.datasets import Array, make_classes

from .harness import Row, versus

LDA = discriminant_analysis.LinearDiscriminantAnalysis
QDA = discriminant_analysis.QuadraticDiscriminantAnalysis


def _fit_and_predict(
    job: str,
    ours: Any,
    peers: dict[str, Any],
    X: Any,
    y: Array,
    targets: tuple[Any, Any] = (None, None),
) -> Iterator[Row]:
    def agree(model: Any, theirs: Any) -> bool:
        return bool(np.mean(model.predict(X) == theirs.predict(X)) > 0.999)

    fits = {name: partial(peer.fit, X, y) for name, peer in peers.items()}
    yield versus(f"{job}, fit", partial(ours.fit, X, y), fits, agree, targets[0])
    for step, data, target in ("predict", X, targets[1]), ("predict one row", X[:1], 5):
        calls = {name: partial(peer.predict, data) for name, peer in peers.items()}
        if step == "predict" or targets[0]:
            yield versus(
                f"{job}, {step}",
                partial(ours.predict, data),
                calls,
                lambda a, b: np.mean(a == b) > 0.999,
                target,
            )


def _gaussians(
    job: str, X: Any, y: Array, lda: Any = (None, None), qda: Any = (None, None)
) -> Iterator[Row]:
    peers = {f"scikit-learn {solver}": LDA(solver=solver) for solver in ("lsqr", "eigen", "svd")}
    yield from _fit_and_predict(f"LDA {job}", quadrica.LinearDiscriminant(), peers, X, y, lda)
    peers = {f"scikit-learn {solver}": QDA(solver=solver) for solver in ("eigen", "svd")}
    yield from _fit_and_predict(f"QDA {job}", quadrica.QuadraticDiscriminant(), peers, X, y, qda)


def _perceptron(classes: int) -> Row:
    """Ten epochs, and for us the pocket and the verdict on separability too."""
    X, y = make_classes(1_000_000, 20, classes)
    ours = quadrica.Perceptron(max_iter=10, n_iter_no_change=None)
    theirs = linear_model.Perceptron(max_iter=10, tol=None, shuffle=False)
    with warnings.catch_warnings(action="ignore"):
        return versus(
            f"perceptron 1,000,000 x 20, {classes} classes, 10 epochs",
            partial(ours.fit, X, y),
            {"scikit-learn": partial(theirs.fit, X, y)},
            lambda *_: ours.n_iter_ == 10 and ours.score(X, y) >= theirs.score(X, y),
            4,
        )


def rows() -> Iterator[Row]:
    X, y = make_classes(1_000_000, 20, 5)
    yield from _gaussians("1,000,000 x 20", X, y, (10, 3), (6, 10))
    ridge = {"RidgeClassifier": linear_model.RidgeClassifier(1e-6, solver="cholesky")}
    job = "least squares 1,000,000 x 20"
    yield from _fit_and_predict(job, quadrica.LeastSquaresClassifier(), ridge, X, y, (8, 3))
    job, centroid = (
        "nearest prototype 1,000,000 x 20",
        {"NearestCentroid": neighbors.NearestCentroid()},
    )
    yield from _fit_and_predict(job, quadrica.NearestPrototype(), centroid, X, y, (4, 3))
    yield versus(
        "Gaussian covariance 1,000,000 x 20",
        partial(quadrica.GaussianCovariance().fit, X),
        {"EmpiricalCovariance": partial(covariance.EmpiricalCovariance().fit, X)},
        lambda a, b: np.allclose(a.covariance_, b.covariance_),
    )
    yield from _gaussians("100,000 x 200", *make_classes(100_000, 200, 10), (5, 2.5), (5, 3))
    yield from _gaussians("150 x 4", *make_classes(150, 4, 3), (4, 4))
    X, y = make_classes(300_000, 30, 4, kind="heavy tails")
    yield from _gaussians(
        "300,000 x 30, pandas, text labels", pd.DataFrame(X), np.array(list("abcd"))[y]
    )
    yield from map(_perceptron, (2, 5))
