"""Ward's tree, from coordinates or from distances."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from ..base.checks import (
    Data,
    Floats,
    InputTable,
    as_array,
    as_choice,
    as_table,
    as_weights,
    refuse_lazy,
)
from ..base.rows import Job
from ._dendrogram import Dendrogram

SEARCHES = ("auto", "tree", "products")
#: The share of the first row's greatest distance by which rounding may spoil a matrix of them.
_ROUNDING = 1e-3


def _looks_like_distances(values: NDArray[Any]) -> bool:
    m = len(values)
    if values.shape != (m, m) or m < 3:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        slack = _ROUNDING * values[0].max()
        if not (slack > 0 and (np.abs(values.diagonal()) <= slack).all() and values.min() >= 0):
            return False
        return all((np.abs(values[i] - values[:, i]) <= slack).all() for i in range(m))


def ward_table(X: Data) -> InputTable:
    advice = "Otherwise aggregate the rows first, and give their counts as sample_weight."
    refuse_lazy(X, "X", "Ward's clustering", advice)
    return as_table(X)


def build(
    table: InputTable, weights: Floats | None, search: str, n_jobs: int | None, progress: bool
) -> Dendrogram:
    if _looks_like_distances(table.values):
        raise ValueError(
            "X is square, symmetric and zero on its diagonal, like a matrix of distances. Use "
            "ward_from_distances for those. If its rows really are points, add a constant column."
        )
    with Job(table, n_jobs, progress, "Ward") as run:
        linkage = _core.ward(table.values, weights, as_choice(search, "search", SEARCHES), run)
    return Dendrogram._of(linkage, None if weights is None else weights.copy())


def ward(
    X: Data,
    *,
    sample_weight: Data | None = None,
    search: str = "auto",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Dendrogram:
    """Ward's exact tree of the rows of ``X``, in memory that grows linearly with them.

    Each merge is the one that raises the within-cluster sum of squares least. Distances are
    Euclidean, so put the columns on comparable scales first.

    Parameters
    ----------
    X : table of shape (m, n)
    sample_weight : array of shape (m,), optional
        A weight of 3 equals three copies of the row. A row of weight 0 changes no other merge, and
        joins a nearby row at height 0.
    search : {"auto", "tree", "products"}
        How neighbours are found: by a kd-tree, by blocked matrix products, or by whichever trial
        queries show to be faster. Without ties, all give the same tree.
    n_jobs : int, optional
        Threads; by default all cores. The answer does not depend on it.
    progress : bool
        Show a progress bar.

    Examples
    --------
    >>> tree = ward([[0], [1], [3], [7]])
    >>> tree.heights.round(6)
    array([1.      , 2.886751, 6.940221])
    >>> tree.cut(n_clusters=2)
    array([0, 0, 0, 1])
    """
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.size:
        raise ValueError(
            f"X must be 2-D, but has the shape {X.shape}. Reshape your data with reshape(-1, 1) if "
            "it is one column, or use ward_from_distances if it is condensed distances."
        )
    return build(ward_table(X), as_weights(sample_weight), search, n_jobs, progress)


def ward_from_distances(
    D: Data, *, n_jobs: int | None = None, progress: bool = False
) -> Dendrogram:
    """Ward's tree from distances, by the Lance-Williams recurrence.

    Parameters
    ----------
    D : array of shape (m, m) or (m (m - 1) / 2,)
        Distances, not squared: a symmetric matrix, or SciPy's condensed form. If they are
        Euclidean, the tree is that of the points. One condensed copy is made.
    n_jobs, progress
        As in `ward`.

    Examples
    --------
    >>> ward_from_distances([1, 3, 7, 2, 6, 4]).heights.round(6)
    array([1.      , 2.886751, 6.940221])
    """
    values = as_table(D, "D").values if hasattr(D, "columns") else as_array(D, "D")
    square = values.ndim != 1
    if values.size == 0 or (square and values.shape != values.shape[:1] * 2):
        raise ValueError(f"D must be square, or condensed to 1-D, but has the shape {values.shape}")
    with Job(None, n_jobs, progress, "Ward") as run:
        linkage = _core.ward_from_distances(np.atleast_2d(values), square, run)
    return Dendrogram._of(linkage, None)
