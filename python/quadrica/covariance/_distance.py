"""Mahalanobis distances, and why a row is far out."""

from typing import NamedTuple

import numpy as np

from ..base import Ellipsoid
from ..base.checks import Data, Floats, is_lazy
from ..base.rows import Job


def squared_mahalanobis(
    X: Data, center: Data, covariance: Data, *, n_jobs: int | None = None
) -> Floats:
    """``(x - center)ᵀ covariance⁻¹ (x - center)`` for each row of ``X``, of shape (m, n).

    ``covariance`` is not inverted, and may be singular: a row off its subspace is infinitely far.

    >>> squared_mahalanobis([[1, 1], [1, -1]], [0, 0], [[1, 0.6], [0.6, 1]]).round(6)
    array([1.25, 5.  ])
    """
    return Ellipsoid(center, covariance).squared_distance(X, n_jobs=n_jobs)


def mahalanobis(X: Data, center: Data, covariance: Data, *, n_jobs: int | None = None) -> Floats:
    """The square root of `squared_mahalanobis`.

    >>> mahalanobis([[6, 0]], [0, 0], [[4, 0], [0, 1]])
    array([3.])
    """
    squares = squared_mahalanobis(X, center, covariance, n_jobs=n_jobs)
    return np.sqrt(squares, out=None if is_lazy(squares) else squares)


class DistanceSplit(NamedTuple):
    """Squared distances, split by the principal components of the correlation matrix."""

    #: Of shape (m, rank). Each row sums to its squared distance.
    contributions: Floats
    #: The variance of each component, descending.
    variances: Floats
    #: The components of the standardised columns, one a column, of shape (n, rank).
    components: Floats


def split(ellipsoid: Ellipsoid, X: Data) -> DistanceSplit:
    table = ellipsoid.new_rows(X)
    with Job(table, None) as run:
        return DistanceSplit(**ellipsoid.kernel.split_distance(table.values, run))


def split_mahalanobis(X: Data, center: Data, covariance: Data) -> DistanceSplit:
    """Each row's squared distance, as a sum over principal components.

    The columns are standardised first, so units do not matter. A large part on a component of small
    variance means that the row breaks a correlation, even if none of its values is extreme.

    >>> split_mahalanobis([[1, -1]], [0, 0], [[1, 0.6], [0.6, 1]]).contributions.round(6)
    array([[0., 5.]])
    """
    return split(Ellipsoid(center, covariance), X)
