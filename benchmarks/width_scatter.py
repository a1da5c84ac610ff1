"""The width benchmark's ellipsoids, distances, robust estimates and outlier tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import quadrica
from scipy import special
from sklearn.covariance import EmpiricalCovariance

from tests.support import convex
from tests.support.datasets import Array
from tests.support.duality import certified_gap

from .robust import in_r
from .width_cases import Case
from .width_contest import Contest, Method, Operation, Timed, gram

TALL, ROBUST = ((25, 3), (40_000, 13)), ((40, 3), (3_000, 7))
#: cvxpy takes seconds from a few thousand rows.
_MOST_FOR_CVXPY = 100


def _whitener(covariance: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _squares(X: Any, center: Array, whitener: Array) -> Array:
    Z = (np.asarray(X) - center) @ whitener
    return np.einsum("ij,ij->i", Z, Z)


def _certified(case: Case, fit: quadrica.EllipsoidFit) -> bool:
    return fit.converged and certified_gap(case.plain, fit.weights, fit.beta) < 1.01e-7


def _ellipsoids(
    solve: Callable[[Any], list[Any]], peer: Callable[[Array], list[float]]
) -> Operation:
    def contest(case: Case) -> Contest:
        small = case.m <= _MOST_FOR_CVXPY
        return Contest(
            partial(solve, case.X),
            {"cvxpy with Clarabel": partial(peer, case.X)} if small else gram(case),
            lambda fits, theirs: (
                np.allclose([fit.objective for fit in fits], theirs, atol=1e-4)
                if small
                else all(_certified(case, fit) for fit in fits)
            ),
        )

    return contest


def _conditional(beta: float) -> Operation:
    contest = _ellipsoids(
        lambda X: [quadrica.minimum_volume_ellipsoid(X, beta)],
        lambda X: [convex.conditional(X, beta)],
    )
    return lambda case: contest(case)._replace(in_rust=lambda fits: fits[0].objective)


def _scoring(
    name: str, step: str, finish: Callable[[Any, Array], Any] = lambda _, d: d
) -> Operation:
    """A fitted model's ``step``, beside NumPy with the inverse factor worked out beforehand."""

    def contest(case: Case) -> Contest:
        model = quadrica.create(name).fit(case.X)
        X = case.given(case.plain * 1.25 - 0.75)
        owner = model if hasattr(model, step) else model.ellipsoid_
        squares = partial(_squares, X, model.location_, _whitener(model.covariance_))
        peers = {"NumPy and SciPy": lambda: finish(model, squares())}
        return Contest(partial(getattr(owner, step), X), peers, case.close)

    return contest


def _distance(function: Callable[..., Any], power: float) -> Operation:
    def contest(case: Case) -> Contest:
        X, center, covariance = case.X, case.plain.mean(axis=0), np.cov(case.plain.T)
        return Contest(
            partial(function, X, center, covariance),
            {"NumPy": lambda: _squares(X, center, _whitener(covariance)) ** power},
            case.close,
        )

    return contest


def _split(case: Case) -> Contest:
    X, center, covariance = case.X, case.plain.mean(axis=0), np.cov(case.plain.T)

    def peer() -> Array:
        spreads = np.sqrt(covariance.diagonal())
        values, vectors = np.linalg.eigh(covariance / np.outer(spreads, spreads))
        return np.square((X - center) @ (vectors / np.sqrt(values) / spreads[:, None])[:, ::-1])

    ours = partial(quadrica.split_mahalanobis, X, center, covariance)
    return Contest(ours, {"NumPy": peer}, lambda a, b: case.close(a.contributions, b))


def _gaussian(case: Case, chunks: int = 0) -> Contest:
    def in_parts(parts: list[Array]) -> Any:
        model = quadrica.GaussianCovariance()
        return [model.partial_fit(part) for part in parts][-1]

    whole = partial(quadrica.GaussianCovariance().fit, case.X)
    return Contest(
        partial(in_parts, np.array_split(case.X, chunks)) if chunks else whole,
        {
            "NumPy cov": partial(np.cov, case.X, rowvar=False, bias=True),
            "EmpiricalCovariance": lambda: EmpiricalCovariance().fit(case.X).covariance_,
        },
        lambda model, theirs: case.close(model.covariance_, theirs),
        None if chunks else lambda model: model.covariance_,
    )


def _weighted(case: Case) -> Contest:
    return Contest(
        partial(quadrica.GaussianCovariance().fit, case.X, sample_weight=case.weights),
        {"NumPy cov": partial(np.cov, case.X, rowvar=False, bias=True, fweights=case.weights)},
        lambda model, theirs: case.close(model.covariance_, theirs),
    )


def _log_density(model: Any, squares: Array) -> Array:
    return -(squares + np.linalg.slogdet(2 * np.pi * model.covariance_)[1]) / 2


def _tail_likelihood(model: Any, squares: Array) -> float:
    tail = (1 - model.beta) * len(squares)
    top = np.partition(squares, -int(tail) - 1)[-int(tail) - 1 :]
    mean = (top[1:].sum() + tail % 1 * top[0]) / tail
    return -len(squares) * (np.linalg.slogdet(model.covariance_)[1] + mean) / 2


def _hotelling(model: Any, squares: Array) -> Array:
    s, n = model.support_.sum(), model.n_features_in_
    return special.fdtrc(n, s - n, squares * (s - n) / (n * (s + 1)))


def _flags(model: Any, squares: Array) -> Array:
    s, n = model.support_.sum(), model.n_features_in_
    limit = special.fdtri(n, s - n, 1 - model.threshold_) * n * (s + 1) / (s - n)
    return np.where(squares >= limit, -1, 1)


def _explain(case: Case) -> Contest:
    model, X = quadrica.OutlierDetector().fit(case.X), case.X
    rows = np.arange(0, case.m, 10)

    def peer() -> Array:
        precision = np.linalg.inv(model.covariance_)
        return (X[rows] - model.location_) @ precision / np.sqrt(precision.diagonal())

    ours = partial(model.explain, X, rows)
    return Contest(ours, {"NumPy": peer}, lambda a, b: case.close(a.values, b))


@cache
def _in_r(case: Case, method: str) -> Timed:
    return Timed(*in_r(case.plain, method, budget=0.3))


def _robust(name: str, method: str) -> Operation:
    """R is timed on its own matrix. Both search at random, so the objectives get a little room."""

    def contest(case: Case) -> Contest:
        peer = {"mcd": "robustbase covMcd", "mve": "rrcov CovMve"}[method]
        return Contest(
            partial(quadrica.create(name).fit, case.X),
            {peer: partial(_in_r, replace(case, interface="array"), method)},
            lambda model, theirs: getattr(model, "estimator_", model).objective_ < theirs + 0.01,
            (lambda model: model.objective_) if name == method else None,
        )

    return contest


_BETAS = 0.3, 0.6, 0.9
METHODS = [
    Method(
        "ellipsoid",
        TALL,
        {"enclosing": _conditional(1.0)},
        {
            "beta 0.8": _conditional(0.8),
            "path of 3": _ellipsoids(
                lambda X: quadrica.ellipsoid_path(X, _BETAS),
                lambda X: [convex.conditional(X, beta) for beta in _BETAS],
            ),
            "penalized": _ellipsoids(
                lambda X: [quadrica.penalized_ellipsoid(X, 10 / len(X))],
                lambda X: [convex.penalized(X, 10 / len(X))],
            ),
            "squared_distance": _scoring("cmve", "squared_distance"),
            "contains": _scoring("cmve", "contains", lambda m, d: d <= m.n_features_in_),
        },
    ),
    Method(
        "cmve",
        TALL,
        {
            "fit": _ellipsoids(
                lambda X: [quadrica.ConditionalMVE(0.9).fit(X).result_],
                lambda X: [convex.conditional(X, 0.9)],
            )
        },
        {
            "mahalanobis": _scoring("cmve", "mahalanobis"),
            "score": _scoring("cmve", "score", _tail_likelihood),
        },
    ),
    Method(
        "mahalanobis",
        TALL,
        {"distances": _distance(quadrica.mahalanobis, 0.5)},
        {"squared": _distance(quadrica.squared_mahalanobis, 1), "split": _split},
    ),
    Method(
        "gaussian",
        TALL,
        {"fit": _gaussian, "mahalanobis": _scoring("gaussian", "mahalanobis")},
        {
            "fit, weighted": _weighted,
            "partial_fit x 4": partial(_gaussian, chunks=4),
            "score_samples": _scoring("gaussian", "score_samples", _log_density),
        },
    ),
    *(
        Method(
            name,
            ROBUST,
            {"fit": _robust(name, name)},
            {"mahalanobis": _scoring(name, "mahalanobis")},
            needs_r=True,
        )
        for name in ("mcd", "mve")
    ),
    Method(
        "outliers",
        ROBUST,
        {"fit": _robust("outliers", "mcd"), "pvalues": _scoring("outliers", "pvalues", _hotelling)},
        {"predict": _scoring("outliers", "predict", _flags), "explain": _explain},
        needs_r=True,
    ),
]
