"""Ellipsoids at a gap of 1e-7. A Gram pass is NumPy's ``X.T @ X`` on the same array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import quadrica
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from tests.support import convex
from tests.support.datasets import KINDS, Array, make, make_classes
from tests.support.duality import certified_gap

from .harness import Row, require, timed, versus


def _in_gram_passes(
    job: str, X: Array, beta: float, call: Callable[[], Any], most: float | None = None
) -> Row:
    seconds, fit = timed(call)
    require(fit.converged and certified_gap(X, fit.weights, beta) < 1.01e-7, job)
    gram = timed(lambda: X.T @ X, budget=0.1)[0]
    return Row(job, seconds, "a Gram pass", gram, most and 1 / most, yardstick=True)


def _plain(kind: str, m: int, n: int, beta: float, most: float | None = None) -> Row:
    X = make(kind, m, n)
    call = partial(quadrica.minimum_volume_ellipsoid, X, beta)
    return _in_gram_passes(f"ellipsoid {m:,} x {n}, beta {beta}, {kind}", X, beta, call, most)


def _interfaces() -> Iterator[Row]:
    single = make("correlated", 1_000_000, 10).astype(np.float32)
    X, solve = single.astype(np.float64), partial(quadrica.minimum_volume_ellipsoid, beta=0.95)
    calls = {
        "estimator": lambda: quadrica.ConditionalMVE(0.95).fit(X).result_,
        "float32": partial(solve, single),
        "Fortran order": partial(solve, np.asfortranarray(X)),
        "pandas": partial(solve, pd.DataFrame(X)),
        "polars": partial(solve, pl.DataFrame(X)),
        "weights": partial(solve, X, sample_weight=np.ones(len(X))),
    }
    for name, call in calls.items():
        yield _in_gram_passes(f"ellipsoid 1,000,000 x 10, beta 0.95, {name}", X, 0.95, call)


def _classifier(m: int, n: int, classes: int) -> Iterator[Row]:
    """At beta 0 the classifier is QDA, which makes scikit-learn a peer."""
    X, y = make_classes(m, n, classes)
    ours, theirs = quadrica.EllipsoidClassifier(), QuadraticDiscriminantAnalysis()
    for step, data in ("fit", (X, y)), ("predict", (X,)):
        yield versus(
            f"ellipsoid classifier {m:,} x {n}, beta 0, {step}",
            partial(getattr(ours, step), *data),
            {"scikit-learn QDA": partial(getattr(theirs, step), *data)},
            lambda *_: np.mean(ours.predict(X) == theirs.predict(X)) > 0.98,
        )


def rows() -> Iterator[Row]:
    for m, n, beta, target in (2000, 10, 1.0, 1000), (2000, 10, 0.95, 1000), (20, 2, 1.0, None):
        X = make("normal", m, n)
        yield versus(
            f"ellipsoid {m:,} x {n}, beta {beta}",
            partial(quadrica.minimum_volume_ellipsoid, X, beta),
            {"cvxpy with Clarabel": partial(convex.conditional, X, beta)},
            lambda fit, objective: abs(fit.objective - objective) < 1e-5,
            target,
        )
    yield _plain("normal", 30_000, 30, 1.0, most=40)
    for beta in 0.5, 0.95, 1.0:
        yield _plain("normal", 1_000_000, 10, beta, most=10)
    yield _plain("normal", 10_000, 100, 1.0)
    for m, n, beta in (30_000, 30, 1.0), (1_000_000, 10, 0.95):
        yield from (_plain(kind, m, n, beta) for kind in KINDS if kind != "normal")
    yield from _interfaces()
    yield from _classifier(150, 4, 3)
    yield from _classifier(1_000_000, 20, 5)
