"""Tables with missing cells, and the textbook's way to fit and score them."""

import numpy as np

from .datasets import Array


def knocked_out(X: Array, share: float, seed: int = 0) -> Array:
    """``X``, with about this share of its cells missing at random."""
    return np.where(np.random.default_rng([seed, 1]).random(X.shape) < share, np.nan, X)


def naive_em(X: Array, tol: float = 1e-12) -> tuple[Array, Array]:
    """The mean and covariance by EM, with one regression for each pattern of gaps."""
    X = X[~np.isnan(X).all(axis=1)]
    patterns, of_row = np.unique(np.isnan(X), axis=0, return_inverse=True)
    order = np.argsort(of_row.ravel(), kind="stable")
    members = np.split(order, np.bincount(of_row.ravel()).cumsum()[:-1])
    mean = np.nanmean(X, axis=0)
    covariance = np.diag(np.nanvar(X, axis=0))
    while True:
        filled = X - mean
        unexplained = np.zeros_like(covariance)
        for gone, rows in zip(patterns, members, strict=True):
            across = covariance[~gone][:, gone]
            slopes = np.linalg.solve(covariance[~gone][:, ~gone], across)
            filled[np.ix_(rows, gone)] = filled[rows][:, ~gone] @ slopes
            left = covariance[gone][:, gone] - across.T @ slopes
            unexplained[np.ix_(gone, gone)] += len(rows) * left
        shift = filled.mean(axis=0)
        step = np.cov(filled.T, bias=True) + unexplained / len(X) - covariance
        mean = mean + shift
        covariance = covariance + step
        spreads = np.sqrt(covariance.diagonal())
        if max(abs(shift / spreads).max(), abs(step / np.outer(spreads, spreads)).max()) <= tol:
            return mean, covariance


def naive_squares(X: Array, mean: Array, covariance: Array) -> Array:
    """Each row's squared distance on the cells that it has."""
    squares = []
    for row in X - mean:
        has = ~np.isnan(row)
        squares.append(row[has] @ np.linalg.solve(covariance[has][:, has], row[has]))
    return np.array(squares)
